"""Labelled user-item pairs, to tune the judge on and to measure it by."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from steadyrec.data.dataset import TrainingSet

_WAITING = 16  # edges that a new one is tried against
_DRAWS_PER_SWAP = 50  # ends the search in a graph so dense that few edges can swap


@dataclass(frozen=True, eq=False)
class Examples:
    """Each is built on one edge: it shows that edge's user, without that edge's item in the history."""

    edges: np.ndarray
    items: np.ndarray  # the item to judge
    labels: np.ndarray  # True where the right answer is Yes

    def __len__(self) -> int:
        return len(self.edges)

    @classmethod
    def from_swaps(cls, train: TrainingSet, swaps: list[tuple[int, int]]) -> Self:
        """Four examples for each swap: both edges, and both users with the other's item.

        Every user and item is then as often right as wrong, so popularity and activity say nothing about the label.
        """
        pairs = np.array(swaps, dtype=np.int64).reshape(-1, 2)
        edges, items = pairs[:, [0, 0, 1, 1]].ravel(), train.edge_items[pairs[:, [0, 1, 1, 0]].ravel()]
        return cls(edges, items, np.arange(len(edges)) % 2 == 0)

    @classmethod
    def from_scores(cls, train: TrainingSet, logits: np.ndarray, allowed: np.ndarray, count: int) -> Self:
        """The allowed edges with the highest causal scores as Yes, each followed by one of the lowest as No."""
        ranked = np.flatnonzero(allowed)[np.argsort(logits[allowed], kind="stable")]
        half = min(count, len(ranked)) // 2
        edges = np.column_stack([ranked[::-1][:half], ranked[:half]]).ravel()
        return cls(edges, train.edge_items[edges], np.arange(len(edges)) % 2 == 0)


def draw_swaps(train: TrainingSet, allowed: np.ndarray, seed: int, *counts: int) -> list[list[tuple[int, int]]]:
    """Disjoint random samples, at most this large, of edge pairs whose users each lack the other's item."""
    edges = np.random.default_rng(seed).permutation(np.flatnonzero(allowed))[: _DRAWS_PER_SWAP * sum(counts)]
    swaps = _swaps(train, edges)
    return [list(islice(swaps, count)) for count in counts]


def _swaps(train: TrainingSet, edges: np.ndarray) -> Iterator[tuple[int, int]]:
    users, items, starts = train.edge_users, train.edge_items, train.matrix.indptr
    used: set[tuple[int, int]] = set()

    def is_free(user: int, item: int) -> bool:
        return item not in items[starts[user] : starts[user + 1]] and (user, item) not in used

    waiting: deque[int] = deque(maxlen=_WAITING)
    for edge in edges.tolist():
        for other in waiting:
            crossed = (users[edge], items[other]), (users[other], items[edge])
            if all(is_free(*pair) for pair in crossed):
                used.update(crossed)
                waiting.remove(other)
                yield other, edge
                break
        else:
            waiting.append(edge)
