"""Propagation over an undirected graph."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag

from steadyrec.ops import kernels

_CACHED_NUMBERS = 1 << 22  # about what a last cache keeps of one table


def sum_rows(table: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """A CSR matrix times `table`, without gradients. This kernel is faster than torch's sparse product."""
    return embedding_bag(
        rows, table.detach(), offsets, mode="sum", per_sample_weights=weights.detach(), include_last_offset=True
    )


@dataclass(frozen=True, eq=False)
class Graph:
    """A symmetric adjacency matrix in CSR form. Each edge is two entries, one in each direction."""

    offsets: Tensor  # int32, for each node and one more
    neighbours: Tensor  # int32, for each entry
    edges: Tensor  # int32, for each entry: the number of its edge
    weights: Tensor  # for each entry

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray, nodes: int, device: torch.device | str = "cpu") -> "Graph":
        """The graph with an edge between each `left` and `right` node, weighted by 1 / sqrt(degree x degree)."""
        sources, targets = np.concatenate([left, right]), np.concatenate([right, left])
        order = np.argsort(sources, kind="stable")
        offsets = np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=nodes))])
        arrays = offsets, targets[order], order % max(len(left), 1)
        return _normalised(*(torch.as_tensor(array, dtype=torch.int32, device=device) for array in arrays))

    @cached_property
    def nodes(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def degrees(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def sources(self) -> Tensor:
        """For each entry, the node whose row it is in."""
        return torch.repeat_interleave(self.degrees, output_size=len(self.neighbours))

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and the neighbours, for the kernels."""
        return self.offsets.numpy(), self.neighbours.numpy()

    @cached_property
    def lopsided_cut(self) -> int:
        """The first node of the second side, if the graph has two and one is at least twice the other; or else 0."""
        (offsets, neighbours), half = self.arrays, len(self.neighbours) // 2
        cut = int(offsets.searchsorted(half))
        crossed = half and offsets[cut] == half and neighbours[:half].min() >= cut
        return cut if crossed and 3 * min(cut, self.nodes - cut) <= self.nodes else 0

    def subgraph(self, kept_edges: Tensor) -> "Graph":
        """The edges that a mask keeps, weighted by their own degrees. They keep their numbers."""
        entries = kept_edges.index_select(0, self.edges).nonzero().squeeze(1)
        offsets = torch.searchsorted(entries, self.offsets.long(), out_int32=True)
        return _normalised(offsets, self.neighbours.index_select(0, entries), self.edges.index_select(0, entries))

    def scaled(self, edge_scales: Tensor) -> "Graph":
        """The same graph with each edge's weight multiplied. Gradients reach the scales."""
        return replace(self, weights=self.weights * edge_scales.index_select(0, self.edges))

    def multiply(self, vectors: Tensor) -> Tensor:
        """A x, differentiable any number of times in the vectors and in the scales."""
        return _Product.apply(self.weights, vectors, self)

    def entry_dots(self, left: Tensor, right: Tensor) -> Tensor:
        """For each entry (a, b), left[a] . right[b]."""
        return _EntryDots.apply(left, right, self)

    def propagate(self, vectors: Tensor, layers: int) -> Tensor:
        """x + A x + ... + A^layers x: LightGCN's sum of layers."""
        if not self.weights.requires_grad:
            return _LayerSum.apply(vectors, self, layers)
        total = vectors
        for _ in range(layers):
            total = vectors + self.multiply(total)
        return total

    def multiply_at(self, vectors: Tensor, nodes: Tensor) -> Tensor:
        """Those nodes' rows of A x, differentiable once."""
        if self._can_skip_rows(vectors):
            return _LastLayerAt.apply(vectors, self, nodes, None)
        return self.multiply(vectors).index_select(0, nodes)

    def propagate_at(self, vectors: Tensor, layers: int, nodes: Tensor) -> Tensor:
        """Those nodes' rows of the sum of layers, differentiable once."""
        if layers and self._can_skip_rows(vectors):
            return _LastLayerAt.apply(vectors, self, nodes, layers - 1)
        return self.propagate(vectors, layers).index_select(0, nodes)

    def _can_skip_rows(self, vectors: Tensor) -> bool:
        return kernels.suit(vectors) and not self.weights.requires_grad


def _layers(graph: Graph, weights: Tensor, table: Tensor, count: int, add: bool) -> Tensor:
    """Multiplies by A, `count` times over and without gradients, and with `add` adds the table after each."""
    if (table.shape[0], *weights.shape) != (graph.nodes, *graph.neighbours.shape):
        raise ValueError(f"{len(table)} vectors and {len(weights)} weights do not fit a graph of {graph.nodes} nodes.")
    total = table = table.contiguous()
    if count and kernels.suit(table):
        from steadyrec.ops.kernels.sparse import layers

        even = torch.empty_like(table)
        odd = torch.empty_like(table) if count > 1 else even
        # Each thread on the smaller side would stream all of the larger.
        cut = graph.lopsided_cut if table.numel() > _CACHED_NUMBERS and torch.get_num_threads() <= 4 else 0
        layers(*graph.arrays, weights, cut, table, table if add else table[:0], even, odd, turns=count)
        return even if count % 2 else odd
    for _ in range(count):
        total = sum_rows(total, graph.neighbours, graph.offsets, weights.contiguous())
        total = total.add_(table) if add else total
    return total


def sampled_dots(vectors: Tensor, table: Tensor, rows: Tensor, graph: Graph) -> Tensor:
    """For each entry, its node's vector . table[rows[entry]], without gradients."""
    with warnings.catch_warnings(action="ignore"):  # torch says that its sparse tensors are in beta.
        shape, values = (graph.nodes, len(table)), vectors.new_zeros(len(rows))
        pattern = torch.sparse_csr_tensor(graph.offsets, rows, values, shape, check_invariants=False)
    return torch.sparse.sampled_addmm(pattern, vectors.detach(), table.detach().T, beta=0).values().clone()


def _normalised(offsets: Tensor, neighbours: Tensor, edges: Tensor) -> Graph:
    degrees = offsets.diff()
    scales = degrees.float().rsqrt()
    weights = scales.repeat_interleave(degrees, output_size=len(neighbours)) * scales.index_select(0, neighbours)
    return Graph(offsets, neighbours, edges, weights)


class _LayerSum(torch.autograd.Function):
    """A polynomial of a symmetric matrix is symmetric, so the backward pass is the forward pass, and saves nothing."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, graph: Graph, layers: int) -> Tensor:
        ctx.arguments = graph, layers
        return _layers(graph, graph.weights, vectors, layers, add=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _LayerSum.apply(gradient, *ctx.arguments), None, None


class _LastLayerAt(torch.autograd.Function):
    """A few rows of A x or, given a number of `earlier` layers, of x + A (their sum)."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, graph: Graph, nodes: Tensor, earlier: int | None) -> Tensor:
        from steadyrec.ops.kernels.sparse import product_rows

        ctx.arguments = graph, nodes, earlier
        own = vectors.index_select(0, nodes)  # which also checks the nodes
        source, out = _layers(graph, graph.weights, vectors, earlier or 0, add=True), torch.empty_like(own)
        product_rows(*graph.arrays, graph.weights, source, nodes, out)
        return out if earlier is None else out.add_(own)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        from steadyrec.ops.kernels.sparse import spread_rows

        graph, nodes, earlier = ctx.arguments
        spread = gradient.new_empty(graph.nodes, gradient.shape[1])
        spread_rows(*graph.arrays, graph.weights, gradient, nodes, spread)
        if earlier is not None:
            spread = _layers(graph, graph.weights, spread, earlier, add=True).index_add_(0, nodes, gradient)
        return spread, None, None, None


class _Product(torch.autograd.Function):
    """A x, for weights that are the same in both directions. Its derivatives are itself and `_EntryDots`."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, vectors: Tensor, graph: Graph) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(weights, vectors)
        return _layers(graph, weights, vectors, 1, add=False)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        weights, vectors = ctx.saved_tensors
        return (
            _EntryDots.apply(gradient, vectors, ctx.graph) if ctx.needs_input_grad[0] else None,
            _Product.apply(weights, gradient, ctx.graph) if ctx.needs_input_grad[1] else None,
            None,
        )


class _EntryDots(torch.autograd.Function):
    """For each entry (a, b), left[a] . right[b], without gathering a vector for each entry.

    Its derivative holds when both entries of an edge get the same gradient, as they do after `Graph.scaled`.
    """

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, graph: Graph) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(left, right)
        if not left.shape == right.shape == (graph.nodes, left.shape[1]):
            raise ValueError(f"Tables of {left.shape} and {right.shape} do not fit a graph of {graph.nodes} nodes.")
        if not kernels.suit(left):
            return sampled_dots(left, right, graph.neighbours, graph)
        from steadyrec.ops.kernels.sparse import entry_dots

        entry_dots(*graph.arrays, left, right, out := left.new_empty(len(graph.neighbours)))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        left, right = ctx.saved_tensors
        return _Product.apply(gradient, right, ctx.graph), _Product.apply(gradient, left, ctx.graph), None
