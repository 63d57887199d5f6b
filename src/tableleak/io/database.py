"""A table or query in SQLite or PostgreSQL, read without the right to change anything."""

import sqlite3
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sql

from tableleak.errors import InputError
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.sources import Database
from tableleak.io.values import with_dtype


def read_database(source: Database, where: str) -> pd.DataFrame:
    # A driver's message may quote the address or a cell, so only the kind of its error is told.
    step, advice = "open", "Check its address and, for a server, the user and the password."
    try:
        with _engine(source, where).connect() as connection:
            tables = sql.inspect(connection).get_table_names()
            step, advice = "read", "Check the query or the table's name, and the right to read."
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(source.query or _select(connection, source, where))
            names, rows = list(result.keys()), list[tuple[Any, ...]]()
            for batch in result.partitions(50_000):
                rows += map(tuple, batch)
                check_size(where, len(rows), len(names))
    except InputError:
        raise
    except ImportError:
        fault = "Reading from PostgreSQL needs its driver: pip install 'tableleak[postgres]'."
    except (sql.exc.SQLAlchemyError, ValueError) as error:
        fault = f"Cannot {step} {where}: {type(getattr(error, 'orig', error)).__name__}. {advice}"
    else:
        cells = pd.DataFrame(rows, columns=range(len(names)), dtype=object)
        frame = pd.DataFrame({place: with_dtype(column) for place, column in cells.items()})
        return noted(frame.set_axis(names, axis=1), {Extra.TABLES: source.file and tables[1:]})
    raise InputError(fault)  # out here, so that the driver's error is not attached to it


def _engine(source: Database, where: str) -> sql.Engine:
    if file := source.file:
        return sql.create_engine("sqlite://", creator=lambda: _open(file), poolclass=sql.NullPool)
    url = sql.make_url(source.url.removeprefix("jdbc:"))
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(f"Cannot open {where}: only sqlite:// and postgresql:// are read.")
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg", query={"connect_timeout": "20", **url.query}),
        execution_options={"postgresql_readonly": True},
        poolclass=sql.NullPool,
    )


def _open(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # or a query could write another file
    return connection


def _select(connection: sql.Connection, source: Database, where: str) -> str:
    """Return the query for a whole table, in the order of its key so that results repeat."""
    inspector = sql.inspect(connection.engine)
    tables = inspector.get_table_names()
    name, schema = source.table or (tables[0] if len(tables) == 1 else ""), None
    if "." in name and name not in tables:
        schema, name = name.split(".", 1)
    if not name or not inspector.has_table(name, schema):
        raise InputError(
            f"Name one table of {where} by adding ?table=NAME, or add ?query=SELECT... "
            f"Its tables are: {', '.join(tables[:20]) or 'none'}."
        )
    key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    query = sql.select(sql.text("*")).select_from(sql.table(name, schema=schema))
    dialect: Any = type(connection.dialect)
    dialect = dialect(paramstyle="named")  # which leaves a % in a name alone
    return str(query.order_by(*map(sql.column, key)).compile(dialect=dialect))
