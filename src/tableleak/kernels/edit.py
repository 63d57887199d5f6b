"""The smallest Levenshtein distance from each query to a set of strings.

This is Myers' bit-parallel algorithm with one string in each 16-bit vector lane. The table of
distances is walked in strips of 16 rows, whose state stays in registers, so any length works.
Only the minimum is wanted, which allows three exact short cuts: strings whose length differs by
the best distance so far are passed over, a strip covers only the band of diagonals that could
still beat it, and a block is dropped once its main diagonal, which never falls, has reached it.
"""

from collections.abc import Sequence

import numpy as np

from tableleak.arrays import Bytes, Ints
from tableleak.kernels.blocks import aligned, inline, kernel, run_blocks, slices
from tableleak.kernels.simd import SHORT_LANES as LANES
from tableleak.kernels.simd import any_lane, load, splat, store

_BITS = 16
_ONES = 0xFFFF
MAX_LENGTH = 60_000


def pack(strings: Sequence[str]) -> Bytes:
    """Strings as rows of UTF-8 bytes, padded with zero bytes."""
    packed = np.array([text.encode() for text in strings], dtype=np.bytes_)
    return packed.view(np.uint8).reshape(len(strings), -1)


def min_edit_distance(queries: Bytes, strings: Bytes) -> Ints:
    """Each query's distance to its closest string. Rows are strings; zero bytes are skipped."""
    used = np.zeros(256, np.uint8)
    _mark(queries, used)
    _mark(strings, used)
    alphabet = np.cumsum(np.r_[0, used[1:]]).astype(np.uint8)
    queries, inverse = _distinct(queries, alphabet)
    strings, _ = _distinct(strings, alphabet)
    if max(queries.shape[1], strings.shape[1]) > MAX_LENGTH:
        raise ValueError(f"strings are limited to {MAX_LENGTH} bytes")
    # A block holds strings of similar length. Typical ones go first, to bring the bound down early.
    lengths = np.count_nonzero(strings, axis=1)
    blocks = np.pad(np.argsort(lengths, kind="stable"), (0, -len(lengths) % LANES), "edge")
    blocks = blocks.reshape(-1, LANES)
    blocks = blocks[np.argsort(np.abs(np.arange(len(blocks)) - len(blocks) // 2), kind="stable")]
    cuts = slices(len(queries), len(strings) * (strings.shape[1] + _BITS) ** 2 / 100)
    shared = strings, lengths, blocks, int(alphabet[-1]) + 1
    return np.concatenate(run_blocks(_search, [queries[c] for c in cuts], *shared))[inverse]


def _distinct(rows: Bytes, alphabet: Bytes) -> tuple[Bytes, Ints]:
    """The sorted distinct rows, left-aligned and in a dense alphabet. Sorting makes lanes alike."""
    packed, width = _compact(rows, alphabet)
    keys = np.ascontiguousarray(packed[:, :width]).view(f"V{width}").ravel()
    distinct, inverse = np.unique(keys, return_inverse=True)
    return distinct.view(np.uint8).reshape(-1, width), inverse


@kernel
def _mark(rows: Bytes, used: Bytes) -> None:
    for byte in rows.flat:
        used[byte] = 1


@kernel
def _compact(rows: Bytes, alphabet: Bytes) -> tuple[Bytes, int]:
    packed = np.zeros((rows.shape[0], rows.shape[1] + 1), np.uint8)
    width = 1
    for i in range(rows.shape[0]):
        length = 0
        for j in range(rows.shape[1]):
            packed[i, length] = alphabet[rows[i, j]]
            length += rows[i, j] != 0
        width = max(width, length)
    return packed, width


@kernel
def _search(queries: Bytes, strings: Bytes, lengths: Ints, blocks: Ints, letters: int) -> Ints:
    count, width = queries.shape
    sizes = np.zeros(count, np.int64)
    best = np.empty(count, np.int64)
    for q in range(count):
        for j in range(width):
            sizes[q] += queries[q, j] != 0
        best[q] = max(sizes[q], lengths[blocks[0, 0]])
    # where[strip, letter, lane] has a bit for each row of the strip that holds the letter. Two more
    # entries follow the letters: a bit for each row in use, and their number.
    entries = letters + 2
    where = aligned((strings.shape[1] // _BITS + 1) * entries * LANES, np.uint16)
    carries = aligned(2 * (width + 1) * LANES, np.uint16)
    found = aligned(LANES, np.uint16)
    for block in blocks:
        shortest, longest = lengths[block[0]], lengths[block[-1]]
        strips = (longest + _BITS - 1) // _BITS
        for i in range(strips * entries * LANES):
            where[i] = 0
        # All lanes end in the last row. Rows above a string are idle, and pass the top border on.
        for lane in range(LANES):
            length = lengths[block[lane]]
            for i in range(length):
                strip, bit = divmod(i + strips * _BITS - length, _BITS)
                where[(strip * entries + strings[block[lane], i]) * LANES + lane] |= 1 << bit
                where[(strip * entries + letters) * LANES + lane] |= 1 << bit
                where[(strip * entries + letters + 1) * LANES + lane] += 1
        for q in range(count):
            if max(shortest - sizes[q], sizes[q] - longest) < best[q] and _beats(
                queries, q, sizes[q], shortest, longest, best[q], where, entries, carries, found
            ):
                for lane in range(LANES):
                    best[q] = min(best[q], found[lane])
    return best


@inline
def _beats(
    queries: Bytes,
    q: int,
    n: int,
    shortest: int,
    m: int,
    best: int,
    where: Ints,
    entries: int,
    carries: Ints,
    found: Ints,
) -> bool:
    """Whether a lane is closer than `best`; if so, `found` is exact for every such lane.

    The query has `n` letters, and the lanes from `shortest` to `m`.
    """
    lowest = min(n - m, (n - m - (m - shortest) - best + 2) // 2)
    highest = max(n - m, (n - m + best - 1) // 2)
    zero = splat(np.uint16(0))
    corner = zero  # the distance at the strip's top row, in the column before its first
    diagonal = zero + n
    pad = -m % _BITS
    start = filled = 0
    for strip in range((m + pad) // _BITS):
        bottom = (strip + 1) * _BITS - pad
        stop = max(0, min(n, bottom + highest))
        for j in range(filled, stop):  # outside the band, distances are taken to rise
            store(carries, 2 * j * LANES, zero + 1)
            store(carries, (2 * j + 1) * LANES, zero)
        filled = stop
        rise, fall = load(where, ((strip + 1) * entries - 2) * LANES), zero
        for j in range(start, stop):
            more, less = load(carries, 2 * j * LANES), load(carries, (2 * j + 1) * LANES)
            same = load(where, (strip * entries + queries[q, j]) * LANES) | less
            level = (((same & rise) + rise) ^ rise) | same | fall
            up, down = fall | ((level | rise) ^ _ONES), level & rise
            store(carries, 2 * j * LANES, up >> (_BITS - 1))
            store(carries, (2 * j + 1) * LANES, down >> (_BITS - 1))
            up = (up + up) | more
            rise, fall = (down + down) | less | ((level | up) ^ _ONES), level & up
        corner = corner + load(where, ((strip + 1) * entries - 1) * LANES)
        following = max(0, bottom + lowest)
        for j in range(start, following):
            corner = corner + load(carries, 2 * j * LANES) - load(carries, (2 * j + 1) * LANES)
        diagonal = corner
        for j in range(following, bottom + n - m):
            diagonal = diagonal + load(carries, 2 * j * LANES) - load(carries, (2 * j + 1) * LANES)
        if not any_lane(diagonal < best):
            return False
        start = following
    store(found, 0, diagonal)
    return True
