"""EASE: ridge regression of each item on all the others."""

import torch
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import LinearSettings
from steadyrec.models.evidence import Inputs
from steadyrec.ranking.parts import NeighbourPart, Part


class EASESettings(LinearSettings):
    ridge: PositiveFloat = 100.0
    neighbours: PositiveInt = 500

    def solve(self, train: TrainingSet, inputs: Inputs) -> list[Part]:
        gram = torch.from_numpy((train.matrix.T @ train.matrix).toarray()).float()
        gram.diagonal().add_(self.ridge)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        weights = (inverse / -inverse.diagonal()).fill_diagonal_(0)
        kept = weights.abs().topk(min(self.neighbours, len(weights))).indices
        return [
            NeighbourPart(
                matrix=csr_array(torch.zeros_like(weights).scatter_(1, kept, weights.gather(1, kept)).numpy())
            )
        ]
