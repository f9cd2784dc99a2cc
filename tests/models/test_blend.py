import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from small_data import held_out, random_matrix, training_set
from steadyrec.models.blend import blend, choose_blend
from steadyrec.models.evidence import Inputs
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.evaluation import selection_score
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender

SHAPE = 500, 150
TRAIN = training_set(random_matrix(*SHAPE, density=0.05))
FIRST, SECOND, NOISE = np.random.default_rng(0).normal(size=(3, *SHAPE))
VALIDATION = held_out(TRAIN, (FIRST + SECOND > 2.7) > TRAIN.matrix.toarray())


def scoring(scores):
    part = VectorPart(user_vectors=torch.tensor(scores, dtype=torch.float32), item_vectors=torch.eye(SHAPE[1]))
    return Recommender.of(TRAIN, [part])


def linear(method):
    return Recommender.of(TRAIN, recipe_for(method).model.solve(TRAIN, Inputs()))


def scores_of(model):
    return model.scores(model.audience(np.arange(SHAPE[0]))).numpy()


def standard(scores):
    return (scores - scores.mean(1, keepdims=True)) / scores.std(1, keepdims=True)


def test_members_that_know_different_things_are_blended_and_noise_is_not():
    members = [scoring(1000 * FIRST), scoring(NOISE), scoring(SECOND / 1000 - 0.01), linear("popularity")]
    weights = json.loads(json.dumps(choose_blend(members, VALIDATION)))
    assert weights == pytest.approx([0.5, 0, 0.5, 0], abs=0.06)
    assert weights[1] == weights[3] == 0
    assert selection_score(blend(members, weights), VALIDATION) > 0.95


def test_a_member_that_nothing_improves_stands_alone_and_unchanged():
    members = [scoring(NOISE), scoring(FIRST + SECOND), linear("ease")]
    weights = choose_blend(members, VALIDATION, "recall@10")
    assert weights == [0, 1, 0]
    np.testing.assert_array_equal(scores_of(blend(members, weights)), scores_of(members[1]))


def test_validation_that_no_member_can_hit_gives_the_first():
    unreachable = replace(held_out(TRAIN, np.zeros(SHAPE)), counts=np.ones(SHAPE[0], np.int64))
    assert choose_blend([scoring(FIRST), scoring(SECOND)], unreachable) == [1, 0]


@given(st.floats(0.05, 0.95), st.floats(1e-3, 1e3))
def test_a_blend_sums_standardised_scores_whatever_their_scale(weight, scale):
    blended = blend([scoring(scale * (FIRST + 3)), scoring(NOISE), scoring(SECOND)], [weight, 0, 1 - weight])
    assert len(blended.parts) == 2
    expected = weight * standard(FIRST) + (1 - weight) * standard(SECOND)
    np.testing.assert_allclose(scores_of(blended), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["popularity", "ease", "gfcf"])
def test_a_member_with_a_bias_or_two_parts_keeps_its_shape(method):
    member = linear(method)
    added = scores_of(blend([member, scoring(FIRST)], [1, 1])) - standard(FIRST)
    assert added.std(1).mean() == pytest.approx(1, abs=0.05)
    assert (standard(added) * standard(scores_of(member))).mean() > 0.99


def test_a_blend_is_saved_and_answers_a_new_user(tmp_path):
    members = [replace(linear(method), metadata={"method": method}) for method in ("ease", "gfcf")]
    blended = blend(members, [0.25, 0.75])
    blended.save(tmp_path)
    loaded, history = Recommender.load(tmp_path), ["i003", "i007"]
    assert loaded.recommend(history=history) == blended.recommend(history=history)
    assert loaded.metadata["members"] == [{"method": "ease", "weight": 0.25}, {"method": "gfcf", "weight": 0.75}]
