"""Each query's best match among some rows, by the rarity of the values that the two share."""

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import kernel, run_blocks, slices


def best_matches(
    queries: Ints, rows: Ints, weights: Floats, own: Ints | None = None
) -> tuple[Floats, Ints]:
    """Return the highest sum of weights that each query shares with one row, and that row.

    Cells are codes, no two columns share a code, and `weights` has one for each code. Codes of
    weight 0 are passed over, so only rare values cost time. Without a match, the row is -1. No
    query is matched to its `own` row.
    """
    holders = np.argsort(rows, axis=None, kind="stable") // rows.shape[1]
    counts = np.bincount(rows.ravel(), minlength=len(weights))
    cost = float((counts * (weights > 0))[queries[:1000]].sum(axis=1).mean())
    own = np.full(len(queries), -1) if own is None else own
    blocks = [(queries[cut], own[cut]) for cut in slices(len(queries), 10 * cost)]
    lists = holders.astype(np.int32), np.append(0, np.cumsum(counts))
    sums, matches = zip(*run_blocks(_match, blocks, *lists, weights, len(rows)), strict=True)
    return np.concatenate(sums), np.concatenate(matches)


@kernel
def _match(
    block: tuple[Ints, Ints], holders: Ints, starts: Ints, weights: Floats, rows: int
) -> tuple[Floats, Ints]:
    queries, own = block
    sums, matches = np.zeros(len(queries)), np.full(len(queries), -1)
    shared, last_query = np.zeros(rows), np.full(rows, -1)
    for query in range(len(queries)):
        for code in queries[query]:
            for i in range(starts[code], starts[code + 1] if weights[code] else 0):
                row = np.uint32(holders[i])
                shared[row] = weights[code] + shared[row] * (last_query[row] == query)
                last_query[row] = query
                if shared[row] > sums[query] and row != own[query]:
                    sums[query], matches[query] = shared[row], row
    return sums, matches
