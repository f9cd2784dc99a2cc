import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.sparse import csr_array

from small_data import random_matrix, training_set
from steadyrec.data.dataset import Log
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.errors import InputError
from steadyrec.ranking.parts import NeighbourPart, VectorPart
from steadyrec.ranking.recommender import Recommender

SAVED_IN_FORMAT_1 = Path(__file__).parent / "model_format_1"


def mixed_model(users=30, items=20, seed=0):
    """Both kinds of part, with every field in use."""
    generator = np.random.default_rng(seed)

    def draw(*shape):
        return torch.tensor(generator.normal(size=shape), dtype=torch.float32)

    titles = {"title": [f"Film {number}" for number in range(items)]}
    vectors = VectorPart(
        user_vectors=draw(users, 3),
        item_vectors=draw(items, 3),
        history_map=draw(items, 3),
        item_bias=draw(items),
        standardise=True,
        weight=0.5,
    )
    neighbours = NeighbourPart(matrix=csr_array(draw(items, items).relu().numpy()), item_scale=draw(items).abs())
    return Recommender.of(training_set(random_matrix(users, items), titles), [vectors, neighbours])


def test_scores_are_the_weighted_sum_of_the_parts():
    model = mixed_model()
    vectors, neighbours = model.parts
    dots = vectors.user_vectors @ vectors.item_vectors.T
    standardised = (dots - dots.mean(1, keepdim=True)) / dots.std(1, correction=0, keepdim=True)
    linked = torch.tensor((model.history @ neighbours.matrix).toarray())
    expected = 0.5 * (standardised + vectors.item_bias) + linked * neighbours.item_scale
    torch.testing.assert_close(model.scores(model.audience(np.arange(30))), expected)


@pytest.mark.parametrize("chunk", [1, 7, 30])
def test_the_chunk_changes_memory_and_not_the_lists(chunk, monkeypatch):
    model, sizes, scores = mixed_model(), [], Recommender.scores
    expected = model.top_k(np.arange(30), 5, hidden=model.seen)[0]
    monkeypatch.setattr(Recommender, "scores", lambda self, rows: sizes.append(len(rows.users)) or scores(self, rows))
    assert np.array_equal(model.top_k(np.arange(30), 5, hidden=model.seen, chunk=chunk)[0], expected)
    assert max(sizes) == chunk


def test_the_log_hides_what_was_held_out_and_adds_the_users_who_were_filtered_out():
    model = mixed_model()
    favourite = int(model.top_k(np.array([4]), 1, hidden=model.seen[[4]])[0][0, 0])
    liked = np.zeros((2, 20), np.float32)
    liked[0, [2, 3]] = 1
    seen = liked.copy()
    seen[1, favourite] = 1
    served = model.with_log(Log(Vocabulary(pa.array(["dropped", "u004"])), csr_array(seen), csr_array(liked)))
    assert f"i{favourite:03}" not in [item["id"] for item in served.recommend("u004", k=20)["items"]]
    folded, asked = served.recommend("dropped")["items"], model.recommend(history=["i002", "i003"])["items"]
    assert [item["id"] for item in folded] == [item["id"] for item in asked]


def test_saving_again_replaces_the_model_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    mixed_model(seed=1).save(tmp_path)
    mixed_model(seed=2).save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 5
    assert Recommender.load(tmp_path).recommend("u001") == mixed_model(seed=2).recommend("u001")


def test_a_model_saved_in_format_1_opens():
    stored, expected = Recommender.load(SAVED_IN_FORMAT_1), mixed_model(6, 5)
    torch.testing.assert_close(*(model.scores(model.audience(np.arange(6))) for model in (stored, expected)))
    assert stored.recommend(history=["i000"], k=1)["items"][0]["title"].startswith("Film")


def test_a_newer_damaged_or_missing_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a saved model"):
        Recommender.load(tmp_path)
    mixed_model().save(tmp_path)
    (arrays,) = tmp_path.glob("*.safetensors")
    arrays.write_bytes(arrays.read_bytes()[:-1] + b"x")
    with pytest.raises(InputError, match="damaged"):
        Recommender.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format version 2"):
        Recommender.load(tmp_path)
