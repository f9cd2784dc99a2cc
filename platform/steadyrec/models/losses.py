"""The ranking losses."""

import math

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize, softplus

from steadyrec.models.components import Backbone, Context, LossSettings, RankingLoss
from steadyrec.ops.contrast import mean_log_partition, row_dots
from steadyrec.ops.sampling import Batch
from steadyrec.ops.triples import score_gaps
from steadyrec.ops.units import of_length


def bpr_terms(vectors: Tensor, batch: Batch) -> Tensor:
    """-log sigmoid(y_ui - y_uj), for each triple."""
    return softplus(score_gaps(vectors, batch.send(batch.triples)))


def uniformity(units: Tensor) -> Tensor:
    """log mean exp(-2 |a - b|^2) over pairs of different rows, which have unit length."""
    if len(units) < 2:
        return units.new_zeros(())
    exponents = (4 * units @ units.T - 4).fill_diagonal_(-math.inf)
    return (exponents.exp().sum() / (len(units) * (len(units) - 1))).log()


class BPRSettings(LossSettings):
    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return BPR()


class BPR(RankingLoss):
    def nodes_read(self, batch: Batch) -> np.ndarray:
        return batch.triples.ravel()

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        return bpr_terms(vectors, batch).mean()


class SoftmaxSettings(LossSettings):
    suggests = {"learning_rate": 0.01, "weight_decay": 0.0}

    softmax_temperature: PositiveFloat = 0.15
    negatives: PositiveInt = Field(256, description="Items drawn for each batch, and shared by its users.")

    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return SampledSoftmax(context, self)


class SampledSoftmax(RankingLoss):
    """The cosine of the positive against those of uniformly drawn items."""

    def __init__(self, context: Context, settings: SoftmaxSettings) -> None:
        super().__init__()
        self.context, self.settings = context, settings

    def nodes_read(self, batch: Batch) -> np.ndarray:
        drawn = self.context.generator.integers(self.context.user_count, self.context.nodes, self.settings.negatives)
        return np.concatenate([*batch.triples[:2], drawn])

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        nodes = SampledSoftmax.nodes_read(self, batch) if batch.read is None else batch.read
        units = of_length(vectors.index_select(0, batch.send(nodes)))
        users, positives, negatives = units.split([len(batch), len(batch), self.settings.negatives])
        users = users / self.settings.softmax_temperature
        logits = row_dots(users, positives)
        return mean_log_partition(users, negatives, logits, less=logits)

    def for_ranking(self, vectors: Tensor) -> Tensor:
        return normalize(vectors)


class DirectAUSettings(LossSettings):
    suggests = {"layers": 2, "weight_decay": 0.0}

    uniformity_weight: NonNegativeFloat = 2.0
    uniformity_size: int = Field(512, ge=2, description="Triples of a batch whose pairs are spread apart.")

    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return DirectAU(self)


class DirectAU(RankingLoss):
    """Alignment of positive pairs and uniformity of each side, on the unit sphere."""

    def __init__(self, settings: DirectAUSettings) -> None:
        super().__init__()
        self.settings = settings

    def nodes_read(self, batch: Batch) -> np.ndarray:
        return batch.triples[:2].ravel()

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        users, positives = of_length(vectors.index_select(0, batch.send(batch.triples[:2].ravel()))).chunk(2)
        size = self.settings.uniformity_size
        spread = (uniformity(users[:size]) + uniformity(positives[:size])) / 2
        return (users - positives).square().sum(1).mean() + self.settings.uniformity_weight * spread
