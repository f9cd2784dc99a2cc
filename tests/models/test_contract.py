"""What every method must do. A method joins by being in the table."""

import functools

import numpy as np
import pytest
import torch

from small_data import given_split
from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.errors import InputError
from steadyrec.models.evidence import CausalEvidence, Evidence, TextVectors
from steadyrec.models.fitting import fit, refit
from steadyrec.models.methods import METHODS, recipe_for
from steadyrec.ranking.evaluation import evaluate
from steadyrec.ranking.recommender import Recommender

USERS, ITEMS, GROUPS = 80, 60, 4
CHANCE = 10 / ITEMS


@functools.cache
def grouped_split():
    """Users keep to their group's items. The last user and the last item have only each other."""
    generator = np.random.default_rng(0)
    liked = (np.arange(USERS)[:, None] % GROUPS == np.arange(ITEMS) % GROUPS) * generator.random((USERS, ITEMS))
    train, validation, test = (
        np.pad((low < liked) & (liked <= high), (0, 1)) for low, high in ((0.4, 1), (0.25, 0.4), (0.1, 0.25))
    )
    train[-1, -1] = True
    return given_split(train, validation, test)


def evidence_for(recipe):
    train, generator = grouped_split().train, np.random.default_rng(0)
    sides = (np.eye(8)[np.arange(size) % GROUPS] + generator.normal(0, 0.1, (size, 8)) for size in train.matrix.shape)
    text = TextVectors(*(side.astype(np.float32) for side in sides))
    logits = generator.normal(size=train.matrix.nnz)
    logits[-1] = -9  # pruning isolates the last user and item
    causal = CausalEvidence(logits, generator.random(len(logits)) < 0.5, np.array([[0, 1]]))
    return Evidence({"profiles": text, "raw": text}, {recipe.causal.key: causal} if recipe.causal else {})


def quick(method, **settings):
    fast = {"epochs": 12, "check_every": 6, "learning_rate": 0.03, "batch_size": 512}
    return recipe_for(method, (fast if recipe_for(method).trained else {}) | settings)


def fit_on_groups(recipe, **arguments):
    split = grouped_split()
    return fit(recipe, split.train, split.validation, evidence_for(recipe), **{"device": "cpu"} | arguments)


@functools.cache
def fitted(method):
    return fit_on_groups(quick(method))


def lists_of(model):
    return model.top_k(np.arange(len(model.users)), 10, hidden=model.seen)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "popularity"])
def test_learns_the_groups(method):
    # At the paper's λ the contrastive loss outweighs BPR twentyfold, and little is learned.
    bar = (1.5 if method == "invgcllm-paper" else 3) * CHANCE
    assert evaluate(fitted(method).recommender, grouped_split().test).means["recall@10"] > bar


@pytest.mark.parametrize("method", METHODS)
def test_repeats_under_a_seed(method):
    np.testing.assert_equal(lists_of(fit_on_groups(quick(method)).recommender), lists_of(fitted(method).recommender))


@pytest.mark.parametrize("method", METHODS)
def test_saves_and_loads_to_the_same_lists(method, tmp_path):
    model = fitted(method).recommender
    model.save(tmp_path)
    np.testing.assert_equal(lists_of(Recommender.load(tmp_path)), lists_of(model))


@pytest.mark.parametrize("method", METHODS)
def test_answers_isolated_and_unknown_users(method):
    model = fitted(method).recommender
    assert np.isfinite(model.top_k(np.array([USERS, UNKNOWN]), 10)[1]).all()
    assert model.recommend("stranger")["source"] == "popular"
    if method not in ("popularity", "invgcllm-paper"):
        reply = model.recommend(history=["i001", "i005", "i009", "i013"], k=5)
        assert sum(int(item["id"][1:]) % GROUPS == 1 for item in reply["items"]) >= 3


@pytest.mark.parametrize("method", METHODS)
def test_its_values_and_its_controls_rebuild_it(method):
    recipe = recipe_for(method)
    for each in (recipe, *recipe.controls().values()):
        assert recipe_for(method, each.values()) == each


@pytest.mark.parametrize("method", ["ease", "l3ae", "lightgcn", "invgcn", "invgcllm-cllmr"])
def test_a_refit_on_the_same_rows_is_the_chosen_model(method):
    recipe, train = quick(method, correct_popularity=True), grouped_split().train
    first = fit_on_groups(recipe)
    again = refit(recipe, first.choices, train, train, evidence_for(recipe), device="cpu")
    np.testing.assert_equal(lists_of(again), lists_of(first.recommender))


@pytest.mark.parametrize("backbone", ["lrgccf", "sgl", "xsimgcl"])
@pytest.mark.parametrize("alignment", ["rlmrec-gen", "cllmr"])
def test_components_compose(backbone, alignment):
    settings = {"loss": "softmax", "rank_from": "causal", "additions": 1}
    recipe = quick("invgcllm", backbone=backbone, alignment=alignment, **settings)
    assert fit_on_groups(recipe).validation["recall@10"] > 3 * CHANCE


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("method", [name for name in METHODS if recipe_for(name).trained])
def test_learns_on_cuda_as_on_the_cpu(method):
    on_cuda = fit_on_groups(quick(method), device="cuda").validation["recall@10"]
    assert on_cuda == pytest.approx(fitted(method).validation["recall@10"], abs=0.15)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("lightgnc", {}, "Did you mean 'lightgcn'"),
        ("lightgcn", {"layer": 2}, "Did you mean 'layers'"),
        ("ease", {"layers": 2}, "ease: Unknown setting 'layers'"),
        ("cllmr", {"backbone": "sgll"}, "Did you mean 'sgl'"),
        ("lightgcn", {"backbone": "nowhere:Settings"}, "Cannot import the backbone"),
        ("lightgcn", {"loss": "json:loads"}, "must be a subclass of LossSettings"),
        ("lightgcn", {"learning_rate": "nan"}, "Invalid learning_rate"),
        ("invgcllm", {"invariant_ratio": 1.5}, "Invalid invariant_ratio"),
    ],
)
def test_mistakes_are_named(method, settings, message):
    with pytest.raises(InputError, match=message):
        recipe_for(method, settings)
