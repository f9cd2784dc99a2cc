"""A map from a history to a user vector, which lets any trained model answer new users."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.linear.gram import Gram
from steadyrec.ranking.parts import VectorPart

_RIDGE = 0.3
_TOLERANCE = 0.01


def with_history_map(part: VectorPart, train: TrainingSet) -> VectorPart:
    """Fit, by ridge regression, the map that best rebuilds the trained users' vectors from their histories."""
    weights = (train.user_degrees[train.edge_users] ** -part.history_power).astype(np.float32)
    histories = csr_array((weights, train.matrix.indices, train.matrix.indptr), shape=train.matrix.shape)
    targets = torch.from_numpy(histories.T @ part.user_vectors.numpy())
    return replace(part, history_map=Gram(histories, np.full(len(train.items), _RIDGE)).solve(targets, _TOLERANCE))
