"""The best columns of each row of scores."""

import numpy as np
from numba import njit, uint64
from numpy import ndarray

from steadyrec.ops.kernels.lanes import above, count_bits, load, maximum, store, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion


@Kernel
def top_k(share: Share, scores: ndarray, groups: int, best: ndarray, columns: ndarray, settled: ndarray) -> None:
    """Fills the rows whose best scores have no tie or NaN, and marks them as settled.

    The columns are dealt into groups, a multiple of 16 and at most half of them. The
    maxima of k + 1 groups give a floor that few scores pass.
    """
    first, last = portion(len(scores), share)
    zero, width, k = zeros(16), scores.shape[1], best.shape[1]
    values, places = np.empty((1, groups + 32), np.float32), np.empty(groups + 32, np.int64)
    for row in range(first, last):
        for group in range(0, groups, 16):
            highest = load(scores, row, group, zero)
            for column in range(group + groups, width - 15, groups):
                highest = maximum(highest, load(scores, row, column, zero))
            store(values, 0, group, highest)
        floor = np.float32(np.inf)
        for group in range(groups):
            floor = min(floor, values[0, group] if _count_above(values, groups, values[0, group]) <= k else floor)

        found = 0
        for start in range(0, width, 64):
            back = max(start + 64 - width, 0)  # The last block overlaps the one before.
            passed = above(load(scores, row, start - back, zeros(64)), floor) >> uint64(back) << uint64(back)
            while passed and found <= groups:
                column = start - back + count_bits(~passed & (passed - uint64(1)))
                values[0, found], places[found] = scores[row, uint64(column)], column
                found, passed = found + 1, passed & (passed - uint64(1))
        settled[row] = k <= found <= groups and _rank(values, places, found, best[row], columns[row])


@njit
def _rank(values: ndarray, places: ndarray, count: int, best: ndarray, columns: ndarray) -> bool:
    store(values, 0, count, zeros(16) - np.inf)
    for rank in range(len(columns)):
        columns[rank] = -1
    for candidate in range(count):
        if np.isnan(values[0, candidate]):
            return False
        rank = _count_above(values, count, values[0, candidate])
        if rank < len(columns):
            if columns[rank] >= 0:
                return False
            best[rank], columns[rank] = values[0, candidate], places[candidate]
    return True


@njit(inline="always")
def _count_above(values: ndarray, count: int, value: float) -> int:
    higher = 0
    for start in range(0, count, 16):
        higher += count_bits(above(load(values, 0, start, zeros(16)), value))
    return higher
