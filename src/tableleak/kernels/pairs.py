"""Measures of each query against a short list of rows. The last columns may be category codes."""

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import kernel

_SMALLEST_GAP = 0.02  # in standard deviations; one lucky match must not outweigh all the rest


@kernel
def log_gap_products(queries: Floats, rows: Floats, lists: Ints, categories: int) -> Floats:
    """Return the log of the product of the gaps between each query and each row of its list."""
    logs, numbers = np.zeros(lists.shape, np.float32), queries.shape[1] - categories
    for query in range(len(queries)):
        for place in range(lists.shape[1]):
            row, product = lists[query, place], 1.0
            for c in range(queries.shape[1]):
                gap = abs(queries[query, c] - rows[row, c])
                product *= _SMALLEST_GAP + (gap if c < numbers else min(gap, 1))
                if c % 64 == 63:
                    logs[query, place], product = logs[query, place] + np.log(product), 1.0
            logs[query, place] += np.log(product)
    return logs


@kernel
def straightest_pairs(
    queries: Floats, rows: Floats, lists: Ints, categories: int
) -> tuple[Floats, Ints]:
    """Return the two listed rows that each query lies most nearly between, and the bend there.

    The bend is one plus the cosine of the angle at the query: 0 on a straight line, and at most 1.
    """
    bends, ends = np.ones(len(queries)), np.zeros((len(queries), 2), np.int32)
    ways = np.empty((lists.shape[1], queries.shape[1] - categories))
    for query in range(len(queries)):
        for i in range(len(ways)):
            square = 1e-30
            for c in range(ways.shape[1]):
                ways[i, c] = rows[lists[query, i], c] - queries[query, c]
                square += ways[i, c] ** 2
            if square <= 1e-30:  # the query is at a row, which is the end of every line from it
                bends[query], ends[query] = 0.0, lists[query, i]
                break
            for c in range(ways.shape[1]):
                ways[i, c] /= square**0.5
            for j in range(i):
                bend = 1.0
                for c in range(ways.shape[1]):
                    bend += ways[i, c] * ways[j, c]
                if bend < bends[query]:
                    bends[query] = max(bend, 0.0)
                    ends[query, 0], ends[query, 1] = lists[query, i], lists[query, j]
    return bends, ends
