"""Stage 1 of InvGCLLM: a causal score for each edge, by invariant learning (Eqs. 4 to 9)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy.linalg import helmert
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import Backbone, Component, Context
from steadyrec.models.devices import resolve_device, seeded
from steadyrec.models.evidence import Inputs
from steadyrec.models.losses import bpr_terms
from steadyrec.ops.adam import Adam
from steadyrec.ops.edges import Joined, edge_perceptron
from steadyrec.ops.graph import Graph
from steadyrec.ops.sampling import Batch, TripleSampler
from steadyrec.ops.units import of_length
from steadyrec.workspace import content_hash

DIMENSIONS = 16
LAYERS = 2
_HIDDEN = 32
_LEARNING_RATE = 0.01
_BATCHES_PER_EPOCH = 4
_STEPS_BETWEEN_CLUSTERINGS = 10
_EDGES_TO_FIT_CLUSTERS = 5000


class CausalScoreSettings(Component):
    scorer: Literal["invariant", "random"] = "invariant"
    environments: int = Field(3, ge=1, le=32, description="K of k-means.")
    invariant_ratio: float = Field(0.7, gt=0, lt=1, description="Top-τ, as a share of the edges.")
    variance_weight: NonNegativeFloat = Field(1.0, description="α of Eq. 8.")
    score_weight: NonNegativeFloat = Field(1.0, description="β of Eq. 8.")
    score_label: Literal["prediction", "score"] = Field("prediction", description="Which of P and S is Eq. 9's label.")
    warm_up_steps: NonNegativeInt = 30
    score_steps: PositiveInt = 60

    @property
    def key(self) -> str:
        return content_hash(self.model_dump())


@dataclass(frozen=True, eq=False)
class CausalScores:
    logits: np.ndarray  # for each edge, before the sigmoid
    user_vectors: np.ndarray  # over the invariant graph, to propose new edges with
    item_vectors: np.ndarray


def causal_scores(
    train: TrainingSet, settings: CausalScoreSettings, seed: int = 0, device: str | torch.device | None = None
) -> CausalScores:
    context = Context(train, Inputs(), resolve_device(device), np.random.default_rng(seed), DIMENSIONS)
    with seeded(seed):
        generator = InvariantGenerator(context, settings)
        if settings.scorer == "random":
            logits, vectors = torch.randn(train.matrix.nnz), generator.backbone.table.detach()
        else:
            _optimise(generator, context)
            with torch.no_grad():
                logits = generator.logits()
                vectors = generator.invariant_vectors(logits)
    return CausalScores(logits.numpy(force=True), *np.split(vectors.numpy(force=True), [context.user_count]))


def top_ratio(logits: Tensor, ratio: float) -> Tensor:
    """Top-τ of Eq. 4, as a mask of the edges."""
    best = logits.detach().topk(round(ratio * len(logits)), sorted=False).indices
    return torch.zeros_like(logits, dtype=torch.bool).index_fill_(0, best, True)


def gradient_variance(risks: Tensor, parameters: list[nn.Parameter]) -> Tensor:
    """Eq. 32: the mean squared distance of each environment's gradient from their mean.

    That is the same sum over any orthonormal contrasts of the risks, which take one backward pass fewer.
    """
    contrasts = torch.from_numpy(helmert(len(risks))).float().to(risks.device, non_blocking=True) @ risks
    gradients = [part for each in contrasts for part in torch.autograd.grad(each, parameters, create_graph=True)]
    return torch.cat([part.flatten() for part in gradients]).square().sum() / len(risks)


class InvariantGenerator(nn.Module):
    """Φ: the mask GNN and its perceptron, which split the edges into invariant and variant ones."""

    def __init__(self, context: Context, settings: CausalScoreSettings) -> None:
        super().__init__()
        self.context, self.settings = context, settings
        self.backbone = Backbone(context, LAYERS)
        ends = np.column_stack([context.train.edge_users, context.train.edge_items + context.user_count])
        self.ends = torch.tensor(ends, dtype=torch.int32, device=context.device)
        self.hidden = nn.Linear(2 * DIMENSIONS, _HIDDEN, device=context.device)
        self.output = nn.Linear(_HIDDEN, 1, device=context.device)
        self.environment = np.zeros(len(self.ends), np.int32)  # on the host, so that no step waits to read it

    def vectors(self, graph: Graph) -> Tensor:
        return self.backbone.encode(self.backbone.table, graph)

    def logits(self) -> Tensor:
        """Eq. 5 before its sigmoid. The first layer is linear, so each half runs once a node and not once an edge."""
        masked = of_length(self.vectors(self.backbone.graph), DIMENSIONS**0.5)
        users, items = masked.split(list(self.context.train.matrix.shape))

        def halves(weight: Tensor, bias: Tensor) -> Tensor:
            for_users, for_items = weight.chunk(2, dim=1)
            return Joined.apply(linear(users, for_users, bias), linear(items, for_items))

        with torch.no_grad():
            hidden = halves(self.hidden.weight, self.hidden.bias)
        output = self.output.weight[0]
        weighted = halves(self.hidden.weight * output[:, None], self.hidden.bias * output)
        return edge_perceptron(self.backbone.graph, self.ends, hidden, weighted) + self.output.bias

    def invariant_vectors(self, logits: Tensor) -> Tensor:
        """Node vectors over M_I: the Top-τ edges, each weighted by its score."""
        return self.vectors(
            self.backbone.graph.scaled(logits.sigmoid() * top_ratio(logits, self.settings.invariant_ratio))
        )

    @torch.no_grad()
    def infer_environments(self) -> None:
        """Eq. 6: k-means on the variant edges' vectors over M_V. An invariant edge joins its nearest centre."""
        from sklearn.cluster import KMeans

        variant = ~top_ratio(self.logits(), self.settings.invariant_ratio)
        vectors = of_length(self.vectors(self.backbone.graph.subgraph(variant)))
        edges = vectors.index_select(0, self.ends.flatten()).view(len(self.ends), -1).cpu().numpy()
        sample = self.context.generator.permutation(np.flatnonzero(variant.cpu()))[:_EDGES_TO_FIT_CLUSTERS]
        if len(sample):
            clusters = KMeans(min(self.settings.environments, len(sample)), n_init=1, random_state=0).fit(edges[sample])
            self.environment = clusters.predict(edges)

    def objective(self, batch: Batch) -> Tensor:
        """Eq. 8: the mean risk, α x the variance of its gradients, and β x the score loss."""
        settings, logits, edges = self.settings, self.logits(), batch.send(batch.edges)
        vectors = self.invariant_vectors(logits)
        environments = self.environment[batch.edges]
        members = batch.send(environments == np.flatnonzero(np.bincount(environments))[:, None]).float()
        risks = members @ bpr_terms(vectors, batch) / members.sum(1)
        loss = risks.mean() + settings.score_weight * self.score_loss(logits, vectors, edges)
        if len(risks) > 1 and settings.variance_weight:
            perceptron = [*self.hidden.parameters(), *self.output.parameters()]
            loss = loss + settings.variance_weight * gradient_variance(risks, perceptron)
        return loss

    def score_loss(self, logits: Tensor, vectors: Tensor, edges: Tensor) -> Tensor:
        """Eq. 9: the cross-entropy between the causal score S and the prediction P."""
        # A dot product would mostly measure popularity. Standardising sets P = 1/2 at the average edge.
        units = of_length(vectors.detach())
        cosines = self.backbone.graph.entry_dots(units, units)  # The users' entries come first, in the edges' order.
        cosines, logits = cosines.index_select(0, edges), logits.index_select(0, edges)
        predictions = (cosines - cosines.mean()) / cosines.std(correction=0).clamp_min(1e-6)
        if self.settings.score_label == "score":
            return binary_cross_entropy_with_logits(predictions, logits.sigmoid())
        return binary_cross_entropy_with_logits(logits, predictions.sigmoid())


def _optimise(generator: InvariantGenerator, context: Context) -> None:
    sampler = TripleSampler(context.train.matrix, context.generator, context.device)
    if not len(sampler):
        return
    size = -(-len(sampler) // _BATCHES_PER_EPOCH)
    batches: Iterator[Batch] = chain.from_iterable(map(sampler.epoch, repeat(size)))
    step = Adam(generator.parameters(), _LEARNING_RATE).descend
    # Clusters of random vectors would mean nothing.
    for batch in islice(batches, generator.settings.warm_up_steps):
        step(bpr_terms(generator.vectors(generator.backbone.graph), batch).mean())
    for number, batch in enumerate(islice(batches, generator.settings.score_steps)):
        if number % _STEPS_BETWEEN_CLUSTERINGS == 0:
            generator.infer_environments()
        step(generator.objective(batch))
