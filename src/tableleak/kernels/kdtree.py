"""Rows laid out for distance kernels: sorted along a k-d tree, in leaves with bounding boxes.

A kernel holds a tile of nearby queries, one in each vector lane, and visits the leaves from the
nearest outwards, passing over those that no lane needs. Distances are Euclidean. The last columns
may hold category codes, which count as one-hot vectors would: 2 to the squared distance if unequal.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import inline, kernel, run_blocks, slices
from tableleak.kernels.simd import LANES, load, maximum, minimum, multiply_add, splat, store

LEAF = 32
_UNEQUAL = 2.0
_FAR = 1e12  # squares must stay finite in single precision


class KdTree(NamedTuple):
    rows: Floats
    """In tree order, padded to whole leaves."""
    ids: Ints
    """Each row's place in the input."""
    low: Floats
    high: Floats
    """Bounding boxes, one a leaf."""
    numbers: int
    """How many columns come before the categories."""


def build_tree(rows: Floats, categories: int = 0) -> KdTree:
    numbers = rows.shape[1] - categories
    points = np.clip(rows, -_FAR, _FAR).astype(np.float32, order="C")
    points[:, numbers:] *= 2  # so that unequal codes are past the cap
    ids = _tree_order(points, numbers)
    points = points[np.pad(ids, (0, -len(ids) % LEAF), "edge")]
    leaves = np.ascontiguousarray(points.reshape(-1, LEAF, rows.shape[1]).transpose(1, 0, 2))
    return KdTree(points, ids, leaves.min(axis=0), leaves.max(axis=0), numbers)


def sweep(function: Callable[..., Any], queries: KdTree, rows: KdTree, *options: Any) -> Any:
    """Run a kernel over all queries, and put its results back in their order."""
    points = queries.rows[: len(queries.ids)]
    cuts = slices(len(points), rows.rows.size / 4, LANES)
    parts = run_blocks(function, [points[cut] for cut in cuts], rows, *options)
    back = np.empty_like(queries.ids)
    back[queries.ids] = np.arange(len(back))
    return tuple(np.concatenate(outputs)[back] for outputs in zip(*parts, strict=True))


@kernel
def _tree_order(points: Floats, numbers: int) -> Ints:
    ids = np.arange(len(points), dtype=np.int32)
    keys = np.empty(len(points), np.float32)
    spread = np.empty(points.shape[1], np.float32)
    pending = [(0, len(points))]
    while pending:
        start, stop = pending.pop()
        size = stop - start
        if size <= LEAF:
            continue
        spread[:] = 0
        for i in range(start, start + size // 2, max(1, size // 48)):
            for c in range(len(spread)):
                square = (points[ids[i], c] - points[ids[i + size // 2], c]) ** 2
                spread[c] += square if c < numbers else min(square, _UNEQUAL)
        widest = 0
        for c in range(len(spread)):
            widest = c if spread[c] > spread[widest] else widest
        for i in range(start, stop):
            keys[i] = points[ids[i], widest]
        unit = 2 * LEAF if size > 2 * LEAF else LEAF  # no tile or leaf straddles a cut
        middle = start + (size + unit) // (2 * unit) * unit
        _select(keys, ids, start, stop - 1, middle)
        pending.append((start, middle))
        pending.append((middle, stop))
    return ids


@inline
def _select(keys: Floats, ids: Ints, first: int, last: int, place: int) -> None:
    """Quickselect: reorder both arrays so that no key before `place` exceeds one after it."""
    while first < last:
        pivot, i, j = keys[place], first, last
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j] = keys[j], keys[i]
                ids[i], ids[j] = ids[j], ids[i]
                i, j = i + 1, j - 1
        first, last = i if j < place else first, j if place < i else last


@inline
def fill_tile(tile: Floats, queries: Floats, start: int) -> None:
    """Transpose queries into `tile[column, lane]`. Spare lanes repeat the last query."""
    for lane in range(LANES):
        for c in range(queries.shape[1]):
            tile[c * LANES + lane] = queries[min(start + lane, len(queries) - 1), c]


@kernel
def leaf_order(tile: Floats, tree: KdTree) -> Ints:
    """The leaves, roughly from the nearest to the tile's centre outwards."""
    leaves, columns = tree.low.shape
    centre = np.zeros(columns, np.float32)
    for i in range(columns * LANES):
        centre[i // LANES] += tile[i] / LANES
    squares = np.zeros(leaves, np.float32)
    for leaf in range(leaves):
        for c in range(columns):
            square = ((tree.low[leaf, c] + tree.high[leaf, c]) * np.float32(0.5) - centre[c]) ** 2
            squares[leaf] += square if c < tree.numbers else min(square, np.float32(_UNEQUAL))
    # A counting sort on the exponent and the first bits of the mantissa.
    bins = squares.view(np.int32)
    starts = np.zeros(2049, np.int32)
    for leaf in range(leaves):
        starts[(bins[leaf] >> 20) + 1] += 1
    for i in range(2048):
        starts[i + 1] += starts[i]
    order = np.empty(leaves, np.int32)
    for leaf in range(leaves):
        order[starts[bins[leaf] >> 20]] = leaf
        starts[bins[leaf] >> 20] += 1
    return order


@inline
def leaf_bound(tile: Floats, tree: KdTree, leaf: int) -> Any:
    """For each lane, a squared distance that no row of the leaf is nearer than."""
    total = splat(np.float32(0))
    for c in range(tree.rows.shape[1]):
        query = load(tile, c * LANES)
        gap = query - minimum(maximum(query, tree.low[leaf, c]), tree.high[leaf, c])
        if c < tree.numbers:
            total = multiply_add(gap, gap, total)
        else:
            total = total + minimum(gap * gap, _UNEQUAL)
    return total


@inline
def leaf_squares(tile: Floats, tree: KdTree, leaf: int, squares: Floats) -> int:
    """Fill `squares[row, lane]` with squared distances, and return the leaf's number of rows."""
    rows = tree.rows
    for pair in range(0, LEAF, 2):
        row = leaf * LEAF + pair
        first = second = splat(np.float32(0))
        for c in range(max(tree.numbers, 0)):
            query = load(tile, c * LANES)
            a, b = query - rows[row, c], query - rows[row + 1, c]
            first, second = multiply_add(a, a, first), multiply_add(b, b, second)
        for c in range(max(tree.numbers, 0), rows.shape[1]):
            query = load(tile, c * LANES)
            a, b = query - rows[row, c], query - rows[row + 1, c]
            first, second = first + minimum(a * a, _UNEQUAL), second + minimum(b * b, _UNEQUAL)
        store(squares, pair * LANES, first)
        store(squares, (pair + 1) * LANES, second)
    return min(LEAF, len(tree.ids) - leaf * LEAF)
