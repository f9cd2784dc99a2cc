"""The item-item Gram matrix of a sparse matrix, and its inverse."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.linalg import lapack
from scipy.sparse import csr_array
from torch import Tensor

from steadyrec.ops.graph import sum_rows

_BLOCK = 64  # columns at a time, which stay in a CPU's cache
_MOST_ITERATIONS = 100
_INVERSE_TOLERANCE = 0.03  # ranking gains nothing from a closer inverse
_MOST_FACTORED = 20_000  # columns: 1.6 GB
# Work is counted in multiply-adds of the sparse product. Only the choice of a solver and the size limit depend on it.
_USUAL_ITERATIONS = 6
_DENSE_SPEEDUP = 7
_WORK_PER_ENTRY = 14  # of the vector updates in one iteration


class Gram:
    """X'X + diag(ridge) for a sparse X, which is multiplied by without being stored."""

    def __init__(self, matrix: csr_array, ridge: np.ndarray) -> None:
        self._size = matrix.shape[1]
        self._factoring_is_cheaper = _factoring_work(matrix) < _iterating_work(matrix)
        self._forward, self._backward = _tensors(matrix), _tensors(matrix.T.tocsr())
        self._ridge = torch.tensor(ridge, dtype=torch.float32).reshape(-1, 1)

    def times(self, table: Tensor) -> Tensor:
        return sum_rows(sum_rows(table, *self._forward), *self._backward).addcmul_(self._ridge, table)

    def solve(self, targets: Tensor, tolerance: float) -> Tensor:
        """The inverse times `targets`, by conjugate gradients on all columns at once.

        The tolerance is a share of what the first step leaves, since that step finds no more than a diagonal.
        """
        solution, residual, direction = torch.zeros_like(targets), targets.clone(), targets.clone()
        sizes, goal = residual.square().sum(0), None
        for _ in range(_MOST_ITERATIONS):
            product = self.times(direction)
            steps = sizes / (direction * product).sum(0).clamp_min(1e-30)
            solution.addcmul_(direction, steps)
            residual.addcmul_(product, -steps)
            sizes, previous = residual.square().sum(0), sizes
            goal = tolerance**2 * sizes.sum() + 1e-12 * previous.sum() if goal is None else goal
            if sizes.sum() <= goal:
                break
            torch.addcmul(residual, direction, sizes / previous.clamp_min(1e-30), out=direction)
        return solution

    def inverse_rows(self) -> Iterator[np.ndarray]:
        """Each row of the inverse in turn, which the caller may overwrite."""
        upper = self._inverse_by_cholesky() if self._factoring_is_cheaper else None
        for start in range(0, self._size, _BLOCK):
            if upper is None:
                yield from self.solve(self._identity(start), _INVERSE_TOLERANCE).T.contiguous().numpy()
            else:
                rows = slice(start, start + _BLOCK)
                block = upper[rows] + upper[:, rows].T
                np.fill_diagonal(block[:, rows], upper.diagonal()[rows])
                yield from block

    def _identity(self, start: int) -> Tensor:
        columns = torch.zeros(self._size, min(_BLOCK, self._size - start))
        columns.diagonal(-start).fill_(1)
        return columns

    def _inverse_by_cholesky(self) -> np.ndarray | None:
        """The inverse's upper triangle, made in one array. None if the matrix is singular in float32."""
        gram = np.empty((self._size, self._size), np.float32)
        for start in range(0, self._size, _BLOCK):
            gram[start : start + _BLOCK] = self.times(self._identity(start)).T
        factor, failure = lapack.spotrf(gram.T, lower=True, overwrite_a=True)  # LAPACK sees the transpose
        return None if failure else lapack.spotri(factor, lower=True, overwrite_c=True)[0].T


def inversion_work(matrix: csr_array) -> float:
    """The cost of `Gram.inverse_rows`, by the cheaper of its two solvers."""
    return min(_factoring_work(matrix), _iterating_work(matrix))


def _product_work(matrix: csr_array) -> float:
    return matrix.shape[1] * (2.0 * matrix.nnz + _WORK_PER_ENTRY * matrix.shape[1])


def _iterating_work(matrix: csr_array) -> float:
    return _USUAL_ITERATIONS * _product_work(matrix)


def _factoring_work(matrix: csr_array) -> float:
    size = matrix.shape[1]
    return _product_work(matrix) + size**3 / _DENSE_SPEEDUP if size <= _MOST_FACTORED else np.inf


def _tensors(matrix: csr_array) -> tuple[Tensor, Tensor, Tensor]:
    columns, offsets = (torch.tensor(array, dtype=torch.int32) for array in (matrix.indices, matrix.indptr))
    return columns, offsets, torch.tensor(matrix.data, dtype=torch.float32)
