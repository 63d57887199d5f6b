"""The one model of a table: its columns with their types and roles, and tables typed by them."""

from tableleak.schema.column import Column, Kind, LeftOut, Role
from tableleak.schema.load import load_table, load_tables, with_release
from tableleak.schema.reading import Reading
from tableleak.schema.table import Table, Tables

__all__ = [
    "Column",
    "Kind",
    "LeftOut",
    "Reading",
    "Role",
    "Table",
    "Tables",
    "load_table",
    "load_tables",
    "with_release",
]
