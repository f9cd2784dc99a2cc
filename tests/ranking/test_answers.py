from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from small_models import SHAPES, ids, small_model
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query

model_of = cache(small_model)
an_item = st.integers(0, 33).map("i{}".format)  # the last four are unknown
some_items = st.none() | st.lists(an_item, max_size=12)
queries = st.builds(
    Query,
    user=st.none() | st.integers(0, 14),
    history=some_items,
    similar_to=st.none() | st.none() | an_item,
    k=st.sampled_from([1, 5, 50]),
    allow=some_items,
    deny=some_items,
    hide_seen=st.booleans(),
    explain=st.booleans(),
)


def ask(model, **values):
    return answer(model, [Query(**values)])[0]


def names(matrix, row):
    return {f"i{item}" for item in matrix[[row]].indices}


@pytest.mark.parametrize("shape", SHAPES)
@given(batch=st.lists(queries, max_size=8))
def test_a_batch_gives_each_query_what_it_gets_alone(shape, batch):
    model = model_of(shape)
    for query, together in zip(batch, answer(model, batch), strict=True):
        [alone] = answer(model, [query])
        assert (ids(together), together["source"]) == (ids(alone), alone["source"])


@given(query=queries)
def test_as_many_distinct_items_come_back_as_are_eligible(query):
    model = model_of("blend")
    eligible = set(model.items.ids.to_pylist()) - {query.similar_to, *(query.deny or ())}
    if query.allow is not None:
        eligible &= set(query.allow)
    if query.hide_seen:
        eligible -= set(query.history or ())
        if query.user is not None and int(query.user) < len(model.users):
            eligible -= names(model.seen, int(query.user))
    [result] = answer(model, [query])
    scores = [item["score"] for item in result["items"]]
    assert set(ids(result)) <= eligible
    assert len(set(ids(result))) == len(scores) == min(query.k, len(eligible))
    assert scores == sorted(scores, reverse=True)


def test_each_path_scores_what_it_says():
    model = small_model("neighbours")
    matrix, stored = model.parts[0].matrix.toarray(), model.history[[3]].indices
    cases = [
        ({"user": 3}, "user", matrix[stored].sum(0)),
        ({"user": 3, "history": ["i1", "i1"]}, "user_and_history", matrix[np.union1d(stored, [1])].sum(0)),
        ({"user": "new", "history": ["i1", "i2"]}, "history", matrix[1] + matrix[2]),
        ({"user": 3, "similar_to": "i1"}, "similar", matrix[1]),
        ({"user": "new"}, "popular", model.history.mean(0)),
        ({}, "popular", model.history.mean(0)),
    ]
    for values, source, scores in cases:
        result = ask(model, **values, k=5, hide_seen=False, deny=["i1"])
        numbers = [int(id_[1:]) for id_ in ids(result)]
        assert result["source"] == source
        assert [item["title"] for item in result["items"]] == [f"Title {number}" for number in numbers]
        assert [item["score"] for item in result["items"]] == pytest.approx(scores[numbers], abs=1e-5)
        assert scores[numbers] == pytest.approx(np.sort(np.delete(scores, 1))[::-1][:5], abs=1e-5)


def test_unknown_items_are_listed_and_ignored():
    model = small_model()
    result = ask(model, history=["i1", "x", "I1", "x"])
    assert (ids(result), result["unknown_items"]) == (ids(ask(model, history=["i1"])), ["x", "I1"])
    for values in ({"history": ["x"]}, {"similar_to": "x"}):
        assert ask(model, **values) == ask(model) | {"unknown_items": ["x"]}


def test_a_user_with_no_liked_item_gets_popular_items_that_they_have_not_seen():
    model = small_model()
    history = model.history.toarray()
    history[0] = 0
    result = ask(replace(model, history=csr_array(history), titles=None), user="0", k=50, explain=True)
    assert result["source"] == "popular"
    assert len(ids(result)) == len(model.items) - len(names(model.seen, 0))
    assert {(item["title"], len(item["because"])) for item in result["items"]} == {(None, 0)}


def test_reasons_are_the_history_items_that_add_most():
    model = small_model("neighbours")
    matrix, stored = model.parts[0].matrix.toarray(), model.history[[3]].indices
    for item in ask(model, user="3", explain=True)["items"]:
        added = {f"i{each}": matrix[each, int(item["id"][1:])] for each in stored}
        best = [id_ for id_ in sorted(added, key=added.get, reverse=True)[:3] if added[id_] > 0]
        assert [(each["id"], each["contribution"]) for each in item["because"]] == [(id_, added[id_]) for id_ in best]
