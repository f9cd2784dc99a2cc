"""Training triples: a user, an item that they have, and one that they do not."""

from collections.abc import Iterator
from dataclasses import dataclass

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
    read: np.ndarray | None = None  # the nodes whose vectors the ranking loss reads, if it says so

    def __len__(self) -> int:
        return len(self.edges)

    def gather(self, table: Tensor) -> tuple[Tensor, ...]:
        """The rows of the users, the positives and the negatives. One look-up makes one dense gradient."""
        return table.index_select(0, self.send(self.triples.ravel())).unflatten(0, (3, -1)).unbind()

    def distinct(self, limit: int) -> tuple[Tensor, ...]:
        """The distinct users, and the distinct positives, of the first `limit` triples."""
        nodes, sizes = self.distinct_nodes(limit)
        return nodes.split(sizes)

    def distinct_nodes(self, limit: int) -> tuple[Tensor, list[int]]:
        """Those users and positives as one tensor, and how many there are of each."""
        nodes = np.sort(self.triples[:2, :limit], axis=None)
        firsts = np.concatenate([[True], nodes[1:] != nodes[:-1]])
        return self.send(nodes[firsts]), firsts.reshape(2, -1).sum(1).tolist()

    def send(self, numbers: np.ndarray) -> Tensor:
        return torch.from_numpy(numbers).to(self.device, non_blocking=True)


class TripleSampler:
    """Visits each edge once an epoch. A user who has every item has no negative, and is skipped."""

    def __init__(self, matrix: csr_array, generator: np.random.Generator, device: torch.device) -> None:
        self._generator, self._device = generator, device
        user_count, self._item_count = matrix.shape
        self._matrix = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)
        degrees = np.diff(matrix.indptr)
        users = np.repeat(np.arange(user_count), degrees)
        edges = np.flatnonzero(degrees[users] < self._item_count)
        users, positives = users[edges], matrix.indices[edges] + user_count
        # User, positive, negative and edge side by side, so that shuffling misses the cache once a triple.
        self._rows = np.column_stack([users, positives, positives, edges]).astype(np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def epoch(self, batch_size: int) -> Iterator[Batch]:
        from steadyrec.ops.kernels.negatives import draw

        draw(*self._matrix, self._item_count, self._generator.random(len(self)), self._rows)
        shuffled = self._rows.take(self._generator.permutation(len(self)), axis=0)
        for start in range(0, len(self), batch_size):
            columns = shuffled[start : start + batch_size].T.astype(np.int64, order="C")
            yield Batch(columns[:3], columns[3], self._device)
