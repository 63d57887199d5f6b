"""Splitting real rows before a generator is trained."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.errors import InputError
from tableleak.io.arrow import without_unused_categories
from tableleak.io.origin import origin_of
from tableleak.io.read import read_cells
from tableleak.io.sources import linked_sources
from tableleak.schema.features import people
from tableleak.schema.file import SchemaSource, read_schema_file
from tableleak.schema.linked import join_people, person_key, read_linked
from tableleak.schema.links import Frames, Layout, find_layout, key_cells, places
from tableleak.schema.load import load_table
from tableleak.schema.parse import column_key
from tableleak.schema.reading import Reading
from tableleak.schema.recurrence import unnamed_people
from tableleak.schema.table import column_position
from tableleak.seeds import seeded
from tableleak.spelling.cells import label_keys


class Split(NamedTuple):
    """Each part is a data frame or, for linked tables, a dict of them by name."""

    train: Any
    holdout: Any
    reference: Any


def split(
    data: object,
    *,
    holdout: float = 0.2,
    reference: float = 0.1,
    group: str | None = None,
    seed: int = 0,
    encoding: str | None = None,
    schema: SchemaSource | None = None,
    one_row_each: bool = False,
) -> Split:
    """Deal a table's rows at random into train, holdout and reference, with cells unchanged.

    `holdout` and `reference` are shares of the rows or, with `group`, of the people named in that
    column, whose rows stay together. A `schema` file's person is the default for `group`. Linked
    tables, as a folder or a dict, are split by person, and every part gets the lookup tables whole.
    A row that two people share is kept only if both are in one part.
    With no `group`, rows in which rare values recur together are taken for one person's and stay
    together too, unless there is `one_row_each`.

    A row's part depends on its place and the seed alone, so it stays the same when rows are
    appended. A person's depends on their key and the seed alone, so it also stays the same in any
    order of the rows, or in another table with the same key. Shares are met on average.
    """
    if not (holdout > 0 and reference >= 0 and holdout + reference < 1):
        raise InputError("The holdout and reference shares must be positive and add up to under 1.")
    if linked_sources(data) is not None:
        by_key = partial(split, holdout=holdout, reference=reference, group="person", seed=seed)
        return _split_linked(read_linked(data, "input", encoding), group, schema, by_key)
    if schema is not None:
        (file := read_schema_file(schema)).refuse_tables()
        group = group or file.person
    raw = read_cells(data, "input", encoding)
    count, edges = len(raw), np.array([holdout, holdout + reference])
    if group is None:
        person = _likely_people(raw, Reading(schema=schema, one_row_each=one_row_each))
        first_rows = np.unique(person, return_index=True)[1]
        part = np.digitize(_lots_by_place(count, seed), edges)[first_rows[person]]
    else:
        keys = raw.iloc[:, column_position(list(raw.columns), group, "--group")]
        count, part = int(people(keys).max()) + 1, np.digitize(_lots(keys, seed), edges)
    if not (part == 0).any() or not (part == 2).any():
        raise InputError(f"{count} {'people' if group else 'rows'} are too few to split.")
    return Split(*(_part(raw, np.flatnonzero(part == number)) for number in (2, 0, 1)))


def _likely_people(raw: pd.DataFrame, reading: Reading) -> Ints:
    """Return each row's person. A table that needs options to be typed is still split, by row."""
    with suppress(InputError):
        if found := unnamed_people(load_table(raw, reading=reading).without_ignored()):
            return found.person
    return np.arange(len(raw))


def _part(raw: pd.DataFrame, rows: Any) -> pd.DataFrame:
    cells = without_unused_categories(raw.take(rows).reset_index(drop=True))
    delimiter = origin_of(raw).delimiter
    cells.attrs = {"origin": {"delimiter": delimiter}} if delimiter else {}
    return cells


def _split_linked(
    frames: Frames, group: str | None, schema: SchemaSource | None, by_key: Callable[[Any], Split]
) -> Split:
    layout = _layout(frames, group, schema)
    keys = join_people(frames, layout, "input").people
    rows = pd.concat(
        pd.DataFrame({"person": own.astype("str").array, "table": name, "row": range(len(own))})
        for name, own in keys.items()
    )
    parts = (
        {
            name: _part(raw, chosen["row"][chosen["table"] == name] if name in keys else raw.index)
            for name, raw in frames.items()
        }
        for chosen in by_key(rows.reset_index(drop=True))
    )
    return Split._make(_own_people_only(part, frames, layout) for part in parts)


def _own_people_only(
    part: dict[str, pd.DataFrame], whole: Frames, layout: Layout
) -> dict[str, pd.DataFrame]:
    """Leave out of a part what also belongs to somebody of another part.

    A row that two people share goes, with the rows that hang on it. A person's own row stays, and
    only its pointer at somebody else, such as a manager, is blanked.
    """
    for name in (*(name for name in layout.keys if name not in layout.links), *layout.links):
        for link in (*filter(None, [layout.links.get(name)]), *layout.seconds[name]):
            if part[name].empty:
                continue
            own = key_cells(part[name], link.columns)
            among = (places(own, key_cells(x[link.other], link.keys)) >= 0 for x in (whole, part))
            is_outside = next(among) & ~next(among)
            if is_outside.any() and link.other == name:
                part[name].loc[is_outside, list(link.columns)] = None
            elif is_outside.any():
                part[name] = _part(part[name], np.flatnonzero(~is_outside))
    return part


def shared_columns(frames: Frames, group: str | None, schema: SchemaSource | None) -> list[str]:
    """Return the columns of linked tables by which a row names a second person."""
    seconds = _layout(frames, group, schema).seconds
    return [
        f"{name}.{column}" for name, own in seconds.items() for x in own for column in x.columns
    ]


def _layout(frames: Frames, group: str | None, schema: SchemaSource | None) -> Layout:
    reading = Reading(schema=schema)
    return find_layout(frames, {}, person_key(group, reading), reading.file.tables)


def _lots_by_place(count: int, seed: int) -> Floats:
    """Return a number from 0 to 1 for each row, which no later row changes.

    Rows are dealt in blocks that grow from 10 to 100, 1,000 and on, and each block's numbers are
    evenly spread. So even a small table meets its shares closely, and neighbours are hardly tied.
    """
    rng, blocks, dealt = seeded(seed), [], 0
    while dealt < count:
        size = max(10, 10 ** (len(str(dealt)) - 1))
        order = rng.permutation(size)
        if not dealt:  # every other number comes first, so that five rows are spread evenly too
            order = order[np.argsort((order - order[0]) % 2, kind="stable")]
        blocks.append((order + rng.random()) / size)
        dealt += size
    return np.concatenate(blocks)[:count]


def _lots(keys: pd.Series, seed: int) -> Floats:
    """Return a number from 0 to 1 for each row, drawn by a hash of its key and the seed.

    Keys that are equal as labels, such as `007` and `7`, draw alike. A blank one draws on its own.
    """
    drawn = seeded(seed).random(len(keys))
    codes, labels = label_keys(keys)
    texts = labels.to_pylist()
    digests = b"".join(hashlib.sha256(f"{seed}:{text}".encode()).digest()[:8] for text in texts)
    by_key = (np.frombuffer(digests, ">u8") >> 11) / 2**53
    return np.where(np.array([not text for text in texts])[codes], drawn, by_key[codes])


def count_people(part: pd.DataFrame | Frames, group: str | None) -> int:
    """Return how many people a part of a split has. With no `group`, each row is one."""
    frames = [part] if isinstance(part, pd.DataFrame) else part.values()
    if group is None:
        return max(map(len, frames))
    keys = [f[name] for f in frames for name in f if column_key(str(name)) == column_key(group)]
    return int(people(pd.concat([own.astype("str") for own in keys])).max(initial=-1)) + 1
