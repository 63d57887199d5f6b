"""Reading, typing, splitting and writing tables."""

from tableleak.tables.kinds import Kind
from tableleak.tables.numbers import as_floats, number_text
from tableleak.tables.parse import Reading
from tableleak.tables.schema import load_table, load_tables
from tableleak.tables.splitting import Split, split
from tableleak.tables.table import Column, Table, Tables
from tableleak.tables.write import check_table_path, write_table

__all__ = [
    "Column",
    "Kind",
    "Reading",
    "Split",
    "Table",
    "Tables",
    "as_floats",
    "check_table_path",
    "load_table",
    "load_tables",
    "number_text",
    "split",
    "write_table",
]
