import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from small_data import demo_split, random_matrix, training_set
from steadyrec.prepare.calibration import calibrate
from steadyrec.prepare.examples import Examples, draw_swaps


@given(density=st.floats(0.05, 1), seed=st.integers(0, 99))
def test_samples_are_disjoint_and_labelled_by_the_graph(density, seed):
    matrix = random_matrix(density=density, seed=seed)
    train = training_set(matrix)
    allowed = np.arange(train.matrix.nnz) % 5 > 0
    pairs = []
    for swaps in draw_swaps(train, allowed, seed, 6, 9):
        examples = Examples.from_swaps(train, swaps)
        users = train.edge_users[examples.edges]
        assert allowed[examples.edges].all()
        assert (matrix[users, examples.items] == examples.labels).all()
        for nodes in users, examples.items:
            assert sorted(nodes[examples.labels]) == sorted(nodes[~examples.labels])
        pairs += zip(users, examples.items, strict=True)
    assert len(pairs) == len(set(pairs))


def test_a_judge_that_knows_only_popularity_is_at_chance():
    train = demo_split().train
    examples = Examples.from_swaps(train, *draw_swaps(train, np.ones(train.matrix.nnz, bool), 0, 300))
    calibration = calibrate(train.item_degrees[examples.items] / len(train.users))
    assert (calibration.edges, calibration.auc, calibration.trusted) == (600, 0.5, False)


def test_score_labels_come_from_the_ends_of_the_allowed_edges():
    train = training_set(np.eye(8))
    examples = Examples.from_scores(train, np.arange(8.0), np.arange(8) > 0, 4)
    assert (examples.edges.tolist(), examples.labels.tolist()) == ([7, 1, 6, 2], [True, False, True, False])


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 4), min_size=1, max_size=20))
def test_the_auc_is_that_of_scikit_learn(swaps):
    probabilities = np.ravel(swaps)
    assert calibrate(probabilities).auc == pytest.approx(roc_auc_score([1, 0] * 2 * len(swaps), probabilities))


@pytest.mark.parametrize(("edge", "non_edge"), [(0.99, 0.97), (1.0, 0.0), (0.02, 0.01)])
def test_the_threshold_follows_a_judge_that_leans_one_way(edge, non_edge):
    calibration = calibrate(np.array([edge, non_edge] * 19 + [edge, edge]))
    assert calibration.trusted
    assert non_edge < calibration.threshold <= edge


@pytest.mark.parametrize("answers", [[0.9] * 40, [0.1, 0.9] * 20, [np.nan] * 8, [], [0.9, 0.1] * 2])
def test_a_constant_contrary_or_barely_measured_judge_is_not_trusted(answers):
    calibration = calibrate(np.array(answers, float))
    assert not calibration.trusted
    assert "makes no edits" in str(calibration)


def test_a_failed_answer_takes_its_swap_out():
    assert calibrate(np.array([0.9, 0.1, 0.8, 0.2, 0.0, np.nan, 0.0, 1.0])).auc == 1
