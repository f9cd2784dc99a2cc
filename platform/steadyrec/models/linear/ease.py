"""EASE: ridge regression of each item on all the others, with degree normalisation as an option."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.evidence import Inputs
from steadyrec.models.linear.gram import Gram, inversion_work
from steadyrec.models.linear.item_weights import NeighbourSettings, neighbour_part
from steadyrec.ranking.parts import Part

MOST_WORK = 4e12  # about ten minutes of one core


@dataclass(frozen=True, eq=False)
class Precision:
    """P = (X'X + ridge)^-1, held as S Q S. Q inverts a matrix whose diagonal is 1, which takes few iterations."""

    gram: Gram
    scales: np.ndarray

    def times(self, table: np.ndarray) -> np.ndarray:
        scales = self.scales[:, None]
        return scales * self.gram.solve(torch.tensor(scales * table, dtype=torch.float32), 1e-3).numpy()

    def regression(self, settings: NeighbourSettings) -> csr_array:
        """The strongest of the weights -P_ij / P_jj. They are picked in Q, where popularity has no say."""
        items, diagonal = np.arange(len(self.scales)), np.empty(len(self.scales))

        def rows() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for item, row in enumerate(self.gram.inverse_rows()):
                diagonal[item] = row[item]
                yield items, row

        kept = settings.pruned(rows())
        return rescaled(kept, -self.scales, 1 / (self.scales * diagonal))


class EASESettings(NeighbourSettings):
    ridge: PositiveFloat = 100.0
    degree_ridge: NonNegativeFloat = Field(0.0, description="More ridge for each of an item's users, as dropout gives.")
    user_power: float = Field(0.0, ge=0, le=2, description="A user counts as their degree to the minus this power.")
    item_power: float = Field(0.0, ge=-1, le=1, description="W_ij is multiplied by (d_i / d_j) to this power.")

    def obstacle(self, train: TrainingSet) -> str | None:
        if inversion_work(train.matrix) <= MOST_WORK:
            return None
        return (
            f"regressing {len(train.items):,} items on each other over {train.matrix.nnz:,} interactions would take "
            "too long. Use gfcf, or drop rare items with --core."
        )

    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]:
        factors = self.item_factors(train)
        return [neighbour_part(train, rescaled(self.precision(train).regression(self), factors, 1 / factors))]

    def precision(self, train: TrainingSet) -> Precision:
        user_weights = train.user_degrees**-self.user_power
        user_weights /= user_weights[train.edge_users].mean()  # so that the ridge means the same at any power
        degrees = train.matrix.T @ user_weights
        ridge = self.ridge + self.degree_ridge * degrees
        scales = (degrees + ridge) ** -0.5
        return Precision(Gram(rescaled(train.matrix, user_weights**0.5, scales), ridge * scales**2), scales)

    def item_factors(self, train: TrainingSet) -> np.ndarray:
        return (train.item_degrees + 1.0) ** self.item_power


class NormalisedEASESettings(EASESettings):
    """The same model, with defaults that discount heavy users and popular items."""

    ridge: PositiveFloat = 50.0
    degree_ridge: NonNegativeFloat = 2.0
    user_power: float = Field(0.5, ge=0, le=2)
    item_power: float = Field(0.15, ge=-1, le=1)


def rescaled(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> csr_array:
    """diag(rows) x matrix x diag(columns)."""
    factors = np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    return csr_array((matrix.data * factors, matrix.indices, matrix.indptr), shape=matrix.shape)
