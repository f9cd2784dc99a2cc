"""A map from a history to a user vector, which lets any trained model answer new users."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from steadyrec.data.dataset import TrainingSet
from steadyrec.ops.graph import sum_rows
from steadyrec.ranking.parts import VectorPart

_RIDGE = 0.3
_ITERATIONS = 12


def with_history_map(part: VectorPart, train: TrainingSet) -> VectorPart:
    """Fit the map that best rebuilds the trained users' vectors from their histories.

    This is ridge regression by conjugate gradients, on all columns at once.
    """
    histories = train.matrix.multiply(train.user_degrees[:, None] ** -part.history_power).tocsr()
    forward, backward = (
        (
            torch.from_numpy(matrix.indices.astype(np.int32)),
            torch.from_numpy(matrix.indptr.astype(np.int32)),
            torch.from_numpy(matrix.data.astype(np.float32)),
        )
        for matrix in (histories, histories.T.tocsr())
    )

    def normal_matrix_times(table: Tensor) -> Tensor:
        return sum_rows(sum_rows(table, *forward), *backward) + _RIDGE * table

    residual = direction = sum_rows(part.user_vectors, *backward)
    solution, size = torch.zeros_like(residual), residual.square().sum(0)
    for _ in range(_ITERATIONS):
        product = normal_matrix_times(direction)
        step = size / (direction * product).sum(0).clamp_min(1e-30)
        solution, residual = solution + step * direction, residual - step * product
        size, previous = residual.square().sum(0), size
        direction = residual + size / previous.clamp_min(1e-30) * direction
    return replace(part, history_map=solution)
