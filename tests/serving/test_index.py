from dataclasses import replace

import numpy as np
import pytest
import torch

from small_models import ids, small_model
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query
from steadyrec.serving.index import IndexedRecommender, with_index

pytest.importorskip("faiss")


@pytest.fixture(scope="module")
def exact():
    model = small_model("vectors", users=200, items=3000)
    return replace(model, parts=(replace(model.parts[0], weight=2.0, item_bias=torch.linspace(0, 2, 3000)),))


@pytest.fixture(scope="module")
def indexed(exact):
    return with_index(exact, fewest_items=1000)


def test_only_a_large_catalogue_with_one_product_gets_an_index(exact, indexed):
    assert isinstance(indexed, IndexedRecommender)
    assert with_index(exact) is exact
    for shape in ("neighbours", "blend"):
        model = small_model(shape)
        assert with_index(model, fewest_items=1) is model


@pytest.mark.parametrize("fresh", [None, ["i5", "i6"]])
def test_it_finds_nearly_all_the_best_items_with_their_true_scores(exact, indexed, fresh):
    queries = [Query(user=user, history=fresh) for user in range(200)]
    truths = answer(exact, [query.model_copy(update={"k": 200}) for query in queries])
    found = []
    for truth, result in zip(truths, answer(indexed, queries), strict=True):
        scores = {item["id"]: item["score"] for item in truth["items"]}
        assert [item["score"] for item in result["items"]] == pytest.approx([scores[id_] for id_ in ids(result)], 1e-4)
        found.append(len(set(ids(truth)[:10]) & set(ids(result))) / 10)
    assert np.mean(found) == pytest.approx(indexed.recall, abs=0.02)
    assert np.mean(found) > 0.97


def test_filters_hold_and_short_rows_are_ranked_exactly(exact, indexed):
    best = ids(exact.recommend(1, k=1000))
    assert not set(ids(indexed.recommend(1, deny=best[:500]))) & set(best[:500])
    all_but_five = exact.items.ids.to_pylist()[5:]
    queries = [Query(), Query(user=1, allow=best[-20:]), Query(user=1, deny=all_but_five), Query(history=["i1"], k=1)]
    assert list(map(ids, answer(indexed, queries))) == list(map(ids, answer(exact, queries)))
