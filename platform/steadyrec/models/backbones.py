"""The backbones that only propagate."""

from dataclasses import replace

import torch
from torch import Tensor

from steadyrec.models.components import Backbone, BackboneSettings, Context
from steadyrec.ops.graph import Graph


class LightGCNSettings(BackboneSettings):
    def build(self, context: Context) -> Backbone:
        return Backbone(context, self.layers)


class LRGCCFSettings(BackboneSettings):
    suggests = {"layers": 2}

    def build(self, context: Context) -> Backbone:
        return LRGCCF(context, self.layers)


class LRGCCF(Backbone):
    """Propagates with self-loops, and concatenates the layers."""

    def __init__(self, context: Context, layers: int) -> None:
        super().__init__(context, layers)
        self.width *= layers + 1
        self._looped: dict[Graph, tuple[Graph, Tensor]] = {}

    def encode(self, table: Tensor, graph: Graph) -> Tensor:
        if graph not in self._looped:
            scales = (graph.degrees + 1.0).rsqrt()
            weights = scales[graph.sources] * scales[graph.neighbours]
            self._looped[graph] = replace(graph, weights=weights), scales.square()[:, None]
        graph, own_weights = self._looped[graph]
        layers = [table]
        for _ in range(self.layers):
            layers.append(torch.addcmul(graph.multiply(layers[-1]), own_weights, layers[-1]))
        return torch.cat(layers, dim=1)
