"""DR-GNN: LightGCN trained on the worst nearby distribution of each user's neighbours."""

import math

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize, pad

from steadyrec.models.components import Backbone, BackboneSettings, Context, Loss
from steadyrec.models.robust.nearest import best_pairs
from steadyrec.ops.graph import Graph
from steadyrec.ops.sampling import Batch


class DRGNNSettings(BackboneSettings):
    robust_temperature: PositiveFloat = Field(0.1, description="α: the lower, the more a user's worst edges weigh.")
    added_share: float = Field(0.1, ge=0, lt=1, description="The weight of each user's added edge; 0 adds none.")
    added_sample: float = Field(0.05, gt=0, le=1, description="The share of items that added edges are chosen from.")
    add_every: PositiveInt = Field(5, description="Epochs before edges are first added, and between new choices.")

    def build(self, context: Context) -> Backbone:
        return DRGNN(context, self)


class DRGNN(Backbone):
    """Reweights the edges, and adds one for each user, in training only."""

    def __init__(self, context: Context, settings: DRGNNSettings) -> None:
        super().__init__(context, settings.layers)
        self.context, self.settings = context, settings
        self.degrees = self.graph.degrees.clamp_min(1).float()
        self.enlarged = self.graph

    def start_epoch(self, epoch: int) -> None:
        if self.settings.added_share and epoch % self.settings.add_every == 0:
            given = torch.column_stack(_user_entries(self.graph)).cpu().numpy()
            left, right = np.concatenate([given, self._nearest_items()]).T
            self.enlarged = Graph.of(left, right, self.context.nodes, self.context.device)

    def forward(self, table: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        return self.encode(table, self.enlarged.scaled(self.edge_weights(table))), 0.0

    @torch.no_grad()
    def edge_weights(self, table: Tensor) -> Tensor:
        """c f / mean over the user's edges of (c c' f), where f = exp(-cos / (α sqrt(d_u d_i)))."""
        graph, units = self.enlarged, normalize(table)
        users, items = (nodes.long() for nodes in _user_entries(graph))
        edges, degrees = graph.edges[: len(users)].long(), self.degrees[users]
        cosines = graph.entry_dots(units, units)[: len(users)]
        logits = -cosines * (degrees * self.degrees[items]).rsqrt() / self.settings.robust_temperature
        peaks = torch.full_like(self.degrees, -math.inf).scatter_reduce_(0, users, logits, "amax")
        terms = (logits - peaks[users]).exp()

        share = 0.0 if graph is self.graph else self.settings.added_share
        added = edges >= len(self.graph.edges) // 2
        shares = torch.where(added, share, 1 - share)
        masses = terms * shares.square() / torch.where(added, 1, degrees)
        means = torch.zeros_like(peaks).index_add_(0, users, masses)
        return torch.empty_like(terms).index_copy_(0, edges, terms * shares / means[users])

    @torch.no_grad()
    def _nearest_items(self) -> np.ndarray:
        """Each user with the nearest sampled item that they lack, between unit vectors divided by their degrees."""
        context, (user_count, item_count) = self.context, self.context.train.matrix.shape
        sample = context.generator.choice(item_count, math.ceil(self.settings.added_sample * item_count), replace=False)
        points = normalize(self.table) / self.degrees[:, None]
        users, items = points[:user_count], points[user_count + sample]
        # The nearest item has the largest u . i - |i|^2 / 2.
        offsets = -items.square().sum(1, keepdim=True) / 2
        pairs = best_pairs(
            pad(users, (0, 1), value=1), torch.hstack([items, offsets]), 1, context.train.matrix[:, sample]
        )
        return np.column_stack([pairs[:, 0], user_count + sample[pairs[:, 1]]])


def _user_entries(graph: Graph) -> tuple[Tensor, Tensor]:
    """Each edge's user and item. Users are the first nodes, so their rows are the first half of the entries."""
    half = len(graph.edges) // 2
    return graph.sources[:half], graph.neighbours[:half]
