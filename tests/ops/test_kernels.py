"""The CPU kernels against the plain formulas, at several widths and numbers of threads."""

import os
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch.nn.functional import normalize

import plain
from small_data import random_matrix
from steadyrec.ops.contrast import info_nce, mean_log_partition
from steadyrec.ops.edges import edge_perceptron
from steadyrec.ops.graph import Graph
from steadyrec.ops.kernels import launch
from steadyrec.ops.sampling import TripleSampler
from steadyrec.ops.triples import score_gaps
from steadyrec.ops.units import of_length

# A width of 8 takes torch's own calls, as CUDA does.
cases = given(seed=st.integers(0, 1000), width=st.sampled_from([8, 16, 32, 48, 64]), threads=st.integers(1, 7))


@contextmanager
def shared_between(threads):
    """The work is cut up for that many threads, however many cores there are."""
    with patch.object(launch._POOL, "size", threads), patch.object(launch, "thread_count", lambda: threads):
        yield


def random_tables(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]


def random_graph(seed, users=9, items=14):
    """Some nodes are isolated, the first and the last among them."""
    matrix = random_matrix(users, items, seed=seed)
    matrix[0] = matrix[:, -1] = 0
    left, right = matrix.nonzero()
    dense = plain.adjacency(left, right, matrix.shape).to_dense()
    return Graph.of(left, right + users, users + items), dense, torch.tensor(np.column_stack([left, right + users]))


def check_twice(fast, literal, parameters):
    plain.assert_same_with_gradients(fast, literal, parameters)

    def gradient_size(values):
        gradients = torch.autograd.grad(values.div(9).sin().mean(), parameters, create_graph=True)
        return 100 * sum(gradient.square().sum() for gradient in gradients)

    plain.assert_same_with_gradients(gradient_size(fast), gradient_size(literal), parameters)


@cases
def test_layers_and_a_few_of_their_rows(seed, width, threads):
    graph, dense, _ = random_graph(seed)
    (table,), layers, nodes = random_tables(seed, (graph.nodes, width)), seed % 5, torch.tensor([22, 3, 0, 12, 3])
    with shared_between(threads):
        summed = plain.lightgcn(dense, table, layers)
        plain.assert_same_with_gradients(graph.propagate(table, layers), summed, [table])
        plain.assert_same_with_gradients(graph.propagate_at(table, layers, nodes), summed[nodes], [table])
        plain.assert_same_with_gradients(graph.multiply_at(table, nodes), (dense @ table)[nodes], [table])


def test_a_table_too_large_for_the_cache_gives_the_same_layers():
    left, right = random_matrix(3000, 3000, 0.002).nonzero()
    graph, (table,) = Graph.of(left, right + 3000, 6000), random_tables(0, (6000, 48))
    literal = plain.lightgcn(plain.adjacency(left, right, (3000, 3000)), table, 3)
    plain.assert_same_with_gradients(graph.propagate(table, 3), literal, [table])


@cases
def test_pushing_the_larger_side_onto_the_smaller_gives_the_same_layers(seed, width, threads):
    graph, dense, _ = random_graph(seed, *[(7, 30), (30, 7)][seed % 2])
    (table,) = random_tables(seed, (graph.nodes, width))
    assert graph.lopsided_cut
    with shared_between(threads), patch("steadyrec.ops.graph._CACHED_NUMBERS", 0):
        plain.assert_same_with_gradients(graph.propagate(table, 3), plain.lightgcn(dense, table, 3), [table])
        plain.assert_same_with_gradients(graph.multiply(table), dense @ table, [table])


def test_a_graph_with_an_edge_inside_a_side_is_not_cut():
    assert Graph.of(np.array([0, 0, 1, 1]), np.array([5, 6, 7, 8]), 9).lopsided_cut == 2
    assert Graph.of(np.array([0, 0, 1, 5]), np.array([1, 6, 7, 8]), 9).lopsided_cut == 0


@pytest.mark.parametrize("threads", [1, 4])
def test_a_graph_without_edges_leaves_the_vectors(threads):
    graph, (table,) = Graph.of(np.empty(0, int), np.empty(0, int), 3), random_tables(0, (3, 16))
    with shared_between(threads):
        plain.assert_same_with_gradients(graph.propagate(table, 2), table * 1, [table])
        plain.assert_same_with_gradients(graph.propagate_at(table, 2, torch.tensor([1])), table[1:2], [table])


@cases
def test_scaled_edges_to_the_second_derivative(seed, width, threads):
    graph, dense, ends = random_graph(seed)
    table, scales = random_tables(seed, (graph.nodes, width), (len(ends),))
    upper = torch.zeros_like(dense).index_put(tuple(ends.T), scales)
    with shared_between(threads):
        literal = plain.lightgcn(dense * (upper + upper.T), table, 2)
        check_twice(graph.scaled(scales).propagate(table, 2), literal, [table, scales])


@cases
def test_the_edge_perceptron_to_the_second_derivative(seed, width, threads):
    graph, _, ends = random_graph(seed)
    hidden, output = random_tables(seed, (graph.nodes, width), (1, width))
    with shared_between(threads):
        literal = hidden[ends].sum(1).relu() @ output[0]
        check_twice(edge_perceptron(graph, ends.int(), hidden, hidden * output), literal, [hidden, output])


@cases
def test_score_gaps_to_the_second_derivative(seed, width, threads):
    (table,), generator = random_tables(seed, (12, width)), np.random.default_rng(seed)
    triples = torch.tensor(np.vstack([generator.integers(0, 5, (1, 20)), generator.integers(5, 12, (2, 20))]))
    users, positives, negatives = table[triples]
    with shared_between(threads):
        check_twice(score_gaps(table, triples), (users * (negatives - positives)).sum(1), [table])


@cases
def test_rows_of_a_length(seed, width, threads):
    (table,) = random_tables(seed, (5, width))
    with shared_between(threads):
        check_twice(of_length(table, 2.5), 2.5 * normalize(table), [table])
        assert not of_length(torch.zeros(2, width)).any()


@given(
    width=st.sampled_from([8, 16, 48]),
    threads=st.integers(1, 7),
    runs=st.lists(st.tuples(st.integers(1, 220), st.integers(1, 220)), min_size=1, max_size=3),
    skip_own=st.booleans(),
)
def test_the_softmax_over_runs(width, threads, runs, skip_own):
    sizes, faced = map(list, zip(*runs, strict=True))
    inputs = random_tables(0, (sum(sizes), width), (sum(faced), width), (sum(sizes),), (sum(sizes),))
    literal = 0
    for anchors, candidates, extra, less in zip(*map(torch.split, inputs, [sizes, faced, sizes, sizes]), strict=True):
        own = torch.eye(len(anchors), len(candidates), dtype=torch.bool) & skip_own
        logits = torch.column_stack([(anchors @ candidates.T).masked_fill(own, -torch.inf), extra])
        literal = literal + (logits.logsumexp(1) - less).mean()
    with shared_between(threads):
        fast = mean_log_partition(*inputs[:3], skip_own, less=inputs[3], groups=sizes, candidate_groups=faced)
    plain.assert_same_with_gradients(fast, literal, inputs)


def test_the_softmax_holds_at_a_tiny_temperature_and_shows_a_nan():
    anchors, positives = random_tables(0, (60, 32), (60, 32))
    literal = plain.info_nce(anchors, positives, positives, 0.003)
    plain.assert_same_with_gradients(info_nce(anchors, positives, 0.003) / 100, literal / 100, [anchors, positives])
    positives.data[7, 3] = torch.nan
    assert mean_log_partition(anchors, positives).isnan()


@given(seed=st.integers(0, 1000), density=st.floats(0.05, 0.95), threads=st.integers(1, 7))
def test_a_negative_is_the_lacking_item_of_the_rank_drawn(seed, density, threads):
    matrix = random_matrix(12, 40, density, seed=seed)
    sampler = TripleSampler(csr_array(matrix), np.random.default_rng(seed), torch.device("cpu"))
    with shared_between(threads):
        batch = next(sampler.epoch(matrix.size))
    users, _, negatives = batch.triples[:, batch.edges.argsort()]
    lacking, draws = (
        [np.flatnonzero(matrix[user] == 0) for user in users],
        np.random.default_rng(seed).random(len(users)),
    )
    assert list(negatives - 12) == [items[int(draw * len(items))] for items, draw in zip(lacking, draws, strict=True)]


def test_shapes_that_do_not_fit_are_refused_and_not_read():
    graph, _, _ = random_graph(0)
    short, right = torch.ones(graph.nodes - 1, 16), torch.ones(graph.nodes, 16)
    for call in (
        lambda: graph.multiply(short),
        lambda: graph.entry_dots(right, short),
        lambda: graph.multiply_at(short, torch.tensor([0])),
        lambda: graph.multiply_at(right, torch.tensor([graph.nodes])),
        lambda: score_gaps(short, torch.full((3, 1), len(short))),
        lambda: score_gaps(short, torch.full((3, 1), -1)),
        lambda: graph.entry_dots(right, right.double()),
        lambda: mean_log_partition(right, right[:0]),
        lambda: mean_log_partition(right, torch.ones(4, 32)),
        lambda: mean_log_partition(right, right, groups=[5, 500]),
    ):
        with pytest.raises((ValueError, IndexError, TypeError)):
            call()


_FIRST_STEP = """
import numba.core.event, torch
from steadyrec.ops.units import of_length
torch.set_num_threads(2)
with numba.core.event.install_recorder("numba:compile") as compiled:
    of_length(torch.ones(4, 16))
print(bool(compiled.buffer), torch.get_num_threads())
"""


def test_a_second_process_compiles_nothing_and_torch_keeps_its_threads(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "5"}
    printed = [subprocess.check_output([sys.executable, "-c", _FIRST_STEP], env=variables, text=True) for _ in range(2)]
    assert printed == ["True 2\n", "False 2\n"]


_THREADS_THEN_A_FORK = """
import multiprocessing, torch
from concurrent.futures import ThreadPoolExecutor
from steadyrec.ops.units import of_length
torch.set_num_threads(2)
table = torch.full((5000, 16), 3.0)
def corner(_):
    return float(of_length(table)[-1, -1])
with ThreadPoolExecutor(4) as threads:
    found = set(threads.map(corner, range(400)))
with multiprocessing.get_context("fork").Pool(1) as child:
    print(*found, *child.map_async(corner, [0]).get(120))
"""


@pytest.mark.parametrize("pool", ["default", "workqueue"])
def test_kernels_run_from_several_threads_and_after_a_fork(pool):
    variables = os.environ | {"NUMBA_THREADING_LAYER": pool}
    assert subprocess.check_output([sys.executable, "-c", _THREADS_THEN_A_FORK], env=variables) == b"0.25 0.25\n"
