import os

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from small_data import demo_split, held_out, random_matrix, training_set
from steadyrec.data.dataset import HeldOut
from steadyrec.ranking import evaluation
from steadyrec.ranking.evaluation import affordable, evaluate, panel
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender


def model_with_scores(train, scores):
    part = VectorPart(user_vectors=torch.tensor(scores).float(), item_vectors=torch.eye(scores.shape[1]))
    return Recommender.of(train, [part])


def test_metrics_agree_with_ranx(monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "IR_DATASETS_HOME", str(tmp_path))
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)  # Compiling ranx takes a minute.
    import ranx

    generator = np.random.default_rng(0)
    seen = random_matrix(40, 90, 0.1)
    relevant = (generator.random(seen.shape) < generator.random((40, 1)) ** 2 / 2) & (seen == 0)
    scores, train = generator.normal(size=seen.shape) + relevant, training_set(seen)
    ours = evaluate(model_with_scores(train, scores), held_out(train, relevant)).means

    users = np.flatnonzero(relevant.any(1))
    assert len(users) < 40
    truth = {f"u{user}": {f"i{item}": 1 for item in np.flatnonzero(relevant[user])} for user in users}
    run = {f"u{user}": {f"i{item}": scores[user, item] for item in np.flatnonzero(seen[user] == 0)} for user in users}
    theirs = ranx.evaluate(ranx.Qrels(truth), ranx.Run(run), [name.replace("hit", "hit_rate") for name in ours])
    assert len(ours) == 20
    assert list(ours.values()) == pytest.approx(list(theirs.values()))


def test_rows_on_unknown_or_hidden_items_are_misses():
    train = training_set(np.array([[1, 0, 0], [0, 1, 1]]))
    rows = HeldOut(csr_array(np.array([[1, 0, 1], [0, 0, 0]])), counts=np.array([3, 0]), hidden=train.matrix)
    means = evaluate(model_with_scores(train, np.array([[3, 2, 1], [0, 0, 0]])), rows, [10]).means
    ideal = 1 + 1 / np.log2(3) + 1 / 2
    expected = {"recall@10": 1 / 3, "ndcg@10": 1 / np.log2(3) / ideal, "precision@10": 0.1, "hit@10": 1, "mrr@10": 0.5}
    assert means == pytest.approx(expected)


def test_a_panel_is_a_fixed_sample_of_the_evaluated_users():
    train = training_set(random_matrix())
    rows = held_out(train, random_matrix(seed=1))
    assert np.count_nonzero(panel(rows, 7).counts) == 7
    assert np.array_equal(panel(rows, 7).counts, panel(rows, 7).counts)
    assert np.array_equal(panel(rows).counts, rows.counts)


def test_a_huge_split_is_ranked_on_a_sample_and_its_protocol_says_so(monkeypatch):
    split = demo_split()
    assert affordable(split) is split
    monkeypatch.setattr(evaluation, "_MOST_SCORES", 40 * len(split.train.items))
    monkeypatch.setattr(evaluation, "_FEWEST_SAMPLED_USERS", 1)
    sampled = affordable(split)
    assert [np.count_nonzero(part.counts) for part in (sampled.validation, sampled.test)] == [40, 40]
    assert "At most 40 users" in sampled.protocol
