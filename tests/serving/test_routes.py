import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from small_data import random_matrix
from small_models import ids, small_model
from steadyrec.data.load import load_split
from steadyrec.data.options import DataOptions
from steadyrec.models.fitting import fit
from steadyrec.models.methods import recipe_for
from steadyrec.ranking.queries import MAX_K, MAX_LIST_LENGTH, Query
from steadyrec.serving.routes import MAX_BODY_BYTES, MAX_QUERIES

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.just("i1"),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text(), values, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def client(client_of):
    with client_of(small_model()) as client:
        yield client


def test_a_reply_names_its_items_its_path_and_the_version(client):
    reply = client.post("/recommend", json={"user": "3", "k": 4}).json()
    assert reply == small_model().recommend("3", k=4) | {"model_version": "saved"}
    assert (list(reply["items"][0]), len(reply["items"]), reply["source"]) == (["id", "score", "title"], 4, "user")


@pytest.mark.parametrize("body", [b'{"user": 3, "k": 10.0}', b'\xef\xbb\xbf{"user": "3", "deny": null}\r\n'])
def test_a_body_as_people_send_it(client, body):
    reply = client.post("/recommend", content=body, headers={"content-type": "application/x-www-form-urlencoded"})
    assert reply.json() == client.post("/recommend", json={"user": "3"}).json()


def test_an_unknown_user_is_told_which_path_answered(client):
    sources = [client.post("/recommend", json={"user": "new", "history": each}).json() for each in (["i1"], [])]
    assert [(reply["source"], len(reply["items"])) for reply in sources] == [("history", 10), ("popular", 10)]


def test_a_user_whom_the_core_filter_dropped_gets_an_answer(client_of, tmp_path):
    rows = [f"u{user},i{item}" for user, item in zip(*random_matrix(40, 30, 0.4).nonzero(), strict=True)]
    (tmp_path / "log.csv").write_text("\n".join(["user,item", *rows, "rare,i1"]))
    split = load_split(tmp_path / "log.csv", DataOptions(core=3))
    model = fit(recipe_for("ease", {}), split.train, split.validation).recommender
    assert "rare" not in model.users.ids.to_pylist()
    reply = client_of(model.with_log(split.log(model.items))).post("/recommend", json={"user": "rare"}).json()
    assert (reply["source"], ids(reply)) == ("user", ids(model.recommend(history=["i1"])))


def test_k_beyond_the_catalogue_gives_what_is_eligible(client_of):
    client = client_of(small_model(items=5))

    def ask(**filters):
        return sorted(ids(client.post("/recommend", json={"k": 50, "history": ["i0"], **filters}).json()))

    assert ask(deny=["i1"]) == ["i2", "i3", "i4"]
    assert ask(allow=["i0", "i2", "i2", "other"]) == ["i2"]
    assert ask(allow=[]) == ask(allow=["i2"], deny=["i2"]) == []


def test_chunks_of_any_size_give_the_same_items(client):
    queries = [{"user": user} for user in range(14)]

    def in_chunks(size):
        chunks = [{"queries": queries[start : start + size]} for start in range(0, len(queries), size)]
        return [ids(each) for chunk in chunks for each in client.post("/recommend/batch", json=chunk).json()["results"]]

    alone = [ids(client.post("/recommend", json=query).json()) for query in queries]
    assert in_chunks(1) == in_chunks(7) == in_chunks(len(queries)) == alone


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/recommend", {"k": MAX_K + 1}, "k: "),
        ("/recommend", {"k": True}, "k: "),
        ("/recommend", {"user": 1.5}, "user: an id must be"),
        ("/recommend", {"user_id": "1"}, "user_id: "),
        ("/recommend", {"history": [1] * (MAX_LIST_LENGTH + 1)}, "history: "),
        ("/recommend", {"deny": [None] * 1000}, "deny.0: "),
        ("/recommend", [], "body: "),
        ("/recommend/batch", {"queries": [{}, {"k": 0}]}, "queries.1.k: "),
        ("/recommend/batch", {"queries": [{}] * (MAX_QUERIES + 1)}, "queries: "),
        ("/recommend/batch", {"queries": [{"k": MAX_K}] * 101}, "items in all"),
    ],
)
def test_a_mistake_gets_a_short_422_that_names_it(client, path, body, cause):
    reply = client.post(path, json=body)
    assert (reply.status_code, cause in reply.json()["detail"], len(reply.content) < 500) == (422, True, True)


@pytest.mark.parametrize("body", [b"", b"\xff\xfe", b"[" * 100_000, b'{"user": "\\ud800"}', b'{"k": NaN}'], ids=len)
def test_a_body_that_is_not_json_gets_422(client, body):
    assert client.post("/recommend", content=body).status_code == 422


def test_a_large_body_gets_413_with_or_without_a_length(client):
    body = b"{}".ljust(MAX_BODY_BYTES)
    statuses = [client.post("/recommend", content=each).status_code for each in (body, body + b" ", iter([body, b" "]))]
    assert statuses == [200, 413, 413]


@given(body=st.dictionaries(st.sampled_from(list(Query.model_fields)), json_values, max_size=3))
def test_no_json_is_a_server_error(client, body):
    assert client.post("/recommend", content=json.dumps(body)).status_code in (200, 422)


def test_the_service_describes_itself(client):
    assert client.get("/health").json() == {"status": "ok"}
    assert {"model_version": "saved", "users": 12, "items": 30}.items() <= client.get("/model").json().items()
    assert "/openapi.json" in client.get("/docs").text
    paths = client.get("/openapi.json").json()["paths"]
    single, batch = (paths[path]["post"]["requestBody"]["content"]["application/json"] for path in list(paths)[:2])
    assert list(single["schema"]["properties"]) == list(Query.model_fields)
    assert batch["schema"]["properties"]["queries"]["items"] == single["schema"]
    assert client.post("/recommend/batch", json=batch["example"]).status_code == 200
