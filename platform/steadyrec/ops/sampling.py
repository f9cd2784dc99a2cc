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
        edges = np.flatnonzero(degrees[users] < item_count)
        users, positives = users[edges], matrix.indices[edges] + self._user_count
        self._user_offsets, self._starts, self._lacking = users * item_count, starts[edges], item_count - degrees[users]
        # User, positive, negative and edge side by side, so that shuffling misses the cache once a triple.
        self._rows = np.column_stack([users, positives, positives, edges]).astype(np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def epoch(self, batch_size: int) -> Iterator[Batch]:
        # Draw a rank among the items that the user lacks, and step over those that they have: no rejection needed.
        ranks = (self._generator.random(len(self)) * self._lacking).astype(np.int64)
        stepped_over = np.searchsorted(self._gaps, self._user_offsets + ranks, "right") - self._starts
        self._rows[:, 2] = ranks + stepped_over + self._user_count
        shuffled = self._rows.take(self._generator.permutation(len(self)), axis=0)
        for start in range(0, len(self), batch_size):
            columns = shuffled[start : start + batch_size].T.astype(np.int64, order="C")
            yield Batch(columns[:3], columns[3], self._device)
