"""From item-item weights to the parts of a model."""

from collections.abc import Iterable

import numpy as np
import torch
from pydantic import Field, PositiveInt
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import LinearSettings
from steadyrec.ranking.parts import NeighbourPart, VectorPart

_TIE_BREAK = 1e-3  # of the mean weight: it orders equal scores, and little else


class NeighbourSettings(LinearSettings):
    neighbours: PositiveInt = Field(250, description="The strongest weights that each item keeps.")

    def pruned(self, rows: Iterable[tuple[np.ndarray, np.ndarray]]) -> csr_array:
        """A square matrix from each row's columns and weights, less the item itself and its weaker neighbours."""
        columns, weights = [], []
        for item, (row_columns, row_weights) in enumerate(rows):
            sizes = np.abs(row_weights)
            sizes[row_columns == item] = 0
            kept = _largest(sizes, self.neighbours)
            columns.append(row_columns[kept])
            weights.append(row_weights[kept])
        offsets = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        arrays = np.concatenate(weights), np.concatenate(columns, dtype=np.int32), offsets
        return csr_array(arrays, shape=(len(columns), len(columns)))


def neighbour_part(train: TrainingSet, weights: csr_array) -> NeighbourPart:
    """Items that a history says nothing about, or the same about, come in order of popularity."""
    unit = _TIE_BREAK * np.abs(weights.data).mean() if weights.nnz else 1.0
    bias = torch.tensor(unit * train.item_degrees / train.item_degrees.max(), dtype=torch.float32)
    return NeighbourPart(matrix=weights.astype(np.float32), item_bias=bias)


def low_rank_part(train: TrainingSet, sources: np.ndarray, targets: np.ndarray) -> VectorPart:
    """The item-item weights `sources` x `targets` transposed."""
    users, history_map, items = (
        torch.tensor(table, dtype=torch.float32) for table in (train.matrix @ sources, sources, targets)
    )
    return VectorPart(user_vectors=users, item_vectors=items, history_map=history_map, history_power=0.0)


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of at most `count` sizes above 0. np.argpartition is slow where many are equal."""
    least = np.partition(sizes, -count)[-count] if len(sizes) > count else 0
    positions = np.flatnonzero(sizes >= least if least else sizes > 0)
    if len(positions) > count:
        positions = np.sort(positions[np.argsort(-sizes[positions], kind="stable")[:count]])
    return positions
