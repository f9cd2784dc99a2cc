"""Accuracy of ranked lists, for each user."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from steadyrec.ops.topk import NO_ITEM

CUTOFFS = (10, 20, 30, 50)
METRICS = [f"{name}@{k}" for k in CUTOFFS for name in ("recall", "ndcg", "precision", "hit", "mrr")]
SELECTION_METRIC = "ndcg@20"  # what choices maximise on validation, by default


def depth_of(metric: str) -> int:
    return int(metric.partition("@")[2])


def find_hits(top_items: np.ndarray, relevant: csr_array) -> np.ndarray:
    """Whether each ranked item is in its row of `relevant`."""
    rows = np.repeat(np.arange(len(top_items)), top_items.shape[1])
    return (relevant[rows, top_items.ravel()] != 0).reshape(top_items.shape) & (top_items != NO_ITEM)


def accuracy(hits: np.ndarray, counts: np.ndarray, cutoffs: Iterable[int]) -> dict[str, np.ndarray]:
    """Recall, NDCG, Precision, hit rate and MRR at each cutoff, for users who have `counts` relevant items."""
    metrics = {}
    for k in cutoffs:
        first = hits[:, :k]
        found = first.sum(1)
        discounts = 1 / np.log2(np.arange(k) + 2)
        metrics[f"recall@{k}"] = found / counts
        metrics[f"ndcg@{k}"] = first @ discounts[: first.shape[1]] / discounts.cumsum()[np.minimum(counts, k) - 1]
        metrics[f"precision@{k}"] = found / k
        metrics[f"hit@{k}"] = (found > 0).astype(np.float64)
        metrics[f"mrr@{k}"] = (found > 0) / (first.argmax(1) + 1)
    return metrics
