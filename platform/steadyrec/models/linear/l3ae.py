"""L3AE: EASE whose weights are drawn towards those that the items' text alone would give."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.linalg import eigh
from scipy.sparse import diags_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import TextSettings
from steadyrec.models.evidence import Inputs, TextSource
from steadyrec.models.linear.ease import NormalisedEASESettings, rescaled
from steadyrec.models.linear.item_weights import low_rank_part, neighbour_part
from steadyrec.ranking.parts import Part


class L3AESettings(NormalisedEASESettings, TextSettings):
    text: TextSource = "raw"
    text_weight: NonNegativeFloat = Field(80.0, description="The pull towards the text's weights.")
    text_ridge: float = Field(10.0, ge=1e-3, description="The ridge of the regression on text.")
    text_rank: PositiveInt = Field(192, description="Principal directions of the text to keep.")

    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]:
        """W = k P C - P diag(m), where C is EASE on the text, k its weight, and m makes W's diagonal 0.

        C is H_ij / (1 - H_jj) off the diagonal, for the low-rank H = U U'. So W is a low-rank term plus EASE's
        weights with each column rescaled, and the dense C is never formed.
        """
        assert inputs.text is not None
        basis, precision = self._text_basis(inputs.text.items), self.precision(train)
        sources = precision.times(basis)
        targets = self.text_weight * basis / (1 - np.square(basis).sum(1, keepdims=True))
        factors, own_weights = self.item_factors(train), (sources * targets).sum(1)
        weights = rescaled(precision.regression(self), factors, (1 + own_weights) / factors)
        weights -= diags_array(own_weights)
        factors = factors[:, None]
        return [neighbour_part(train, weights), low_rank_part(train, sources * factors, targets / factors)]

    def _text_basis(self, vectors: np.ndarray) -> np.ndarray:
        """U, where U U' = F (F'F + ridge)^-1 F' for the unit-length text vectors F."""
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12).astype(np.float64)
        width = units.shape[1]
        values, directions = eigh(units.T @ units, subset_by_index=(max(width - self.text_rank, 0), width - 1))
        return units @ directions / np.sqrt(values + self.text_ridge)
