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
        self.contrast, self.sizes = settings, list(context.train.matrix.shape)

    @abstractmethod
    def views(self, table: Tensor, nodes: Tensor, others: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Every node's vector for the ranking loss, one view of `nodes`, and another of `others` or of every node."""

    def term(self, first: Tensor, second: Tensor, sizes: list[int], pool: Tensor | None = None) -> Tensor:
        """`sizes` counts the users and the items in both views. A pool holds every node."""
        return info_nce(first, second, self.contrast.temperature, pool, sizes, None if pool is None else self.sizes)

    def forward(self, table: Tensor, batch: Batch) -> tuple[Tensor, Loss]:
        nodes, sizes = batch.distinct_nodes(self.contrast.contrast_size)
        if self.contrast.contrast_with == "all":
            vectors, first, pool = self.views(table, nodes, None)
            term = self.term(first, pool.index_select(0, nodes), sizes, pool)
        else:
            vectors, first, second = self.views(table, nodes, nodes)
            term = self.term(first, second, sizes)
        return vectors, self.contrast.contrast_weight * term


class SGL(Contrastive):
    """Each view drops edges at random, anew each epoch."""

    def __init__(self, context: Context, settings: SGLSettings) -> None:
        super().__init__(context, settings)
        self.edge_dropout = settings.edge_dropout

    def start_epoch(self, epoch: int) -> None:
        kept = torch.rand(2, len(self.graph.edges) // 2, device=self.table.device) >= self.edge_dropout
        self.thinned = [self.graph.subgraph(mask) for mask in kept]

    def views(self, table: Tensor, nodes: Tensor, others: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        first, second = self.thinned
        pool = self.encode(table, second) if others is None else self.encode_at(table, second, others)
        return self.encode(table, self.graph), self.encode_at(table, first, nodes), pool


class SimGCL(Contrastive):
    """Each view adds signed noise after every layer."""

    def __init__(self, context: Context, settings: SimGCLSettings) -> None:
        super().__init__(context, settings)
        self.noise = NoisePool(context.nodes, context.dimensions, settings.layer_noise, context.device)

    def noisy_layers(self, product: Tensor, count: int) -> list[Tensor]:
        """Layers 1 to `count`, given A E0."""
        layers: list[Tensor] = []
        for _ in range(count):
            product = self.graph.multiply(layers[-1]) if layers else product
            layers.append(self.noise.added_to(product))
        return layers

    @torch.no_grad()
    def noisy_view(self, table: Tensor, product: Tensor, nodes: Tensor | None) -> Tensor:
        """The sum of noisy layers. Nothing reads the last layer's other rows."""
        if not self.layers:
            return _rows(table, nodes).clone()
        layers = [table, *self.noisy_layers(product, self.layers - 1)]
        last = self.graph.multiply(layers[-1]) if nodes is None else self.graph.multiply_at(layers[-1], nodes)
        view = self.noise.added_to(last, nodes)
        for layer in layers:
            view += _rows(layer, nodes)
        return view

    def views(self, table: Tensor, nodes: Tensor, others: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        vectors = self.encode(table, self.graph)
        product = self.graph.multiply(table.detach()) if self.layers > 1 else table  # A lone layer is the last.
        # Propagation is linear and the noise a constant, so both views have the clean pass's gradient, and share it.
        own = vectors.index_select(0, nodes)
        clean = own, own if others is nodes else _rows(vectors, others)
        first, second = (
            self.noisy_view(table, product, wanted).sub_(carrier.detach()) + carrier
            for wanted, carrier in zip((nodes, others), clean, strict=True)
        )
        return vectors, first, second


class XSimGCL(SimGCL):
    """One noisy pass feeds the ranking loss too, and its output is contrasted with its first layer.

    The output leaves layer 0 out.
    """

    def encode(self, table: Tensor, graph: Graph) -> Tensor:
        return graph.propagate(graph.multiply(table), self.layers - 1)

    def views(self, table: Tensor, nodes: Tensor, others: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        layers = self.noisy_layers(self.graph.multiply(table), self.layers)
        vectors = sum(layers[1:], layers[0])
        return vectors, vectors.index_select(0, nodes), _rows(layers[0], others)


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

    def views(self, table: Tensor, nodes: Tensor, others: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        earlier = self.graph.propagate(table, self.layers - 1) if self.layers else torch.zeros_like(table)
        vectors = table + self.graph.multiply(earlier)
        low_rank = table.index_select(0, nodes) + self.spread[nodes] @ (self.collect @ earlier)
        return vectors, low_rank, _rows(vectors, others)

    def term(self, first: Tensor, second: Tensor, sizes: list[int], pool: Tensor | None = None) -> Tensor:
        anchors = first / self.contrast.temperature
        positives = row_dots(anchors, second).clamp(-self._LARGEST_POSITIVE_LOGIT, self._LARGEST_POSITIVE_LOGIT)
        candidates, runs = (second, sizes) if pool is None else (pool, self.sizes)
        return mean_log_partition(anchors, candidates, less=positives, groups=sizes, candidate_groups=runs)


def _rows(table: Tensor, nodes: Tensor | None) -> Tensor:
    return table if nodes is None else table.index_select(0, nodes)
