"""Databases: SQLite and PostgreSQL are read with no right to change them, and SQLite is written."""

import errno
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sql

from tableleak.errors import InputError
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.sources import Database
from tableleak.io.values import as_text, with_dtype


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
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg", query={"connect_timeout": "20", **url.query}),
        execution_options={"postgresql_readonly": True},
        poolclass=sql.NullPool,
    )
    sql.event.listen(engine, "connect", _keep_endless_times)
    return engine


def _keep_endless_times(connection: Any, _: object) -> None:
    """Have times that Python cannot hold, such as `infinity`, come as their text."""
    from psycopg import DataError, adapters, pq
    from psycopg.adapt import Loader

    class EndlessLoader(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            usual: Any = adapters.get_loader(oid, pq.Format.TEXT)
            self.usual = usual(oid, context)

        def load(self, data: Any) -> object:
            try:
                return self.usual.load(data)
            except DataError:
                return bytes(data).decode()

    for name in ("date", "timestamp", "timestamptz", "interval"):
        connection.adapters.register_loader(name, EndlessLoader)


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


def write_database(frames: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write tables into one new SQLite file. What it has no exact type for becomes text."""
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")  # a journal would be a second file
            for name, frame in frames.items():
                if frame.columns.astype(str).str.lower().has_duplicates:
                    raise InputError("SQLite takes names that differ in case for one. Rename one.")
                cells = pd.DataFrame({own: _storable(column) for own, column in frame.items()})
                cells.to_sql(name, connection, index=False)
    except (sqlite3.OperationalError, pd.errors.DatabaseError) as error:
        is_full = getattr(error.__cause__ or error, "sqlite_errorname", "") == "SQLITE_FULL"
        raise OSError(errno.ENOSPC if is_full else errno.EIO, "") from None


def _storable(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "bif" or (column.dtype.kind == "u" and not (column >= 2**63).any()):
        return column
    return column if pd.api.types.infer_dtype(column) == "bytes" else as_text(column)
