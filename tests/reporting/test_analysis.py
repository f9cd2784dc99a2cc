import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from small_sweep import OBJECTIVE, finalist, sweep_results, trial
from steadyrec.reporting import analysis


def test_importance_finds_the_setting_that_moves_the_score():
    shares = analysis.importance([*map(trial, range(12))], OBJECTIVE)
    assert list(shares) == ["layers", "learning_rate"]
    assert shares["layers"] > 0.9
    assert analysis.importance([*map(trial, range(5))], OBJECTIVE) == {}


def test_a_default_trial_counts_with_its_default_values():
    trials = [trial(0, settings={}), trial(1, settings={"layers": 2})]
    assert analysis.varied_settings(trials) == {"layers": [1, 2]}


def test_failed_trials_are_left_out():
    assert list(analysis.trials_by_method(sweep_results())) == ["cllmr"]


def test_ablations_and_controls_join_their_method():
    finalists = [finalist(name, 0.1) for name in ("invgcllm", "gcllm", "invgcllm-cllmr", "cllmr", "cllmr-no-gate")]
    finalists.append(finalist("invgcllm / random", 0.1, control_of="invgcllm"))
    families = analysis.ablations(sweep_results(finalists=finalists))
    assert [[each.name for each in family] for family in families.values()] == [
        ["invgcllm", "gcllm", "invgcllm / random"],
        ["cllmr", "cllmr-no-gate"],
    ]


@given(st.integers(1, 50), st.integers(0, 50), st.floats(1e-3, 1e3))
def test_effective_rank_counts_equal_singular_values(used, unused, size):
    assert analysis.effective_rank([size] * used + [0] * unused) == pytest.approx(used)


def test_the_plane_keeps_two_directions_apart():
    vectors = np.repeat(np.eye(4)[:2], 15, axis=0) + np.random.default_rng(0).normal(0, 0.05, (30, 4))
    plane = analysis.flatten_to_plane(vectors.tolist())
    distances = np.linalg.norm(plane[:, None] - plane, axis=2) + np.diag([np.inf] * 30)
    assert (distances.argmin(1) // 15 == np.arange(30) // 15).all()
