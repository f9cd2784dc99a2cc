"""Work on small matrices, for kernels that keep them in the cache. The columns come in sixteens."""

from numba import njit, uint64
from numpy import ndarray

from steadyrec.ops.kernels.lanes import load, store, zeros


@njit
def clear(table: ndarray) -> None:
    for row in range(len(table)):
        for column in range(0, table.shape[1], 16):
            store(table, row, column, zeros(16))


@njit
def multiply_into(out: ndarray, left: ndarray, right: ndarray, add: bool) -> None:
    """out = left x right, or out += that. `left` may be transposed.

    Six rows of sixteen sums fill twelve of AVX2's sixteen registers. A last, short block repeats its final row.
    """
    zero, last = zeros(16), len(out) - 1
    for start in range(0, len(out), 6):
        r0, r1, r2 = uint64(start), uint64(min(start + 1, last)), uint64(min(start + 2, last))
        r3, r4, r5 = uint64(min(start + 3, last)), uint64(min(start + 4, last)), uint64(min(start + 5, last))
        for column in range(0, out.shape[1], 16):
            s0 = s1 = s2 = s3 = s4 = s5 = zero
            if add:
                s0, s1, s2 = load(out, r0, column, zero), load(out, r1, column, zero), load(out, r2, column, zero)
                s3, s4, s5 = load(out, r3, column, zero), load(out, r4, column, zero), load(out, r5, column, zero)
            for depth in range(uint64(len(right))):
                lanes = load(right, depth, column, zero)
                s0 += lanes * left[r0, depth]
                s1 += lanes * left[r1, depth]
                s2 += lanes * left[r2, depth]
                s3 += lanes * left[r3, depth]
                s4 += lanes * left[r4, depth]
                s5 += lanes * left[r5, depth]
            store(out, r0, column, s0)
            store(out, r1, column, s1)
            store(out, r2, column, s2)
            store(out, r3, column, s3)
            store(out, r4, column, s4)
            store(out, r5, column, s5)
