"""LightGCN backbones that also contrast two views of each node."""

from abc import abstractmethod
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from steadyrec.models.components import Backbone, BackboneSettings, Context, ContrastSettings, Loss
from steadyrec.models.spectrum import spectrum
from steadyrec.ops.contrast import info_nce, mean_log_partition, row_dots
from steadyrec.ops.graph import Graph
from steadyrec.ops.noise import NoisePool
from steadyrec.ops.sampling import Batch


class ContrastiveSettings(BackboneSettings, ContrastSettings):
    contrast_weight: NonNegativeFloat = 0.1
    contrast_with: Literal["batch", "all"] = Field("batch", description="The nodes that each must be told from.")


class SGLSettings(ContrastiveSettings):
    suggests = {"learning_rate": 0.002, "weight_decay": 2e-5}

    edge_dropout: float = Field(0.5, ge=0, lt=1)

    def build(self, context: Context) -> Backbone:
        return SGL(context, self)


class SimGCLSettings(ContrastiveSettings):
    suggests = {"learning_rate": 0.002, "weight_decay": 1e-5}

    layer_noise: NonNegativeFloat = 0.2

    def build(self, context: Context) -> Backbone:
        return SimGCL(context, self)


class XSimGCLSettings(SimGCLSettings):
    layers: int = Field(3, ge=1, le=16)

    def build(self, context: Context) -> Backbone:
        return XSimGCL(context, self)


class LightGCLSettings(ContrastiveSettings):
    suggests = {"layers": 2}

    view_rank: PositiveInt = 5

    def build(self, context: Context) -> Backbone:
        return LightGCL(context, self)


class Contrastive(Backbone):
    """Adds a contrastive term over the batch's distinct users, and one over its distinct positives."""

    def __init__(self, context: Context, settings: ContrastiveSettings) -> None:
        super().__init__(context, settings.layers)
        self.contrast, self.user_count = settings, context.user_count

    @abstractmethod
    def views(self, table: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every node's vector for the ranking loss, and two views of `nodes`."""

    def term(self, first: Tensor, second: Tensor, candidates: Tensor | None = None) -> Tensor:
        return info_nce(first, second, self.contrast.temperature, candidates)

    def forward(self, table: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        sides = batch.distinct(self.contrast.contrast_size)
        if self.contrast.contrast_with == "all":
            vectors, first, second = self.views(table, torch.arange(len(table), device=table.device))
            pools = zip(sides, second.tensor_split([self.user_count]), strict=True)
            terms = [self.term(first[nodes], second[nodes], pool) for nodes, pool in pools]
        else:
            vectors, first, second = self.views(table, torch.cat(sides))
            sizes = [len(side) for side in sides]
            terms = list(map(self.term, first.split(sizes), second.split(sizes)))
        return vectors, self.contrast.contrast_weight * sum(terms)


class SGL(Contrastive):
    """Each view drops edges at random, anew each epoch."""

    def __init__(self, context: Context, settings: SGLSettings) -> None:
        super().__init__(context, settings)
        self.edge_dropout = settings.edge_dropout

    def start_epoch(self, epoch: int) -> None:
        kept = torch.rand(2, len(self.graph.edges) // 2, device=self.table.device) >= self.edge_dropout
        self.thinned = [self.graph.subgraph(mask) for mask in kept]

    def views(self, table: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second = (self.encode(table, graph).index_select(0, nodes) for graph in self.thinned)
        return self.encode(table, self.graph), first, second


class SimGCL(Contrastive):
    """Each view adds signed noise after every layer."""

    def __init__(self, context: Context, settings: SimGCLSettings) -> None:
        super().__init__(context, settings)
        self.noise = NoisePool(context.nodes, context.dimensions, settings.layer_noise, context.device)

    def noisy_layers(self, table: Tensor) -> list[Tensor]:
        layers = [table]
        for _ in range(self.layers):
            layer = self.graph.multiply(layers[-1])
            layers.append(layer + self.noise.signed_like(layer))
        return layers

    def views(self, table: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vectors = self.encode(table, self.graph)
        # Propagation is linear and the noise a constant, so both views have the clean pass's gradient, and share it.
        clean = vectors.index_select(0, nodes)
        carrier = clean - clean.detach()
        first, second = (
            carrier + sum(layer.index_select(0, nodes) for layer in self.noisy_layers(table.detach())) for _ in range(2)
        )
        return vectors, first, second


class XSimGCL(SimGCL):
    """One noisy pass feeds the ranking loss too, and its output is contrasted with its first layer.

    The output leaves layer 0 out.
    """

    def encode(self, table: Tensor, graph: Graph) -> Tensor:
        return graph.propagate(graph.multiply(table), self.layers - 1)

    def views(self, table: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        layers = self.noisy_layers(table)
        vectors = sum(layers[2:], layers[1])
        return vectors, vectors.index_select(0, nodes), layers[1].index_select(0, nodes)


class LightGCL(Contrastive):
    """The second view propagates each layer over a low-rank SVD of the graph."""

    _LARGEST_POSITIVE_LOGIT = 5.0

    def __init__(self, context: Context, settings: LightGCLSettings) -> None:
        super().__init__(context, settings)
        svd = spectrum(context.train, settings.view_rank)
        users, items, values = (
            torch.tensor(array, device=context.device) for array in (svd.users, svd.items, svd.values)
        )
        # [[0, U S V'], [V S U', 0]] as the product of two thin matrices
        self.spread = torch.block_diag(users * values, items * values)
        self.collect = torch.block_diag(users, items).T.roll(len(values), 0)

    def views(self, table: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        earlier = self.graph.propagate(table, self.layers - 1) if self.layers else torch.zeros_like(table)
        vectors = table + self.graph.multiply(earlier)
        low_rank = table.index_select(0, nodes) + self.spread[nodes] @ (self.collect @ earlier)
        return vectors, low_rank, vectors.index_select(0, nodes)

    def term(self, first: Tensor, second: Tensor, candidates: Tensor | None = None) -> Tensor:
        anchors = first / self.contrast.temperature
        positives = row_dots(anchors, second).clamp(-self._LARGEST_POSITIVE_LOGIT, self._LARGEST_POSITIVE_LOGIT)
        return mean_log_partition(anchors, second if candidates is None else candidates) - positives.mean()
