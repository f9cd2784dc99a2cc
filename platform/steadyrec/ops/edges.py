"""A perceptron on the two ends of every edge."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from steadyrec.ops import kernels
from steadyrec.ops.graph import Graph, sampled_dots, sum_rows


def edge_perceptron(graph: Graph, ends: Tensor, hidden: Tensor, weighted: Tensor) -> Tensor:
    """output . relu(hidden[a] + hidden[b]), for the edges (a, b) that `ends` lists in the graph's order.

    `weighted` is hidden x output, and carries the whole gradient: once the active units are known the perceptron is
    linear, so no derivative, of any order, needs a vector for each edge.
    """
    units = (_RecomputedUnits if kernels.suit(hidden, 32) else _StoredUnits)(graph, ends, hidden.detach())
    return _Linear.apply(weighted, units.to_edges, units.to_nodes)


class _StoredUnits:
    def __init__(self, graph: Graph, ends: Tensor, hidden: Tensor) -> None:
        self.graph, self.active = graph, embedding_bag(ends, hidden, mode="sum").gt_(0)

    def to_edges(self, vectors: Tensor) -> Tensor:
        """For each edge (a, b), active[edge] . (vectors[a] + vectors[b])."""
        halves = sampled_dots(vectors, self.active, self.graph.edges, self.graph)
        return vectors.new_zeros(len(self.active)).index_add_(0, self.graph.edges, halves)

    def to_nodes(self, values: Tensor) -> Tensor:
        return sum_rows(self.active, self.graph.edges, self.graph.offsets, values.index_select(0, self.graph.edges))


class _RecomputedUnits:
    def __init__(self, graph: Graph, ends: Tensor, hidden: Tensor) -> None:
        from steadyrec.ops.kernels import edges

        self.kernels, self.graph, self.ends, self.hidden = edges, graph, ends, hidden

    def to_edges(self, vectors: Tensor) -> Tensor:
        self.kernels.to_edges(self.ends, self.hidden, vectors, out := vectors.new_empty(len(self.ends)))
        return out

    def to_nodes(self, values: Tensor) -> Tensor:
        graph, out = self.graph, values.new_empty(self.hidden.shape)
        self.kernels.to_nodes(graph.offsets, graph.neighbours, graph.edges, self.hidden, values, out)
        return out


class _Linear(torch.autograd.Function):
    """A linear map, whose derivative is its transpose."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, function: Any, transpose: Any) -> Tensor:
        ctx.arguments = transpose, function
        return function(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Linear.apply(gradient, *ctx.arguments), None, None


class Joined(torch.autograd.Function):
    """`torch.cat`, whose second derivative would fill a whole table with zeros for each piece."""

    @staticmethod
    def forward(ctx: Any, *pieces: Tensor) -> Tensor:
        ctx.sizes = [len(piece) for piece in pieces]
        return torch.cat(pieces)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        return gradient.split(ctx.sizes)
