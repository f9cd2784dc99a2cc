from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from fake_engine import FakeEncoder, FakeEngine, asked
from small_stage import audited, judged, run_stage, small_split, with_titles
from steadyrec.data import demo
from steadyrec.data.dataset import NodeText
from steadyrec.data.load import load_split
from steadyrec.data.rows import TRAIN
from steadyrec.errors import InputError
from steadyrec.llm.model import Reply
from steadyrec.models.methods import recipe_for

CLLMR, RAW = recipe_for("cllmr"), recipe_for("cllmr", {"text": "raw"})
NO_LLM = {"llm": "none"}
USERS, ITEMS = small_split().train.matrix.shape


class Structured(FakeEngine):
    structured = True


class SilentOnOneItem(FakeEngine):
    def generate(self, conversations, decoding):
        replies = zip(conversations, super().generate(conversations, decoding), strict=True)
        return [Reply("") if each[-1]["content"].startswith("Mute (") else reply for each, reply in replies]


def mean_of_items(items):
    train = small_split().train
    return train.matrix @ items / train.user_degrees[:, None]


def test_items_of_a_genre_get_like_vectors_and_a_rerun_asks_nothing(tmp_path):
    first, again = run_stage(tmp_path, CLLMR), run_stage(tmp_path, CLLMR)
    assert first.summary["profiles"] == {"written": USERS + ITEMS, "fallbacks": 0}
    assert (again.summary["asked"], again.summary["reused"]) == (0, first.summary["asked"])
    vectors = first.evidence.text["profiles"]
    np.testing.assert_array_equal(vectors.users, again.evidence.text["profiles"].users)
    genres = np.array(small_split().train.item_text.attributes["genres"])
    assert (genres[np.argsort(-vectors.items @ vectors.items.T)[:, 1]] == genres).mean() > 0.9


def test_full_profiles_have_reasoning_of_which_users_are_shown_nothing(tmp_path):
    rows = audited(tmp_path, run_stage(tmp_path, CLLMR, engine=Structured, prompt_size="full"), "profiles")
    assert "JSON" in rows[0]["prompt"]
    words = rows[0]["profile"].split()
    summary = " ".join(words[: len(words) // 2])  # the fake writes the same under both names
    assert rows[0]["profile"] == f"{summary} {summary}"
    assert any(f'{summary}"' in row["prompt"] for row in rows if row["side"] == "user")
    assert not any(rows[0]["profile"] in row["prompt"] for row in rows)


def test_a_failed_profile_has_a_fallback_and_is_all_that_a_rerun_asks(tmp_path):
    split = with_titles({3: "Mute"})
    first = run_stage(tmp_path, CLLMR, split=split, engine=SilentOnOneItem)
    assert (first.summary["failed"], first.summary["profiles"]["fallbacks"]) == (1, 1)
    assert [row["title"] for row in audited(tmp_path, first, "profiles") if row["status"] == "failed"] == ["Mute"]
    assert np.linalg.norm(first.evidence.text["profiles"].items, axis=1) == pytest.approx(np.ones(ITEMS))
    mended = run_stage(tmp_path, CLLMR, split=split)
    assert (mended.summary["asked"], mended.summary["profiles"]["fallbacks"]) == (1, 0)
    assert run_stage(tmp_path, CLLMR, split=split).summary["asked"] == 0


@pytest.mark.parametrize("size", ["brief", "full"])
def test_a_held_out_review_is_in_no_prompt(tmp_path, size):
    raw = demo.generate(60, 48).data
    train, rows = load_split(raw).train, raw.parts[TRAIN]
    ids = train.users.ids.take(train.edge_users), train.items.ids.take(train.edge_items)
    trained = set(zip(*(each.to_pylist() for each in ids), strict=True))
    reviews = ["visible" if (row["user"], row["item"]) in trained else "zanzibar" for row in rows.to_pylist()]
    split = load_split(replace(raw, parts={TRAIN: rows.append_column("review", pa.array(reviews))}))
    run_stage(tmp_path, judged("invgcllm-cllmr", additions=5), split=split, prompt_size=size)
    prompts = " ".join(asked(tmp_path))
    assert "zanzibar" in reviews
    assert "visible" in prompts
    assert "zanzibar" not in prompts


def test_the_whole_stage_is_refused_over_budget_before_any_prompt(tmp_path):
    spent = run_stage(tmp_path / "free", CLLMR).summary["tokens"]
    with pytest.raises(InputError, match="--llm-budget"):
        run_stage(tmp_path, CLLMR, llm={"llm_budget": spent - 1})
    assert asked(tmp_path) == []


def test_raw_text_needs_no_llm_and_ignores_supplied_user_profiles(tmp_path):
    split = small_split(user_text=NodeText(profiles=pa.array(["saw the test set"] * USERS)))
    prepared = run_stage(tmp_path, RAW, split=split, llm=NO_LLM)
    vectors = prepared.evidence.text["raw"]
    assert prepared.summary["asked"] == 0
    np.testing.assert_allclose(vectors.users, mean_of_items(vectors.items), rtol=1e-5)


def test_supplied_profiles_are_embedded_in_place_of_the_llms(tmp_path):
    users, items = (
        [f"{word} number{row}" for row in range(count)] for word, count in (("fan", USERS), ("tale", ITEMS))
    )
    split = small_split(
        user_text=NodeText(profiles=pa.array([None, *users[1:]])), item_text=NodeText(profiles=pa.array(items))
    )
    vectors, encoder = run_stage(tmp_path, CLLMR, split=split).evidence.text["profiles"], FakeEncoder("", 0)
    assert asked(tmp_path) == []
    np.testing.assert_array_equal(vectors.items, encoder.encode(items))
    np.testing.assert_array_equal(vectors.users[1:], encoder.encode(users[1:]))
    np.testing.assert_allclose(vectors.users[0], mean_of_items(vectors.items)[0], rtol=1e-5)


def test_users_profiles_are_written_from_supplied_item_profiles(tmp_path):
    split = small_split(item_text=NodeText(profiles=pa.array([f"tale {item}" for item in range(ITEMS)])))
    assert run_stage(tmp_path, CLLMR, split=split).summary["profiles"]["written"] == USERS
    assert all("tale " in prompt for prompt in asked(tmp_path))


def test_supplied_vectors_are_used_as_they_are_and_gaps_are_filled(tmp_path):
    random = np.random.default_rng(0)
    users, items = (random.random((count, 5), np.float32) for count in (USERS, ITEMS))
    items[0] = np.nan
    split = small_split(user_text=NodeText(vectors=users), item_text=NodeText(vectors=items))
    text = run_stage(tmp_path, CLLMR, RAW, split=split, llm=NO_LLM).evidence.text
    np.testing.assert_array_equal(text["profiles"].users, users)
    np.testing.assert_array_equal(text["profiles"].items[1:], items[1:])
    holders = split.train.edge_users[split.train.edge_items == 0]
    np.testing.assert_allclose(text["profiles"].items[0], users[holders].mean(0), rtol=1e-5)
    np.testing.assert_allclose(text["raw"].items[0], items[1:].mean(0), rtol=1e-5)
    assert np.isnan(items[0]).all()


def test_an_item_without_text_is_not_asked_about_and_still_has_a_vector(tmp_path):
    split = small_split(
        item_text=NodeText({"title": pa.array([None, " ", *(f"Film{item}" for item in range(2, ITEMS))])})
    )
    prepared = run_stage(tmp_path, CLLMR, split=split)
    assert [row["status"] for row in audited(tmp_path, prepared, "profiles")[:3]] == ["no text", "no text", "written"]
    assert np.isfinite(prepared.evidence.text["profiles"].items).all()
