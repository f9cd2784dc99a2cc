"""The two ways in which a model scores items. A model is a weighted sum of such parts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.ops.graph import sum_rows


@dataclass(frozen=True, eq=False)
class Audience:
    """Who is being scored, one row each."""

    users: np.ndarray  # the model's number for each, or UNKNOWN
    stored: csr_array  # the items that the model holds for each; none for an unknown user
    fresh: csr_array | None = None  # the items that each has had since

    @cached_property
    def histories(self) -> csr_array:
        return self.stored if self.fresh is None else (self.stored + self.fresh).sign()


@dataclass(frozen=True, eq=False, kw_only=True)
class Part(ABC):
    """Scores as weight x (standardised(raw scores x item_scale) + item_bias)."""

    weight: float = 1.0
    standardise: bool = False  # to mean 0 and deviation 1 over each user's items
    item_scale: Tensor | None = None
    item_bias: Tensor | None = None

    @abstractmethod
    def raw_scores(self, audience: Audience) -> Tensor:
        """A new tensor, audience x items."""

    def score(self, audience: Audience) -> Tensor:
        scores = self.raw_scores(audience)
        if self.item_scale is not None:
            scores *= self.item_scale
        if self.standardise:
            scores -= scores.mean(1, keepdim=True)
            deviations = torch.linalg.vector_norm(scores, dim=1, keepdim=True) / scores.shape[1] ** 0.5
            scores /= deviations.clamp_min(1e-12)
        if self.item_bias is not None:
            scores += self.item_bias
        return scores if self.weight == 1 else scores.mul_(self.weight)


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorPart(Part):
    """User vectors x item vectors."""

    user_vectors: Tensor
    item_vectors: Tensor
    # A history of n items stands for the vector sum(history_map[item]) / n ** history_power. Default: the item vectors.
    history_map: Tensor | None = None
    history_power: float = 0.5

    def raw_scores(self, audience: Audience) -> Tensor:
        return self.vectors_of(audience) @ self.item_vectors.T

    def vectors_of(self, audience: Audience) -> Tensor:
        """Each user's own vector, moved as far as their fresh items move the vector of their history."""
        users = torch.from_numpy(audience.users).to(self.user_vectors.device)
        vectors = self.user_vectors[users].masked_fill_((users == UNKNOWN)[:, None], 0)
        if audience.fresh is not None:
            vectors += self.fold_in(audience.histories) - self.fold_in(audience.stored)
        return vectors

    def fold_in(self, histories: csr_array) -> Tensor:
        table = self.item_vectors if self.history_map is None else self.history_map
        lengths = np.diff(histories.indptr)
        weights = np.repeat(lengths, lengths).astype(np.float32) ** np.float32(-self.history_power)
        arrays = histories.indices.astype(np.int32), histories.indptr.astype(np.int32), weights
        return sum_rows(table, *(torch.from_numpy(array).to(table.device) for array in arrays))


@dataclass(frozen=True, eq=False, kw_only=True)
class NeighbourPart(Part):
    """History x a sparse item-item matrix."""

    matrix: csr_array  # float32; row i holds what having item i adds to each item's score

    def raw_scores(self, audience: Audience) -> Tensor:
        histories = audience.histories
        # Laying the rows end to end and letting `toarray` add them up is several times faster than a sparse product.
        rows = self.matrix[histories.indices]
        laid_out = csr_array((rows.data, rows.indices, rows.indptr[histories.indptr]), shape=histories.shape)
        return torch.from_numpy(laid_out.toarray())
