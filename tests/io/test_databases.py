"""Tables and queries in SQLite and PostgreSQL."""

import os
import traceback
from urllib.parse import quote_plus

import pandas as pd
import pytest
import sqlalchemy as sql
from support import clinic, figures, honest, run_cli

from tableleak import InputError, audit
from tableleak.io.files import check_outputs
from tableleak.io.read import read_cells
from tableleak.schema import load_table

POSTGRES = os.environ.get("TABLELEAK_TEST_POSTGRES")
ODD = 'a "b"; 5% :c'
QUERY = "SELECT zip FROM people WHERE zip LIKE '0%' AND 1 + 1 = 2"
PEOPLE = pd.DataFrame({"zip": ["02134", "10001"], "long": pd.array([2**62 + 1, None], "Int64")})


def store(url, tables):
    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        for name, table in tables.items():
            table.to_sql(name, connection, index=False, if_exists="replace")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store("sqlite:///data.db", {"people": PEOPLE, ODD: PEOPLE})
    return tmp_path / "data.db"


@pytest.mark.parametrize(
    "source",
    [
        "sqlite:///data.db?table=people",
        "sqlite:///{path}#people",
        "sqlite://data.db#people",
        "data.db#people",
        "{path}?table=main.people",
        f"data.db?table={quote_plus(ODD)}",
        f"data.db#{ODD}",
        "data.db?query=SELECT * FROM people",
    ],
)
def test_ways_to_name_a_table(data, source):
    source = source.format(path=data)
    pd.testing.assert_frame_equal(read_cells(source, "train"), PEOPLE)
    with pytest.raises(InputError, match="is an input"):
        check_outputs([data], [source])


@pytest.mark.parametrize("query", [QUERY, quote_plus(QUERY)])
def test_a_query_may_be_typed_or_encoded(data, query):
    assert read_cells(f"sqlite:///data.db?query={query}", "train")["zip"].tolist() == ["02134"]


def test_only_a_single_table_needs_no_name(data):
    with pytest.raises(InputError, match=r"\?table=NAME.*people"):
        read_cells(data, "train")
    store("sqlite:///one.sqlite", {"visits": clinic(50, 0)})
    assert run_cli("split", "one.sqlite", "--out", "parts") == 0
    assert len(pd.read_parquet("parts/train.parquet")) == 35


@pytest.mark.parametrize(
    "source",
    [
        "data.db?query=DELETE FROM people RETURNING *",
        "data.db?query=VACUUM INTO 'copy.db'",
        "data.db?table=people; DROP TABLE people",
        "sqlite:///missing.db",
    ],
)
def test_reading_changes_nothing(data, source):
    before = data.read_bytes()
    with pytest.raises(InputError):
        read_cells(source, "train")
    assert data.read_bytes() == before and list(data.parent.iterdir()) == [data]


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://ann:hunter2@/db?host={folder}&table=t",
        "postgresql:///db?host={folder}&password=hunter2#t",
        "postgresql://ann:a#?/hunter2@/db?host={folder}",
        "postgresql:/ann:hunter2@/db",
        "mysql://ann:hunter2@/db",
        "ann:hunter2@server/db",
        "host=server password=hunter2",
    ],
)
def test_no_error_shows_a_password(source, tmp_path):
    with pytest.raises(InputError) as error:
        read_cells(source.format(folder=tmp_path), "train")
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.skipif(not POSTGRES, reason="TABLELEAK_TEST_POSTGRES names no server")
def test_postgresql():
    tables, url = honest(150), sql.make_url(POSTGRES).set(drivername="postgresql+psycopg")
    store(url, tables | {"people": PEOPLE, ODD: PEOPLE})
    for name in ("people", "public.people", quote_plus(ODD)):
        pd.testing.assert_frame_equal(read_cells(f"{POSTGRES}&table={name}", "train"), PEOPLE)
    assert read_cells(f"{POSTGRES}&query={QUERY}", "train")["zip"].tolist() == ["02134"]

    endless = "SELECT 'infinity'::date AS d, '-infinity'::timestamptz AS t, 'Infinity'::float AS x"
    cells = load_table(f"{POSTGRES}&query={endless}").raw
    assert cells.iloc[0].tolist() == ["infinity", "-infinity", float("inf")]

    result = audit(**{role: f"{POSTGRES}#{role}" for role in tables}, attacks="dcr")
    assert figures(result) == figures(audit(**tables, attacks="dcr"))
    assert url.password not in str(result.to_dict())

    for source in (
        f"{POSTGRES}&query=DELETE FROM people RETURNING *",
        f"{POSTGRES}&query=SELECT 1; COMMIT; DROP TABLE people; COMMIT",
        f"{POSTGRES}&query=SELECT (zip || 'x')::int FROM people",
        POSTGRES.replace(url.password, f"{url.password}-wrong") + "#people",
    ):
        with pytest.raises(InputError) as error:
            read_cells(source, "train")
        shown = "".join(traceback.format_exception(error.value))
        assert url.password not in shown and "02134" not in shown
    assert len(read_cells(f"{POSTGRES}#people", "train")) == 2
