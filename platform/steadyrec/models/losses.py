"""The ranking losses."""

import math

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize, softplus

from steadyrec.models.components import Backbone, Context, LossSettings, RankingLoss
from steadyrec.ops.contrast import mean_log_partition, row_dots
from steadyrec.ops.sampling import Batch


def bpr_terms(users: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """-log sigmoid(y_ui - y_uj), for each triple."""
    return softplus(row_dots(users, negatives - positives))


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
    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        return bpr_terms(*batch.gather(vectors)).mean()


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

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        context, count = self.context, self.settings.negatives
        drawn = context.generator.integers(context.user_count, context.nodes, count)
        nodes = torch.cat([batch.send(batch.triples[:2].ravel()), batch.send(drawn)])
        users, positives, negatives = normalize(vectors.index_select(0, nodes)).split([len(batch), len(batch), count])
        users = users / self.settings.softmax_temperature
        logits = row_dots(users, positives)
        return mean_log_partition(users, negatives, extra=logits) - logits.mean()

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

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        users, positives = (normalize(side) for side in batch.gather(vectors)[:2])
        size = self.settings.uniformity_size
        spread = (uniformity(users[:size]) + uniformity(positives[:size])) / 2
        return (users - positives).square().sum(1).mean() + self.settings.uniformity_weight * spread
