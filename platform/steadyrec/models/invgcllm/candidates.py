"""The top-K and bottom-K edges that go before the judge (InvGCLLM, Eqs. 10 and 11)."""

import numpy as np

from steadyrec.data.dataset import TrainingSet

_LARGEST_SHARE = 0.25


def candidate_edges(train: TrainingSet, logits: np.ndarray, candidates: float) -> tuple[np.ndarray, np.ndarray]:
    """The top and the bottom edges, most extreme first, so that a smaller K is a prefix of a larger.

    `candidates` is a count, or a share of the edges when below 1; it stops at a quarter of them.
    """
    count = int(min(candidates * len(logits) if candidates < 1 else candidates, _LARGEST_SHARE * len(logits)))
    ascending = np.argsort(logits, kind="stable")
    lower, upper = np.split(ascending, [len(logits) // 2])
    return upper[::-1][:count], removable(train, lower)[:count]


def removable(train: TrainingSet, edges: np.ndarray) -> np.ndarray:
    """Those of `edges`, in order, that can all go while every user and item keeps at least half of its edges."""
    for nodes, degrees in ((train.edge_users, train.user_degrees), (train.edge_items, train.item_degrees)):
        owners = nodes[edges]
        edges = edges[_earlier_equals(owners) < degrees[owners] // 2]
    return edges


def _earlier_equals(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values, kind="stable")
    ordered, counts = values[order], np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts
