"""The edges that link nodes to those that they score highest."""

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from steadyrec.ops.topk import NO_ITEM, masked_top_k

_SCORES_PER_CHUNK = 1 << 21


def best_pairs(
    left: Tensor, right: Tensor, count: int, hidden: csr_array | None = None, above: float = -np.inf
) -> np.ndarray:
    """n x 2 row numbers: each row of `left` with the `count` rows of `right` that have the largest dot products."""
    pairs, size = [np.empty((0, 2), np.int64)], max(_SCORES_PER_CHUNK // len(right), 32)
    for start in range(0, len(left) if count else 0, size):
        rows = slice(start, start + size)
        columns, scores = masked_top_k(left[rows] @ right.T, count, None if hidden is None else hidden[rows])
        kept = (columns != NO_ITEM) & (scores > above)
        pairs.append(np.column_stack([start + kept.nonzero()[0], columns[kept]]))
    return np.concatenate(pairs)
