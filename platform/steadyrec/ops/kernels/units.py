"""Rows scaled to one length."""

import numpy as np
from numpy import ndarray

from steadyrec.ops.kernels.lanes import load, store, total, zeros
from steadyrec.ops.kernels.launch import Kernel, Share, portion

_SHORTEST = np.float32(1e-12)  # as in torch's normalize


@Kernel
def scale(share: Share, vectors: ndarray, length: float, factors: ndarray, out: ndarray) -> None:
    first, last = portion(len(vectors), share)
    zero, width = zeros(16), vectors.shape[1]
    for row in range(first, last):
        squares = zero
        for column in range(0, width, 16):
            squares += load(vectors, row, column, zero) * load(vectors, row, column, zero)
        factors[row] = factor = np.float32(length) / np.maximum(np.sqrt(total(squares)), _SHORTEST)
        for column in range(0, width, 16):
            store(out, row, column, load(vectors, row, column, zero) * factor)


@Kernel
def pull_back(share: Share, scaled: ndarray, length: float, factors: ndarray, gradient: ndarray, out: ndarray) -> None:
    """The gradient in the unscaled rows: only the part across each row counts."""
    first, last = portion(len(scaled), share)
    zero, width, inverse_square = zeros(16), scaled.shape[1], np.float32(1 / (length * length))
    for row in range(first, last):
        products = zero
        for column in range(0, width, 16):
            products += load(scaled, row, column, zero) * load(gradient, row, column, zero)
        along = total(products) * inverse_square
        for column in range(0, width, 16):
            across = load(gradient, row, column, zero) - load(scaled, row, column, zero) * along
            store(out, row, column, across * factors[row])
