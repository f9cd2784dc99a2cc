"""Untrained recommenders of each shape, for tests of what is done with a model."""

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array

from steadyrec.data.vocabulary import Vocabulary
from steadyrec.ranking.parts import NeighbourPart, VectorPart
from steadyrec.ranking.recommender import Recommender

SHAPES = ["vectors", "neighbours", "blend"]


def small_model(shape="blend", users=12, items=30, seed=0):
    """Users are "0", "1", ... and items "i0", "i1", .... Each user has also seen items that are not in the history."""
    random = np.random.default_rng(seed)

    def normal(*size):
        return torch.from_numpy(random.standard_normal(size, dtype=np.float32))

    history = random.random((users, items)) < 6 / max(items, 30)
    history[np.arange(users), np.arange(users) % items] = True
    seen = history | (random.random((users, items)) < 3 / max(items, 30))
    blended = {"standardise": True, "weight": 0.5} if shape == "blend" else {}
    parts = []
    if shape != "neighbours":
        vectors = {"user_vectors": normal(users, 8), "item_vectors": normal(items, 8), "history_map": normal(items, 8)}
        parts.append(VectorPart(**vectors, item_scale=normal(items).abs(), **blended))
    if shape != "vectors":
        parts.append(NeighbourPart(matrix=csr_array(normal(items, items).numpy()), **blended))
    return Recommender(
        users=Vocabulary(pa.array([str(user) for user in range(users)])),
        items=Vocabulary(pa.array([f"i{item}" for item in range(items)])),
        history=csr_array(history, dtype=np.float32),
        seen=csr_array(seen, dtype=np.float32),
        parts=tuple(parts),
        titles=pa.array([f"Title {item}" for item in range(items)]),
    )


def ids(answer):
    return [item["id"] for item in answer["items"]]
