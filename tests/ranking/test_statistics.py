import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from steadyrec.ranking.statistics import estimate, holm, paired_difference


@given(st.integers(0, 1000), st.integers(2, 60))
def test_one_seed_each_is_the_paired_t_test(seed, users):
    first, second = np.random.default_rng(seed).random((2, 1, users))
    expected = stats.ttest_rel(first[0], second[0])
    found = paired_difference(first, second)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()))


def draw(random, seeds=5, users=2000):
    """Runs of one method: each seed shifts every user's score a little."""
    return 0.3 + random.normal(0, 0.01, (seeds, 1)) + random.normal(0, 0.05, (seeds, users))


def test_seeds_of_one_method_are_rarely_called_different():
    random = np.random.default_rng(0)
    pairs = [(draw(random), draw(random)) for _ in range(200)]
    ours = np.mean([paired_difference(first, second).p_value < 0.05 for first, second in pairs])
    plain = np.mean([stats.ttest_rel(first.mean(0), second.mean(0)).pvalue < 0.05 for first, second in pairs])
    assert ours < 0.09
    assert plain > 0.5


def test_intervals_cover_the_truth():
    random = np.random.default_rng(1)
    found = [estimate(draw(random)) for _ in range(200)]
    assert 0.9 < np.mean([each.low < 0.3 < each.high for each in found]) < 0.99


def test_a_real_gain_is_found_with_unequal_seeds():
    random = np.random.default_rng(2)
    found = paired_difference(draw(random) + 0.1, draw(random, seeds=1))
    assert found.p_value < 0.001
    assert found.low > 0


def test_equal_runs_and_a_single_user_show_nothing():
    scores = np.random.default_rng(3).random((1, 30))
    assert paired_difference(scores, scores).p_value == 1
    assert paired_difference(np.ones((2, 1)), np.zeros((2, 1))).p_value == 1


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=12))
def test_holm_lies_between_no_correction_and_bonferroni(p_values):
    for raw, adjusted in zip(p_values, holm(p_values), strict=True):
        assert raw <= adjusted <= min(1, raw * len(p_values))
