import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from small_data import demo_split, random_matrix, training_set
from steadyrec.data.demo import spurious_edges
from steadyrec.models.evidence import CausalEvidence
from steadyrec.models.invgcllm.candidates import candidate_edges
from steadyrec.models.invgcllm.scores import CausalScoreSettings, causal_scores
from steadyrec.models.invgcllm.views import ViewSettings

TRAIN = training_set(random_matrix())


@pytest.mark.parametrize("seed", [0, 1])
def test_causal_scores_rank_planted_spurious_edges_below_stable_ones(seed):
    train = demo_split().train
    spurious, logits = spurious_edges(train), causal_scores(train, CausalScoreSettings(), seed, "cpu").logits
    assert roc_auc_score(~spurious, logits) > 0.8
    assert spurious[candidate_edges(train, logits, 100)[1]].mean() > 3 * spurious.mean()


def test_causal_scores_repeat_under_a_seed():
    settings = CausalScoreSettings(warm_up_steps=2, score_steps=3)
    first, again, other = (causal_scores(TRAIN, settings, seed, "cpu").logits for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@given(seed=st.integers(0, 1000), smaller=st.integers(1, 30), larger=st.integers(30, 1000))
def test_candidates_nest_and_leave_every_node_half_of_its_edges(seed, smaller, larger):
    logits = np.random.default_rng(seed).normal(size=TRAIN.matrix.nnz)
    few, many = candidate_edges(TRAIN, logits, smaller), candidate_edges(TRAIN, logits, larger)
    assert all(np.array_equal(short, long[: len(short)]) for short, long in zip(few, many, strict=True))
    top, bottom = many
    assert logits[top].min() > logits[bottom].max()
    for nodes, degrees in ((TRAIN.edge_users, TRAIN.user_degrees), (TRAIN.edge_items, TRAIN.item_degrees)):
        assert (np.bincount(nodes[bottom], minlength=len(degrees)) <= degrees // 2).all()


def test_only_confirmed_bottom_edges_are_removed_and_the_controls_match():
    logits = np.random.default_rng(0).normal(size=TRAIN.matrix.nnz)
    top, bottom = candidate_edges(TRAIN, logits, 10)
    spurious = np.isin(np.arange(len(logits)), [*bottom[:4], *top])
    evidence = CausalEvidence(logits, spurious, additions=np.array([[0, 1], [2, 3]]))
    edits = {
        kind: ViewSettings(candidates=10, edits=kind, additions=1).choose_edits(TRAIN, evidence, seed=0)
        for kind in ("llm", "score", "random", "none")
    }
    assert edits["llm"].removed.tolist() == [[TRAIN.edge_users[edge], TRAIN.edge_items[edge]] for edge in bottom[:4]]
    assert edits["llm"].added.tolist() == [[0, 1]]
    assert {kind: len(each.removed) for kind, each in edits.items()} == {"llm": 4, "score": 10, "random": 4, "none": 0}
    assert not any(len(edits[kind].added) for kind in ("score", "random", "none"))
