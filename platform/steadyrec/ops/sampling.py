"""Training triples: a user, an item that they have, and one that they do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Batch:
    """Triples in random order, as node numbers: users come first among the nodes, then items."""

    triples: np.ndarray  # 3 x size: users, positives, negatives
    edges: np.ndarray  # the number of each triple's edge
    device: torch.device
    _distinct: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.edges)

    def gather(self, table: Tensor) -> tuple[Tensor, ...]:
        """The rows of the users, the positives and the negatives. One look-up makes one dense gradient."""
        return table.index_select(0, self.send(self.triples.ravel())).unflatten(0, (3, -1)).unbind()

    def distinct(self, limit: int) -> tuple[Tensor, Tensor]:
        """The distinct users, and the distinct positives, of the first `limit` triples."""
        if limit not in self._distinct:
            users, positives = (self.send(np.unique(nodes[:limit])) for nodes in self.triples[:2])
            self._distinct[limit] = users, positives
        return self._distinct[limit]

    def send(self, numbers: np.ndarray) -> Tensor:
        return torch.from_numpy(numbers).to(self.device, non_blocking=True)


class TripleSampler:
    """Visits each edge once an epoch. A user who has every item has no negative, and is skipped."""

    def __init__(self, matrix: csr_array, generator: np.random.Generator, device: torch.device) -> None:
        self._generator, self._device = generator, device
        self._user_count, item_count = matrix.shape
        degrees = np.diff(matrix.indptr)
        users = np.repeat(np.arange(self._user_count), degrees)
        starts = matrix.indptr[users]
        # For each edge, how many items that its user lacks come before its item; offset so that all users sort as one.
        self._gaps = users * item_count + matrix.indices - (np.arange(matrix.nnz) - starts)
        self._edges = np.flatnonzero(degrees[users] < item_count)
        self._users, self._starts = users[self._edges], starts[self._edges]
        self._positives = matrix.indices[self._edges] + self._user_count
        self._lacking = item_count - degrees[self._users]
        self._item_count = item_count

    def __len__(self) -> int:
        return len(self._edges)

    def epoch(self, batch_size: int) -> Iterator[Batch]:
        # Draw a rank among the items that the user lacks, and step over those that they have: no rejection needed.
        ranks = (self._generator.random(len(self)) * self._lacking).astype(np.int64)
        stepped_over = np.searchsorted(self._gaps, self._users * self._item_count + ranks, "right") - self._starts
        negatives = ranks + stepped_over + self._user_count
        order = self._generator.permutation(len(self))
        for start in range(0, len(self), batch_size):
            chosen = order[start : start + batch_size]
            triples = np.stack([self._users[chosen], self._positives[chosen], negatives[chosen]])
            yield Batch(triples, self._edges[chosen], self._device)
