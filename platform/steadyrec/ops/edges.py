"""A perceptron on the two ends of every edge."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from steadyrec.ops.graph import Graph, sampled_dots, sum_rows


def edge_perceptron(graph: Graph, ends: Tensor, hidden: Tensor, output: Tensor) -> Tensor:
    """output . relu(hidden[a] + hidden[b]), for the edges (a, b) that `ends` lists in the graph's order.

    Once the active units are known it is linear, so no derivative, of any order, needs a vector for each edge.
    """
    active = embedding_bag(ends, hidden.detach(), mode="sum").gt_(0)
    return _ToEdges.apply(hidden * output, graph, active)


class _ToEdges(torch.autograd.Function):
    """For each edge (a, b), active[edge] . (vectors[a] + vectors[b])."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, graph: Graph, active: Tensor) -> Tensor:
        ctx.arguments = graph, active
        halves = sampled_dots(vectors, active, graph.edges, graph)
        return vectors.new_zeros(len(active)).index_add_(0, graph.edges, halves)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _ToNodes.apply(gradient, *ctx.arguments), None, None


class _ToNodes(torch.autograd.Function):
    """The transpose of `_ToEdges`."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, graph: Graph, active: Tensor) -> Tensor:
        ctx.arguments = graph, active
        return sum_rows(active, graph.edges, graph.offsets, values.index_select(0, graph.edges))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _ToEdges.apply(gradient, *ctx.arguments), None, None
