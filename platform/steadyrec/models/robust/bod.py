"""BOD: a small network weighs each interaction, and learns the weights under which two losses pull the same way."""

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize, softplus

from steadyrec.models.components import Backbone, Context, RankingLoss
from steadyrec.models.losses import DirectAUSettings, uniformity
from steadyrec.ops.adam import Adam
from steadyrec.ops.contrast import row_dots
from steadyrec.ops.sampling import Batch

_HIDDEN = 64


class BODSettings(DirectAUSettings):
    uniformity_weight: NonNegativeFloat = 0.5
    weigher_every: PositiveInt = Field(30, description="Steps between updates of the network that weighs pairs.")
    weigher_learning_rate: PositiveFloat = 1e-3

    def build(self, context: Context, backbone: Backbone) -> RankingLoss:
        return BOD(context, backbone, self)


class BOD(RankingLoss):
    def __init__(self, context: Context, backbone: Backbone, settings: BODSettings) -> None:
        super().__init__()
        self.settings, self.user_count, self.steps = settings, context.user_count, 0
        self.embeddings = [backbone.table]  # in a list, so that they stay the backbone's parameter alone
        self.weigher = nn.Sequential(
            nn.Linear(2 * backbone.width, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.Linear(_HIDDEN, 1),
            nn.Sigmoid(),
        )
        self.optimiser = Adam(self.weigher.parameters(), settings.weigher_learning_rate)

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        """The inner loss, in which the weights are constants. Now and then, an outer step comes first."""
        triples = batch.gather(vectors)
        self.steps += 1
        if self.steps % self.settings.weigher_every == 0:
            self.optimiser.descend(self.mismatch(triples))
        with torch.no_grad():
            weights = self.weights(triples)
        users, positives, negatives = (uniformity(normalize(side[: self.settings.uniformity_size])) for side in triples)
        spread = (2 * users + positives + negatives) / 4
        return sum(weighted_losses(triples, weights), self.settings.uniformity_weight * spread)

    def weights(self, triples: tuple[Tensor, ...]) -> list[Tensor]:
        """A weight for each positive pair, and one for each negative pair."""
        users, *items = (side.detach() for side in triples)
        return [self.weigher(torch.hstack([users, side])).squeeze(1) for side in items]

    def mismatch(self, triples: tuple[Tensor, ...]) -> Tensor:
        """The outer loss: 1 - cosine between the two losses' gradients, summed over the columns of both tables."""
        ranking, alignment = (
            torch.autograd.grad(loss, self.embeddings, create_graph=True)[0].tensor_split([self.user_count])
            for loss in weighted_losses(triples, self.weights(triples))
        )
        cosines = [cosine_similarity(*tables, dim=0) for tables in zip(ranking, alignment, strict=True)]
        return (1 - torch.cat(cosines)).sum()


def weighted_losses(triples: tuple[Tensor, ...], weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    """BPR and alignment."""
    (users, positives, negatives), (for_positives, for_negatives) = triples, weights
    margins = for_positives * row_dots(users, positives) - for_negatives * row_dots(users, negatives)
    distances = (normalize(users) - normalize(positives)).square().sum(1)
    return softplus(-margins).mean(), (for_positives * distances).mean()
