import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from small_data import demo_split
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.ops.topk import NO_ITEM
from steadyrec.ranking.evaluation import evaluate
from steadyrec.sweeping.scorecard import beyond_accuracy, by_user_activity, score_on_test


def test_beyond_accuracy_on_a_worked_example():
    found = beyond_accuracy(np.array([[0, 1, 3], [0, NO_ITEM, NO_ITEM]]), np.array([9, 3, 2, 1]), k=2)
    assert found == pytest.approx({"coverage@2": 0.5, "gini@2": 7 / 12, "popularity@2": 7})


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_gini_is_half_the_relative_mean_difference(shown):
    exposure = np.bincount(shown, minlength=7)
    expected = np.abs(exposure[:, None] - exposure).mean() / (2 * exposure.mean())
    assert beyond_accuracy(np.array(shown)[:, None], np.ones(7), k=1)["gini@1"] == pytest.approx(expected)


def test_users_are_grouped_by_activity():
    scores = np.array([0.1, 0.3, 0.4, 0.6, 0.7, 0.9])
    thirds = by_user_activity(scores, np.arange(6))
    assert thirds == pytest.approx({"light users": 0.2, "medium users": 0.5, "heavy users": 0.8})
    assert by_user_activity(scores, np.full(6, 4)) == pytest.approx({"light users": 0.5})


def test_a_scorecard_gives_back_the_evaluation_and_splits_head_from_tail():
    split = demo_split()
    model = fit(recipe_for("ease"), split.train, split.validation).recommender
    card, expected = score_on_test(model, split.train, split.test, "ndcg@10"), evaluate(model, split.test)
    for metric, scores in card.per_user(split.test).items():
        np.testing.assert_array_equal(scores, expected.per_user[metric])

    head = set(np.argsort(-split.train.item_degrees, kind="stable")[: round(len(split.train.items) / 5)])
    wanted = [head & set(split.test.relevant[[user]].indices) for user in expected.users]
    recalls = [
        len(items & set(top[:10])) / len(items) for items, top in zip(wanted, expected.top_items, strict=True) if items
    ]
    assert card.groups["head items"] == pytest.approx(np.mean(recalls))
    assert card.groups["head items"] > card.groups["tail items"] > 0
