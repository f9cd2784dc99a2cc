"""Products with a CSR matrix."""

from typing import Any

import numpy as np
from numba import int64, njit, uint32, uint64
from numpy import ndarray

from steadyrec.ops.kernels.dense import clear
from steadyrec.ops.kernels.lanes import load, prefetch, store, total, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion

_ENTRIES_AHEAD = 24
_CACHED_NUMBERS = 1 << 18  # A table this small stays in the second cache, where fetching ahead only costs.


@njit
def own_rows(offsets: ndarray, share: Share) -> Any:
    """The range of this thread's rows, which hold an equal part of the entries."""
    start, end = portion(offsets[-1], share)
    last = len(offsets) - 1 if share.thread == share.threads - 1 else np.searchsorted(offsets, end)
    return range(uint32(np.searchsorted(offsets, start)), uint32(last))


@njit
def _overlap(nodes: Any, side: tuple[int, int]) -> Any:
    return range(uint32(max(int64(nodes.start), side[0])), uint32(min(int64(nodes.stop), side[1])))


@njit(inline="always")
def entries_of(offsets: ndarray, node: int) -> Any:
    """Unsigned, so that Numba does not test each index for counting from the end."""
    return range(uint32(offsets[node]), uint32(offsets[node + 1]))


@njit(inline="always")
def ahead_of(neighbours: ndarray, entry: int) -> int:
    """A node that will be needed soon."""
    return neighbours[min(uint64(entry) + uint64(_ENTRIES_AHEAD), uint64(len(neighbours) - 1))]


@njit
def _sum_columns(
    zero: Any, column: int, nodes: Any, matrix: Any, table: ndarray, addend: ndarray, out: ndarray
) -> None:
    offsets, neighbours, weights = matrix
    one, ahead, distant = uint64(1), uint64(_ENTRIES_AHEAD), table.size > _CACHED_NUMBERS
    for node in nodes:
        sums, entry, end = zero, uint64(offsets[node]), uint64(offsets[node + 1])
        if distant and end + ahead < uint64(len(neighbours)):
            # Two exits keep LLVM from unrolling this, which would add a second mispredicted branch to each short row.
            while entry < end:
                prefetch(table, neighbours[entry + ahead], column, zero)
                sums += load(table, neighbours[entry], column, zero) * weights[entry]
                entry += one
                if entry == end:
                    break
                prefetch(table, neighbours[entry + ahead], column, zero)
                sums += load(table, neighbours[entry], column, zero) * weights[entry]
                entry += one
        else:
            for entry in entries_of(offsets, node):
                sums += load(table, neighbours[entry], column, zero) * weights[entry]
        store(out, node, column, sums + load(addend, node, column, zero) if len(addend) else sums)


@njit(inline="always")
def _push(message: Any, column: int, node: int, matrix: Any, own: Any, out: ndarray, ahead: int) -> None:
    """Adds a weighted message to those of the node's neighbours that are this thread's own."""
    offsets, neighbours, weights = matrix
    reach = uint64(ahead if offsets[node + 1] + ahead < len(neighbours) else 0)
    for entry in entries_of(offsets, node):
        neighbour = neighbours[entry]
        if own.start <= neighbour < own.stop:
            prefetch(out, neighbours[entry + reach], column, message)
            store(out, neighbour, column, load(out, neighbour, column, message) + message * weights[entry])


@njit
def _layer(
    zero: Any, column: int, own: Any, cut: int, matrix: Any, table: ndarray, addend: ndarray, out: ndarray
) -> None:
    count = len(table)
    small, large = ((0, cut), (cut, count)) if 2 * cut < count else ((cut, count), (0, cut))
    _sum_columns(zero, column, _overlap(own, large), matrix, table, addend, out)
    pushed = _overlap(own, small)
    if pushed.start < pushed.stop:
        for node in pushed:
            store(out, node, column, load(addend, node, column, zero) if len(addend) else zero)
        for node in range(uint32(large[0]), uint32(large[1])):
            _push(load(table, node, column, zero), column, node, matrix, pushed, out, _ENTRIES_AHEAD)


@Kernel
def layers(
    share: Share,
    offsets: ndarray,
    neighbours: ndarray,
    weights: ndarray,
    cut: int,
    table: ndarray,
    addend: ndarray,
    even: ndarray,
    odd: ndarray,
) -> None:
    """Each turn multiplies the table, or the turn before, by the matrix, and adds the addend unless it is empty.

    Users hold half of the entries, and read what was written for the items. So the threads change sides at each turn,
    and find their input in their own cache.

    A `cut` above 0 says that every edge crosses it. The larger side is then never read at random: it is streamed, and
    pushed onto the smaller.
    """
    thread, threads, turn = share
    own = own_rows(offsets, Share((thread + (turn + 1) * (threads // 2)) % threads, threads, turn))
    source, out = (even, odd) if turn % 2 else (odd if turn else table, even)
    matrix, width = (offsets, neighbours, weights), table.shape[1]
    for column in range(0, width - 31, 32):
        _layer(zeros(32), column, own, cut, matrix, source, addend, out)
    if width % 32:
        _layer(zeros(16), width - 16, own, cut, matrix, source, addend, out)


@Kernel
def entry_dots(
    share: Share, offsets: ndarray, neighbours: ndarray, left: ndarray, right: ndarray, out: ndarray
) -> None:
    """For each entry (a, b), left[a] . right[b]."""
    zero = zeros(16)
    for node in own_rows(offsets, share):
        own = load(left, node, 0, zero)
        for entry in entries_of(offsets, node):
            prefetch(right, ahead_of(neighbours, entry), 0, zero)
            products, column = own * load(right, neighbours[entry], 0, zero), 16
            while column < right.shape[1]:
                products += load(left, node, column, zero) * load(right, neighbours[entry], column, zero)
                column += 16
            out[entry] = total(products)


@Kernel
def product_rows(
    share: Share, offsets: ndarray, neighbours: ndarray, weights: ndarray, table: ndarray, nodes: ndarray, out: ndarray
) -> None:
    """Those nodes' rows of the matrix x the table."""
    first, last = portion(len(nodes), share)
    zero = zeros(16)
    for row in range(first, last):
        for column in range(0, table.shape[1], 16):
            sums = zero
            for entry in entries_of(offsets, nodes[row]):
                sums += load(table, neighbours[entry], column, zero) * weights[entry]
            store(out, row, column, sums)


@Kernel
def spread_rows(
    share: Share, offsets: ndarray, neighbours: ndarray, weights: ndarray, rows: ndarray, nodes: ndarray, out: ndarray
) -> None:
    """The transpose of `product_rows`. Each thread writes its own nodes alone."""
    own = own_rows(offsets, share)
    clear(out[own.start : own.stop])
    for row in range(len(nodes)):
        for column in range(0, out.shape[1], 16):
            _push(load(rows, row, column, zeros(16)), column, nodes[row], (offsets, neighbours, weights), own, out, 0)
