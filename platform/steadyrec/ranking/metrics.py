"""Accuracy of ranked lists, for each user."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

CUTOFFS = (10, 20, 30, 50)
METRICS = [f"{name}@{k}" for k in CUTOFFS for name in ("recall", "ndcg", "precision", "hit", "mrr")]
_ENTRIES_AT_ONCE = 4096
SELECTION_METRIC = "ndcg@20"  # what choices maximise on validation, by default


def depth_of(metric: str) -> int:
    return int(metric.partition("@")[2])


def find_hits(top_items: np.ndarray, relevant: csr_array) -> np.ndarray:
    """Whether each ranked item is in its row of `relevant`."""
    hits = np.zeros(top_items.shape, bool)
    rows, items = relevant.nonzero()
    for start in range(0, len(rows), _ENTRIES_AT_ONCE):
        some = slice(start, start + _ENTRIES_AT_ONCE)
        entries, ranks = np.divmod(np.flatnonzero(top_items[rows[some]] == items[some, None]), top_items.shape[1])
        hits[rows[some][entries], ranks] = True
    return hits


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
