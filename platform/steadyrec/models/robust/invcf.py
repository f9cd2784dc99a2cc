"""InvCF: preference vectors that predict well whichever popularity vectors they are joined to."""

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import normalize

from steadyrec.models.components import Backbone, Context, RankingLoss
from steadyrec.models.losses import SoftmaxSettings
from steadyrec.ops.contrast import mean_log_partition, row_dots
from steadyrec.ops.sampling import Batch


class InvCFSettings(SoftmaxSettings):
    suggests = SoftmaxSettings.suggests | {"layers": 2}

    negatives: int = Field(256, ge=2, description="Positives of a batch that are the other users' negatives.")
    popularity_weight: NonNegativeFloat = Field(0.01, description="Of the popularity vectors' own loss.")
    invariance_weight: NonNegativeFloat = Field(0.01, description="Of the loss on joined vectors.")
    independence_weight: NonNegativeFloat = Field(0.01, description="Of the two vectors' distance correlation.")

    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return InvCF(context, backbone, self)


class InvCF(RankingLoss):
    """The backbone gives the preference vectors, which alone rank. Nodes of one side and degree share a second one."""

    def __init__(self, context: Context, backbone: Backbone, settings: InvCFSettings) -> None:
        super().__init__()
        self.settings, self.graph, self.layers = settings, backbone.graph, backbone.layers
        signed_degrees = np.concatenate([context.train.user_degrees, -context.train.item_degrees])
        degrees, classes = np.unique(signed_degrees, return_inverse=True)
        self.classes = torch.from_numpy(classes).to(context.device)
        self.table = nn.Parameter(torch.randn(len(degrees), context.dimensions) * backbone.table.std().item())

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        settings = self.settings
        preference = batch.gather(vectors)[:2]
        popularity = batch.gather(self.graph.propagate(self.table.index_select(0, self.classes), self.layers))[:2]
        swapped = [side.roll(shift, 0) for shift, side in enumerate(popularity, 1)]  # a batch is in random order
        invariance = sum(
            self._softmax_loss(*map(torch.hstack, zip(each, preference, strict=True))) for each in (popularity, swapped)
        )
        sample = slice(settings.negatives)
        dependence = sum(
            distance_correlation(p[sample], q[sample]) for p, q in zip(preference, popularity, strict=True)
        )
        return (
            self._softmax_loss(*preference)
            + settings.popularity_weight * self._softmax_loss(*popularity)
            + settings.invariance_weight * invariance
            + settings.independence_weight * dependence
        )

    def _softmax_loss(self, users: Tensor, positives: Tensor) -> Tensor:
        users, positives = normalize(users) / self.settings.softmax_temperature, normalize(positives)
        logits = row_dots(users, positives)
        negatives = positives[: self.settings.negatives]
        return mean_log_partition(users, negatives, extra=logits, skip_own=True) - logits.mean()


def distance_correlation(left: Tensor, right: Tensor) -> Tensor:
    """Székely's measure of any dependence between paired rows, from 0 to 1."""
    first, second = _centred_distances(left), _centred_distances(right)
    variances = (first.square().mean() * second.square().mean()).clamp_min(1e-24)
    return ((first * second).mean() / variances.sqrt()).clamp_min(1e-12).sqrt()


def _centred_distances(rows: Tensor) -> Tensor:
    distances = torch.cdist(rows, rows)
    return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()
