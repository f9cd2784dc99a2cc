import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from small_data import random_matrix, training_set
from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.errors import InputError
from steadyrec.models.evidence import Inputs, TextVectors
from steadyrec.models.fitting import fit
from steadyrec.models.linear import ease, gfcf, gram
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.recommender import Recommender

MATRIX = random_matrix(120, 70, density=0.15).astype(np.float64)  # wider than one block
DEGREES = MATRIX.sum(0)


@pytest.fixture(scope="module")
def train():
    return training_set(MATRIX)


@pytest.fixture(params=["cholesky", "conjugate gradients"])
def solver(request, monkeypatch):
    if request.param != "cholesky":
        monkeypatch.setattr(gram, "_MOST_FACTORED", 0)
        monkeypatch.setattr(gram, "_INVERSE_TOLERANCE", 1e-4)


def solved(train, method, text=None, **settings):
    parts = recipe_for(method, settings).model.solve(train, Inputs(text and TextVectors(None, *text)))
    return Recommender.of(train, parts)


def item_weights(model):
    """What each one-item history scores, less the bias that breaks ties."""
    items = len(model.items)
    audience = model.audience(np.full(items, UNKNOWN), csr_array(np.eye(items, dtype=np.float32)))
    return sum(part.raw_scores(audience) for part in model.parts).numpy()


def regression(features, ridge, pull=0.0, prior=None):
    """Each column regressed on the others, one ridge problem at a time, with the weights drawn towards a prior."""
    size = features.shape[1]
    weights = np.zeros((size, size))
    for item in range(size):
        others = np.arange(size) != item
        inputs = features[:, others]
        target = inputs.T @ features[:, item] + (pull * prior[others, item] if pull else 0)
        weights[others, item] = np.linalg.solve(inputs.T @ inputs + np.diag((ridge * np.ones(size))[others]), target)
    return weights


def test_ease_regresses_each_item_on_the_others(train, solver):
    np.testing.assert_allclose(item_weights(solved(train, "ease", ridge=5)), regression(MATRIX, 5), atol=1e-4)


def test_normalised_ease_weighs_users_and_items_by_degree(train, solver):
    model = solved(train, "ease-normalised", ridge=3, degree_ridge=0.5, user_power=0.6, item_power=0.3)
    users = MATRIX.sum(1) ** -0.6
    users *= MATRIX.sum() / (users @ MATRIX).sum()
    factors = (DEGREES + 1) ** 0.3
    expected = regression(MATRIX * users[:, None] ** 0.5, 3 + 0.5 * users @ MATRIX) * factors[:, None] / factors
    np.testing.assert_allclose(item_weights(model), expected, atol=1e-4)


def test_the_default_tolerance_is_within_a_few_percent_of_the_exact_weights(train, monkeypatch):
    monkeypatch.setattr(gram, "_MOST_FACTORED", 0)
    exact = regression(MATRIX, 20)
    assert np.linalg.norm(item_weights(solved(train, "ease", ridge=20)) - exact) < 0.06 * np.linalg.norm(exact)


def test_l3ae_draws_the_weights_towards_those_of_the_text(train, solver):
    text = np.random.default_rng(0).normal(size=(70, 12)).astype(np.float32)
    plain = {"degree_ridge": 0, "user_power": 0, "item_power": 0.2}
    model = solved(train, "l3ae", [text], ridge=30, text_weight=20, text_ridge=2, **plain)
    prior = regression((text / np.linalg.norm(text, axis=1, keepdims=True)).T, 2)
    factors = (DEGREES + 1) ** 0.2
    expected = regression(MATRIX, 30, 20, prior) * factors[:, None] / factors
    np.testing.assert_allclose(item_weights(model), expected, atol=2e-4)


def test_l3ae_with_blank_text_is_ease(train):
    blank = solved(train, "l3ae", [np.zeros((70, 4), np.float32)])
    np.testing.assert_allclose(item_weights(blank), item_weights(solved(train, "ease-normalised")), atol=1e-6)


def test_gfcf_adds_a_linear_and_a_low_pass_filter(train):
    normalised = MATRIX / np.sqrt(np.outer(MATRIX.sum(1), DEGREES))
    leading = np.linalg.svd(normalised)[2][:3].T
    linear = normalised.T @ normalised * (1 - np.eye(70))
    expected = linear + 0.5 * (leading / DEGREES[:, None] ** 0.5) @ (leading.T * DEGREES**0.5)
    model = solved(train, "gfcf", filter_rank=3, filter_weight=0.5)
    np.testing.assert_allclose(item_weights(model), expected, atol=5e-3)  # the SVD is randomised
    known = model.scores(model.audience(np.arange(120))).numpy()
    np.testing.assert_allclose(known, MATRIX @ item_weights(model), atol=1e-3)


@given(st.lists(st.integers(-3, 3), min_size=36, max_size=36), st.integers(1, 7))
def test_pruning_keeps_the_largest_weights_off_the_diagonal(values, count):
    dense = np.reshape(values, (6, 6)).astype(np.float32)
    kept = ease.EASESettings(neighbours=count).pruned((np.arange(6), row) for row in dense).toarray()
    np.fill_diagonal(dense, 0)
    assert ((kept == dense) | (kept == 0)).all()
    expected = np.sort(np.abs(dense)) * (np.arange(6) >= 6 - count)
    np.testing.assert_array_equal(np.sort(np.abs(kept)), expected)


@pytest.mark.parametrize("method, settings", [("ease", {}), ("gfcf", {"filter_weight": 0}), ("popularity", {})])
def test_items_that_the_history_says_nothing_about_come_by_popularity(method, settings):
    pairs = [
        ("alone", "own"),
        *((f"{item}{user}", item) for item, users in {"a": 1, "b": 3, "c": 2}.items() for user in range(users)),
    ]
    for extra in [], [("pair", "x"), ("pair", "y")]:
        model = solved(training_set(pairs + extra), method, **settings)
        assert [item["id"] for item in model.recommend(user="alone", k=2)["items"]] == ["b", "c"]


def test_identical_items_and_almost_no_ridge_give_finite_weights():
    model = solved(training_set(np.ones((40, 5))), "ease", ridge=1e-9)
    assert np.isfinite(item_weights(model)).all()


@pytest.mark.parametrize("module, limit, method", [(ease, "MOST_WORK", "ease"), (gfcf, "MOST_PAIRS", "gfcf")])
def test_too_large_a_log_is_refused_before_any_work(train, monkeypatch, module, limit, method):
    assert recipe_for(method).obstacle(train) is None
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(InputError, match=f"{method} cannot run on this data"):
        fit(recipe_for(method), train, validation=None)
