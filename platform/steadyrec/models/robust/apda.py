"""APDA: a neighbour counts for less the more it already resembles the node, as popular ones tend to."""

from dataclasses import replace

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import dropout, normalize, softplus

from steadyrec.models.components import Backbone, BackboneSettings, Context
from steadyrec.ops.graph import Graph
from steadyrec.ops.noise import NoisePool

_DISTANCE_UNIT = 1.1


class APDASettings(BackboneSettings):
    suggests = {"layers": 2}

    residual: NonNegativeFloat = Field(0.4, description="How much of a node's own vector each layer keeps.")
    similarity_weight: float = Field(0.1, ge=0, le=1, description="Scales the cosine in an edge's weight.")
    steep_weights: bool = Field(False, description="Turn a weight z into exp(z) softplus(z) / 2.")
    layer_noise: NonNegativeFloat = 0.1
    message_dropout: float = Field(0.1, ge=0, lt=1)

    def build(self, context: Context) -> Backbone:
        return APDA(context, self)


class APDA(Backbone):
    def __init__(self, context: Context, settings: APDASettings) -> None:
        super().__init__(context, settings.layers)
        self.settings = settings
        self.noise = NoisePool(context.nodes, context.dimensions, settings.layer_noise, context.device)

    def encode(self, table: Tensor, graph: Graph) -> Tensor:
        residual, start = self.settings.residual, normalize(table)
        total = layer = table
        for _ in range(self.layers):
            units = normalize(torch.add(layer, start, alpha=residual))
            layer = torch.add(self._aggregate(units, graph), units - start, alpha=residual)
            total = total + layer
        return total

    def _aggregate(self, units: Tensor, graph: Graph) -> Tensor:
        """The sum of neighbours, each weighted by how unlike the node it is. The weights get no gradient."""
        settings = self.settings
        messages = self.noise.added_to(units) if self.training else units
        with torch.no_grad():
            cosines = graph.entry_dots(messages, messages)
            weights = (2 - 2 * settings.similarity_weight * cosines).clamp_min(0) / _DISTANCE_UNIT
            if settings.steep_weights:
                weights = weights.exp() * softplus(weights) / 2
        weighted = replace(graph, weights=graph.weights * weights)
        return weighted.multiply(dropout(messages, settings.message_dropout, self.training))
