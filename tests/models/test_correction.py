import json

import numpy as np
import pytest
import torch

from small_data import held_out, training_set
from steadyrec.models.blend import blend
from steadyrec.models.correction import choose_correction, corrected
from steadyrec.models.evidence import Inputs
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.evaluation import selection_score
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender

USERS, ITEMS = 400, 90
APPEAL = np.geomspace(0.7, 0.03, ITEMS)
TASTE = np.arange(USERS)[:, None] % 2 == np.arange(ITEMS) % 2


def drawn(chances, seed):
    return np.random.default_rng(seed).random((USERS, ITEMS)) < chances


@pytest.fixture(scope="module")
def train():
    return training_set(drawn(APPEAL * TASTE, 0) | np.eye(USERS, ITEMS, dtype=bool) | (np.arange(ITEMS) == 0))


def validation(train, chances):
    return held_out(train, drawn(chances, 1) > train.matrix.toarray())


def linear(train, method, **settings):
    return Recommender.of(train, recipe_for(method, settings).model.solve(train, Inputs()))


def signed(train, popularity):
    """Knows the tastes, has that much of a liking for popular items, and has noise."""
    noise = np.random.default_rng(2).normal(size=TASTE.shape)
    scores = torch.tensor(3 * TASTE + popularity * np.log(APPEAL) + noise - 5, dtype=torch.float32)
    return Recommender.of(train, [VectorPart(user_vectors=scores, item_vectors=torch.eye(ITEMS))])


MODELS = {
    "ease": lambda train: linear(train, "ease"),
    "gfcf": lambda train: linear(train, "gfcf", filter_rank=2, filter_weight=1),
    "vectors": lambda train: signed(train, 1.0),
    "blend": lambda train: blend([linear(train, "ease"), signed(train, 1.0)], [0.5, 0.5]),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_shift_to_rare_items_is_corrected(train, kind):
    model, shifted = MODELS[kind](train), validation(train, 0.3 * APPEAL[::-1] * TASTE)
    choice = json.loads(json.dumps(choose_correction(model, shifted)))
    assert choice["popularity"] < 0
    assert selection_score(corrected(model, choice), shifted) > 1.3 * selection_score(model, shifted)


def test_a_model_that_ignores_popularity_gets_more_of_it(train):
    assert choose_correction(signed(train, 0.0), validation(train, APPEAL * TASTE), "recall@10")["popularity"] > 0


def test_one_lucky_user_changes_nothing(train):
    model, users, rows = signed(train, 1.0), np.arange(8), np.zeros(TASTE.shape)
    tilted = corrected(model, {"popularity": -1.6})
    rows[0, tilted.top_k(users, 1, hidden=train.matrix[users])[0][0]] = 1
    few = held_out(train, rows)
    few.counts[users] = 1  # the others' rows are on items that training never saw
    assert selection_score(tilted, few) > selection_score(model, few)
    assert choose_correction(model, few) == {"popularity": 0.0}
    assert corrected(model, {"popularity": 0.0}) is model


@pytest.mark.parametrize("method", ["popularity", "ease"])
def test_the_trend_is_followed_and_a_refit_follows_its_own(train, method):
    model, rising = linear(train, method), np.isin(np.arange(ITEMS), range(60, 70))
    times, future = rising[train.edge_items].astype(np.int64), validation(train, 0.5 * rising * TASTE)
    choice = choose_correction(model, future, times=times)
    assert choice["trend"] > 0
    assert selection_score(corrected(model, choice, times), future) > 3 * selection_score(model, future)

    later = corrected(model, choice, np.isin(train.edge_items, range(30, 40)).astype(np.int64))
    assert later.top_k(np.array([0]), 1, hidden=train.matrix[[0]])[0].item() in range(30, 40)
