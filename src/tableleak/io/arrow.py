"""Parquet, Feather, and Arrow and Polars tables."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from tableleak.io.header import index_as_columns
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.values import as_text
from tableleak.spelling.durations import holds_durations, in_seconds


def read_parquet(data: bytes, where: str) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    check_size(where, file.metadata.num_rows, len(file.schema_arrow))
    return from_arrow(file.read().replace_schema_metadata(file.metadata.metadata))


def read_feather(data: bytes, where: str) -> pd.DataFrame:
    """Read Arrow's file format, its stream format or Feather's first, as the first bytes say."""
    from pyarrow.dataset import IpcFileFormat
    from pyarrow.feather import read_table

    if data.startswith(b"FEA1"):  # which has no compression
        return from_arrow(read_table(pa.BufferReader(data)))
    if data.startswith(b"ARROW1"):
        file = IpcFileFormat().make_fragment(pa.py_buffer(data))
        check_size(where, file.count_rows(), len(file.physical_schema))
        return from_arrow(pa.ipc.open_file(data).read_all())
    stream, batches, rows = pa.ipc.open_stream(data), [], 0
    for batch in stream:
        batches.append(batch)
        check_size(where, rows := rows + len(batch), len(stream.schema))
    return from_arrow(pa.Table.from_batches(batches, stream.schema))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert a table to dtypes from which its own types can be written again."""
    gappy = {column.type for column in table.columns if column.null_count}

    def dtype(kind: pa.DataType) -> object:
        if pa.types.is_integer(kind) and kind in gappy:  # or a blank would make floats of them
            return pd.api.types.pandas_dtype(str(kind).title().replace("Ui", "UI"))
        return (
            pd.ArrowDtype(kind) if pa.types.is_nested(kind) or pa.types.is_decimal(kind) else None
        )

    frame: pd.DataFrame = table.to_pandas(types_mapper=dtype)
    keys = set(table.schema.metadata or ()) - {b"pandas", b"ARROW:schema"}
    fields = (key for field in table.schema for key in field.metadata or ())
    notes = keys or frame.attrs or any(not key.startswith((b"PARQUET", b"_PL")) for key in fields)
    frame.attrs = {}
    return noted(index_as_columns(frame), {Extra.METADATA: notes})


def without_unused_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the categories that no row holds, which would otherwise travel with a table."""
    frame = frame.copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype == "category" and column.nunique() < len(column.cat.categories):
            frame.isetitem(place, column.cat.remove_unused_categories().array)
            noted(frame, {Extra.CATEGORIES: True})
    return frame


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    from pyarrow.parquet import write_table

    write_table(_to_arrow(frame), path)


def write_feather(frame: pd.DataFrame, path: Path) -> None:
    from pyarrow import feather

    feather.write_feather(_to_arrow(frame), str(path))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    frame = without_unused_categories(frame)
    frame.attrs = {}
    for place, (_, column) in enumerate(frame.items()):
        try:
            pa.array(column)
        except (pa.ArrowException, OverflowError):  # numbers mixed with words have no one type
            cells = in_seconds(column) if holds_durations(column) else column
            frame.isetitem(place, as_text(cells).array)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    # pandas cannot open a file whose list of dtypes names a nested one.
    nested = {name: object for name, t in frame.dtypes.items() if isinstance(t, pd.ArrowDtype)}
    dtypes = pa.Schema.from_pandas(frame.head(0).astype(nested), preserve_index=False).metadata
    return table.replace_schema_metadata(dtypes)
