import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import chisquare

from small_data import random_matrix
from steadyrec.ops.sampling import TripleSampler


def sampler_of(matrix, seed=0):
    return TripleSampler(csr_array(matrix), np.random.default_rng(seed), torch.device("cpu"))


def triples_of(sampler, users, batch_size=7):
    return np.concatenate([batch.triples for batch in sampler.epoch(batch_size)], axis=1) - [[0], [users], [users]]


@given(seed=st.integers(0, 1000), density=st.floats(0, 0.8))
def test_an_epoch_visits_each_edge_once_with_a_true_negative(seed, density):
    matrix = random_matrix(12, 9, density, seed)
    matrix[0] = 1  # has no negative, and is skipped
    users, positives, negatives = triples_of(sampler_of(matrix, seed), 12)
    expected = (matrix * (matrix.sum(1) < 9)[:, None]).nonzero()
    assert sorted(zip(users, positives, strict=True)) == list(zip(*expected, strict=True))
    assert (negatives >= 0).all()
    assert not matrix[users, negatives].any()


def test_negatives_are_uniform():
    sampler = sampler_of(np.array([[1, 0, 1, 1, 0, 0, 0, 1]]))
    negatives = np.concatenate([triples_of(sampler, 1)[2] for _ in range(500)])
    assert chisquare(np.bincount(negatives)[[1, 4, 5, 6]]).pvalue > 0.01


@given(limit=st.integers(1, 60))
def test_the_distinct_nodes_of_the_first_triples(limit):
    batch = next(sampler_of(random_matrix(12, 9)).epoch(50))
    assert [side.tolist() for side in batch.distinct(limit)] == [sorted(set(row[:limit])) for row in batch.triples[:2]]
