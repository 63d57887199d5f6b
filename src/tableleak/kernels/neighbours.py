"""Nearest neighbours and counts within a radius, exact in single precision."""

from typing import Any

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import aligned, inline, kernel
from tableleak.kernels.kdtree import (
    LEAF,
    KdTree,
    build_tree,
    fill_tile,
    leaf_bound,
    leaf_order,
    leaf_squares,
    sweep,
)
from tableleak.kernels.simd import LANES, any_lane, load, splat, store, where


def nearest(queries: Floats, rows: Floats, k: int, categories: int = 0) -> tuple[Floats, Ints]:
    """Distances to each query's `k` nearest rows (all, if there are fewer), and their indices.

    The last `categories` columns are codes. Of equally near rows, the earlier comes first.
    """
    tree = build_tree(rows, categories)
    squares, ids = nearest_squares(
        tree if queries is rows else build_tree(queries, categories), tree, k
    )
    return np.sqrt(squares), ids


def nearest_squares(queries: KdTree, rows: KdTree, k: int) -> tuple[Floats, Ints]:
    """As `nearest`, on arranged rows and with squared distances."""
    squares, ids = sweep(_nearest, queries, rows, min(k, len(rows.ids)))
    return squares, ids


def count_within(queries: KdTree, rows: KdTree, squared_radius: float) -> Ints:
    """How many rows lie within the radius of each query, the boundary included."""
    counts: Ints = sweep(_count, queries, rows, np.float32(squared_radius))[0]
    return counts


@inline
def insert(keys: Floats, ids: Ints, k: int, key: Any, row: int) -> None:
    """Put a row into each lane's list `keys[place, lane]` of the k smallest keys."""
    id_ = splat(np.int32(row))
    for place in range(k - 1, -1, -1):
        held, held_id = load(keys, place * LANES), load(ids, place * LANES)
        before = (key < held) | ((key == held) & (id_ < held_id))
        if not any_lane(before):
            return
        # Entries move down one place; the lists have a spare place at their end.
        below = (place + 1) * LANES
        store(keys, below, where(before, held, load(keys, below)))
        store(ids, below, where(before, held_id, load(ids, below)))
        store(keys, place * LANES, where(before, key, held))
        store(ids, place * LANES, where(before, id_, held_id))


@inline
def reset_lists(keys: Floats, ids: Ints) -> None:
    for i in range(len(keys)):
        keys[i], ids[i] = np.inf, 2**31 - 1


@inline
def unload_lists(keys: Floats, ids: Ints, start: int, out_keys: Floats, out_ids: Ints) -> None:
    for lane in range(min(LANES, len(out_keys) - start)):
        for place in range(out_keys.shape[1]):
            out_keys[start + lane, place] = keys[place * LANES + lane]
            out_ids[start + lane, place] = ids[place * LANES + lane]


@kernel
def _nearest(queries: Floats, tree: KdTree, k: int) -> tuple[Floats, Ints]:
    out = np.empty((len(queries), k), np.float32)
    out_ids = np.empty((len(queries), k), np.int32)
    tile = aligned(queries.shape[1] * LANES, np.float32)
    squares = aligned(LEAF * LANES, np.float32)
    keys, ids = aligned((k + 1) * LANES, np.float32), aligned((k + 1) * LANES, np.int32)
    for start in range(0, len(queries), LANES):
        fill_tile(tile, queries, start)
        reset_lists(keys, ids)
        for leaf in leaf_order(tile, tree):
            if any_lane(leaf_bound(tile, tree, leaf) <= load(keys, (k - 1) * LANES)):
                for row in range(leaf_squares(tile, tree, leaf, squares)):
                    square = load(squares, row * LANES)
                    if any_lane(square <= load(keys, (k - 1) * LANES)):
                        insert(keys, ids, k, square, tree.ids[leaf * LEAF + row])
        unload_lists(keys, ids, start, out, out_ids)
    return out, out_ids


@kernel
def _count(queries: Floats, tree: KdTree, limit: float) -> tuple[Ints]:
    counts = np.empty(len(queries) + LANES, np.int32)
    tile = aligned(queries.shape[1] * LANES, np.float32)
    squares = aligned(LEAF * LANES, np.float32)
    for start in range(0, len(queries), LANES):
        fill_tile(tile, queries, start)
        count = splat(np.int32(0))
        for leaf in range(len(tree.low)):
            if any_lane(leaf_bound(tile, tree, leaf) <= limit):
                for row in range(leaf_squares(tile, tree, leaf, squares)):
                    count = where(load(squares, row * LANES) <= limit, count + 1, count)
        store(counts, start, count)
    return (counts[: len(queries)],)
