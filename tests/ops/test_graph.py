import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import plain
from small_data import random_matrix
from steadyrec.ops.graph import Graph


def bipartite(matrix):
    users, items = matrix.nonzero()
    return Graph.of(users, items + len(matrix), sum(matrix.shape)), users, items


def table_for(graph, width=5):
    return torch.randn(graph.nodes, width, generator=torch.Generator().manual_seed(0), requires_grad=True)


@pytest.mark.parametrize("layers", [0, 1, 3])
def test_propagation_is_pygs_lightgcn(layers):
    from torch_geometric.nn import LightGCN
    from torch_geometric.utils import to_undirected

    matrix = random_matrix()
    matrix[3] = matrix[:, 7] = 0  # isolated nodes
    graph, users, items = bipartite(matrix)
    peer = LightGCN(graph.nodes, 6, layers, alpha=1.0)
    edges = to_undirected(torch.tensor(np.stack([users, items + len(matrix)])))
    table = peer.embedding.weight
    plain.assert_same_with_gradients(graph.propagate(table, layers), peer.get_embedding(edges), [table])


@given(seed=st.integers(0, 1000), kept_share=st.floats(0, 1))
def test_a_subgraph_is_the_graph_of_its_edges(seed, kept_share):
    matrix = random_matrix(8, 6, seed=seed)
    graph, users, items = bipartite(matrix)
    kept = np.random.default_rng(seed).random(len(users)) < kept_share
    table = table_for(graph)
    expected = plain.adjacency(users[kept], items[kept], matrix.shape) @ table
    torch.testing.assert_close(graph.subgraph(torch.tensor(kept)).multiply(table), expected)


def test_scaled_propagation_has_the_dense_first_and_second_derivatives():
    matrix = random_matrix(9, 7)
    graph, users, items = bipartite(matrix)
    table = table_for(graph)
    scales = torch.rand(len(users), generator=torch.Generator().manual_seed(1), requires_grad=True)
    upper = torch.zeros(graph.nodes, graph.nodes).index_put((torch.tensor(users), torch.tensor(items + 9)), scales)
    dense = plain.adjacency(users, items, matrix.shape).to_dense() * (upper + upper.T)
    fast, literal = graph.scaled(scales).propagate(table, 2), plain.lightgcn(dense, table, 2)
    plain.assert_same_with_gradients(fast, literal, [table, scales])

    def gradient_size(vectors):
        gradients = torch.autograd.grad(vectors.sin().mean(), [table, scales], create_graph=True)
        return 1000 * sum(gradient.square().sum() for gradient in gradients)

    plain.assert_same_with_gradients(gradient_size(fast), gradient_size(literal), [table, scales])
