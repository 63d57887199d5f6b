"""Cells of a set of columns: the rows that agree in all of them.

Rows are the real ones and then the synthetic ones. A real row's score is the release's share of its
cell. Cells without rows of both kinds score nothing and are dropped, so each further column costs
less than the one before.
"""

from typing import NamedTuple

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import kernel


class Cells(NamedTuple):
    rows: Ints
    """Cell after cell, each in rising order."""
    ends: Ints


def one_cell(rows: int) -> Cells:
    return Cells(np.arange(rows, dtype=np.int32), np.array([rows], np.int32))


@kernel
def refine(cells: Cells, codes: Ints, real: int) -> Cells:
    """Split the cells by one more column."""
    rows, ends = np.empty_like(cells.rows), np.empty(len(cells.rows) // 2, np.int32)
    ours, theirs, place = np.zeros((3, len(codes) + 1), np.int32)
    start = filled = count = 0
    for end in cells.ends:
        for row in cells.rows[start:end]:
            (ours if row < real else theirs)[codes[row]] += 1
        for row in cells.rows[start:end]:
            code = codes[row]
            if ours[code] and theirs[code]:
                place[code], filled = filled + 1, filled + ours[code] + theirs[code]
                ends[count], count = filled, count + 1
            ours[code] = theirs[code] = 0
            if place[code]:
                rows[place[code] - 1] = row
                place[code] += 1
        for row in cells.rows[start:end]:
            place[codes[row]] = 0
        start = end
    return Cells(rows[:filled].copy(), ends[:count].copy())


@kernel
def cell_scores(cells: Cells, real: int, synthetic: int) -> Floats:
    """Return each real row's score."""
    scores, start = np.zeros(real), 0
    for end in cells.ends:
        ours = 0
        while cells.rows[start + ours] < real:
            ours += 1
        theirs = (end - start - ours) / synthetic
        for row in cells.rows[start : start + ours]:
            scores[row] = theirs / (theirs + ours / real)
        start = end
    return scores


@kernel
def extension_strengths(cells: Cells, columns: Ints, kinds: Ints) -> Floats:
    """Return how well the scores would tell the labels if each column split the cells.

    `kinds` is 0 or 1 for a non-member or a member of one half of the real rows, 2 or 3 for the
    other half, and 4 for a synthetic row. The result has a z-score for each column and half.
    """
    totals = np.zeros(5)
    for kind in kinds:
        totals[kind] += 1
    ratio = totals[4] / (len(kinds) - totals[4])
    strengths = np.zeros((len(columns), 2))
    counts = np.zeros((len(kinds) + 1, 5), np.int32)
    seen, used = np.zeros(len(kinds) + 1, np.int32), np.empty(len(kinds) + 1, np.int32)
    own_kinds = kinds[cells.rows]
    for column in range(len(columns)):
        codes, sums, squares, start = columns[column], np.zeros(4), np.zeros(2), 0
        for end in cells.ends:
            found = 0
            for i in range(start, end):
                code = np.uint32(codes[np.uint32(cells.rows[np.uint32(i)])])
                used[np.uint32(found)] = code
                found += 1 - seen[code]
                seen[code] = 1
                counts[code, np.uint32(own_kinds[np.uint32(i)])] += 1
            for i in range(found):
                code = np.uint32(used[i])
                first, second = counts[code, 0] + counts[code, 1], counts[code, 2] + counts[code, 3]
                score = counts[code, 4] / (counts[code, 4] + ratio * (first + second))
                squares[0] += score * score * first
                squares[1] += score * score * second
                for kind in range(4):
                    sums[kind] += score * counts[code, kind]
                    counts[code, kind] = 0
                seen[code] = counts[code, 4] = 0
            start = end
        for half in range(2):
            size, total = (
                totals[2 * half] + totals[2 * half + 1],
                sums[2 * half] + sums[2 * half + 1],
            )
            share = totals[2 * half + 1] / max(size, 1)
            spread = (squares[half] - total**2 / max(size, 1)) * share * (1 - share)
            if spread > 1e-9:
                strengths[column, half] = (sums[2 * half + 1] - share * total) / spread**0.5
    return strengths
