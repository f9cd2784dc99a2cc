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

_CORRELATED_ROWS = 256  # the cost is their square


class InvCFSettings(SoftmaxSettings):
    suggests = SoftmaxSettings.suggests | {"layers": 2}

    in_batch: bool = Field(False, description="Take the negatives from the batch's positives, not from all items.")
    popularity_weight: NonNegativeFloat = Field(0.01, description="Of the popularity vectors' own loss.")
    invariance_weight: NonNegativeFloat = Field(0.01, description="Of the loss on joined vectors.")
    independence_weight: NonNegativeFloat = Field(0.01, description="Of the two vectors' distance correlation.")

    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return InvCF(context, backbone, self)


class InvCF(RankingLoss):
    """The backbone gives the preference vectors, which alone rank. Nodes of one side and degree share a second one."""

    def __init__(self, context: Context, backbone: Backbone, settings: InvCFSettings) -> None:
        super().__init__()
        self.context, self.settings, self.graph, self.layers = context, settings, backbone.graph, backbone.layers
        signed_degrees = np.concatenate([context.train.user_degrees, -context.train.item_degrees])
        degrees, classes = np.unique(signed_degrees, return_inverse=True)
        self.classes = torch.from_numpy(classes).to(context.device)
        self.table = nn.Parameter(torch.randn(len(degrees), context.dimensions) * backbone.table.std().item())

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        context, settings = self.context, self.settings
        drawn = context.generator.integers(
            context.user_count, context.nodes, 0 if settings.in_batch else settings.negatives
        )
        nodes = batch.send(np.concatenate([*batch.triples[:2], drawn]))
        popular = self.graph.propagate(self.table.index_select(0, self.classes), self.layers)
        preference, popularity = (each.index_select(0, nodes).tensor_split([len(batch)]) for each in (vectors, popular))
        swapped = [side.roll(shift, 0) for shift, side in enumerate(popularity, 1)]  # a batch is in random order
        invariance = sum(
            self._softmax_loss(*map(torch.hstack, zip(each, preference, strict=True))) for each in (popularity, swapped)
        )
        sample = slice(min(len(batch), _CORRELATED_ROWS))
        dependence = sum(
            distance_correlation(p[sample], q[sample]) for p, q in zip(preference, popularity, strict=True)
        )
        return (
            self._softmax_loss(*preference)
            + settings.popularity_weight * self._softmax_loss(*popularity)
            + settings.invariance_weight * invariance
            + settings.independence_weight * dependence
        )

    def _softmax_loss(self, users: Tensor, items: Tensor) -> Tensor:
        """`items` holds each user's positive, and then any drawn negatives."""
        settings = self.settings
        positives, drawn = normalize(items).tensor_split([len(users)])
        users = normalize(users) / settings.softmax_temperature
        logits = row_dots(users, positives)
        negatives = positives[: settings.negatives] if settings.in_batch else drawn
        return mean_log_partition(users, negatives, extra=logits, skip_own=settings.in_batch) - logits.mean()


def distance_correlation(left: Tensor, right: Tensor) -> Tensor:
    """Székely's measure of any dependence between paired rows, from 0 to 1."""
    first, second = _centred_distances(left), _centred_distances(right)
    variances = (first.square().mean() * second.square().mean()).clamp_min(1e-24)
    return ((first * second).mean() / variances.sqrt()).clamp_min(1e-12).sqrt()


def _centred_distances(rows: Tensor) -> Tensor:
    distances = torch.cdist(rows, rows)
    return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()
