"""The two linear maps of a perceptron on edges. Unit h of edge (a, b) is active if hidden[a, h] + hidden[b, h] > 0."""

from numba import uint64
from numpy import ndarray

from steadyrec.ops.kernels.lanes import load, prefetch, store, total, where_positive, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion
from steadyrec.ops.kernels.sparse import ahead_of, entries_of, own_rows

LANES = 32


@Kernel
def to_edges(share: Share, ends: ndarray, hidden: ndarray, vectors: ndarray, out: ndarray) -> None:
    """For each edge (a, b), the sum of vectors[a] + vectors[b] over its active units."""
    first, last = portion(len(ends), share)
    zero = zeros(LANES)
    for edge in range(uint64(first), uint64(last)):
        a, b, coming, sums = ends[edge, 0], ends[edge, 1], ahead_of(ends[:, 1], edge), zero
        for column in range(0, hidden.shape[1], LANES):
            prefetch(hidden, coming, column, zero)
            prefetch(vectors, coming, column, zero)
            inputs = load(hidden, a, column, zero) + load(hidden, b, column, zero)
            sums += where_positive(load(vectors, a, column, zero) + load(vectors, b, column, zero), inputs)
        out[edge] = total(sums)


@Kernel
def to_nodes(
    share: Share, offsets: ndarray, neighbours: ndarray, edges: ndarray, hidden: ndarray, values: ndarray, out: ndarray
) -> None:
    """For each node and unit, the sum of the values of the node's edges on which that unit is active."""
    zero = zeros(LANES)
    for node in own_rows(offsets, share):
        for column in range(0, hidden.shape[1], LANES):
            own, sums = load(hidden, node, column, zero), zero
            for entry in entries_of(offsets, node):
                prefetch(hidden, ahead_of(neighbours, entry), column, zero)
                inputs = own + load(hidden, neighbours[entry], column, zero)
                sums += where_positive(zero + values[uint64(edges[entry])], inputs)
            store(out, node, column, sums)
