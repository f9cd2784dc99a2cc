"""The normalised interaction matrix and its truncated SVD."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet


@dataclass(frozen=True, eq=False)
class Spectrum:
    users: np.ndarray  # U: users x rank
    values: np.ndarray  # S
    items: np.ndarray  # V: items x rank


_spectra: WeakKeyDictionary[TrainingSet, dict[int, Spectrum]] = WeakKeyDictionary()


def normalised_matrix(train: TrainingSet) -> csr_array:
    """Each interaction divided by sqrt(its user's degree x its item's)."""
    degrees = train.user_degrees[train.edge_users].astype(np.float32) * train.item_degrees[train.edge_items]
    weights = (degrees**-0.5).astype(np.float32)
    return csr_array((weights, train.matrix.indices, train.matrix.indptr), shape=train.matrix.shape)


def spectrum(train: TrainingSet, rank: int) -> Spectrum:
    """The same for every seed, signs included, and computed once while the training set lives."""
    from sklearn.utils.extmath import randomized_svd  # a second's import that most methods never need

    known = _spectra.setdefault(train, {})
    rank = min(rank, *train.matrix.shape)
    if rank not in known:
        users, values, items = randomized_svd(normalised_matrix(train), rank, n_iter=10, random_state=0)
        known[rank] = Spectrum(np.ascontiguousarray(users), values, np.ascontiguousarray(items.T))
    return known[rank]
