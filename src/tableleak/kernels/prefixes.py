"""Each real row's share in explaining the synthetic rows, by their first column, first two, ..."""

import numpy as np

from tableleak.arrays import Floats
from tableleak.kernels.blocks import kernel, run_blocks, slices

_STRAY = 0.4  # the chance that a cell owes nothing to the row that the others come from


def prefix_shares(real: Floats, synthetic: Floats) -> Floats:
    """Return, for each column and real row, its summed share of the likelihood up to that column.

    Both tables have one column a row, in units of the kernel's width. Each synthetic row shares out
    1 among the real rows, by the product of how well each explains its cells so far.
    """
    rows = np.ascontiguousarray(synthetic.T, np.float32)
    blocks = [rows[cut] for cut in slices(len(rows), real.size)]
    total: Floats = np.sum(run_blocks(_shares, blocks, np.ascontiguousarray(real, np.float32)), 0)
    return total


@kernel
def _shares(rows: Floats, real: Floats) -> Floats:
    columns, count = real.shape
    totals = np.zeros((columns, count), np.float32)
    near, share = np.empty(count, np.float32), np.empty(count, np.float32)
    one, stray = np.float32(1), np.float32(_STRAY)
    for row in rows:
        share[:] = 1 / count
        for column in range(columns):
            values, total, cell = real[column], totals[column], row[column]
            for i in range(count):
                spread = one + min((values[i] - cell) * (values[i] - cell), np.float32(1e6))
                near[i] = one / (spread * spread * spread)
            gain = np.float32((1 - _STRAY) * count / (near.sum() + 0.5))
            for i in range(count):
                share[i] *= stray + gain * near[i]
            scale = one / share.sum()
            for i in range(count):
                # The floor keeps clear of denormal numbers, which are slow.
                share[i] = max(share[i] * scale, np.float32(1e-20))
                total[i] += share[i]
    return totals
