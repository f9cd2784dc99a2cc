import json
from dataclasses import replace

import numpy as np
import pytest

from fake_engine import FakeEngine, asked
from small_data import demo_split, training_set
from small_stage import audited, judged, run_stage, small_split
from steadyrec.data.demo import spurious_edges
from steadyrec.models.invgcllm.candidates import candidate_edges


class AlwaysYes(FakeEngine):
    def weigh(self, conversation, adapter):
        return 0.97


class NoLabelForHorror(FakeEngine):
    def weigh(self, conversation, adapter):
        return None if "(Horror)" in conversation[-1]["content"] else super().weigh(conversation, adapter)


def only(prepared):
    (causal,) = prepared.evidence.causal.values()
    return causal


def test_a_judge_that_reads_genres_removes_planted_edges(tmp_path):
    split, recipe = demo_split(), judged(candidates=200)
    prepared = run_stage(tmp_path, recipe, split=split)
    judge, planted = prepared.summary["judge"], spurious_edges(split.train)
    bottom = candidate_edges(split.train, only(prepared).logits, 200)[1]
    removed = bottom[only(prepared).spurious[bottom]]
    assert judge["trusted"]
    assert judge["removed"] == len(removed) == len(recipe.inputs(split.train, prepared.evidence, 0).edits.removed)
    assert planted[removed].mean() > 2 * planted[bottom].mean()
    assert json.loads(json.dumps(prepared.summary, allow_nan=False))["samples"]["verdicts"][0]["removed"]


def test_a_judge_at_chance_makes_no_edits_and_is_asked_no_verdicts(tmp_path, capsys):
    prepared = run_stage(tmp_path, judged(additions=5), engine=AlwaysYes)
    assert "no better than chance, so it makes no edits" in capsys.readouterr().err
    assert (only(prepared).spurious.any(), len(only(prepared).additions)) == (False, 0)
    assert list(prepared.summary["steps"]) == ["calibration"]
    assert run_stage(tmp_path, judged(additions=5), engine=AlwaysYes, llm={"llm_budget": 0}).summary["asked"] == 0


def test_a_graph_without_non_edges_cannot_measure_the_judge_and_gets_no_edits(tmp_path):
    train = training_set(np.ones((10, 3)), {"title": ["Alien", "Dune", "Heat"]})
    prepared = run_stage(tmp_path, judged(scorer="random", additions=3), split=replace(small_split(), train=train))
    assert (prepared.summary["judge"]["auc"], asked(tmp_path), only(prepared).spurious.any()) == (None, [], False)


def test_a_failed_verdict_is_never_an_edit(tmp_path):
    run_stage(tmp_path, judged(candidates=1))  # stores the calibration
    prepared = run_stage(tmp_path, judged(), engine=NoLabelForHorror)
    train, judge = small_split().train, prepared.summary["judge"]
    failed = [row for row in audited(tmp_path, prepared, "verdicts") if row["decision"] == "failed"]
    assert len(failed) == judge["failed"] > 0
    ids = train.users.ids.take(train.edge_users), train.items.ids.take(train.edge_items)
    marked = set(zip(*(each.filter(only(prepared).spurious).to_pylist() for each in ids), strict=True))
    assert not marked & {(row["user"], row["item"]) for row in failed}
    mended = run_stage(tmp_path, judged()).summary
    assert mended["asked"] == len(failed)
    assert mended["judge"]["removed"] > judge["removed"]


def test_settings_are_judged_together_and_each_alone_then_asks_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("steadyrec.cluster.runtime.join", lambda: False)
    recipes = judged(), judged(candidates=10), judged(environments=2)
    together = run_stage(tmp_path, *recipes)
    assert len(together.evidence.causal) == 2
    assert len(asked(tmp_path)) == len(set(asked(tmp_path)))
    monkeypatch.setattr("steadyrec.prepare.scores.causal_scores", None)
    train = small_split().train
    for recipe in recipes:
        alone = run_stage(tmp_path, recipe)
        assert alone.summary["asked"] == 0
        edits = (recipe.inputs(train, each.evidence, 0).edits.removed for each in (alone, together))
        np.testing.assert_array_equal(*edits)


def test_no_prompt_has_its_item_in_the_history_and_calibration_is_apart(tmp_path):
    rows = audited(tmp_path, run_stage(tmp_path, judged(additions=10), prompt_size="full"), "verdicts")
    assert {row["candidate"] for row in rows} == {
        "bottom",
        "top",
        "proposed",
        "calibration edge",
        "calibration non-edge",
    }
    assert all(row["prompt"].count(row["title"]) == 1 for row in rows)
    assert len({(row["user"], row["item"]) for row in rows}) == len(rows)
    assert all("Causal score: low" in row["prompt"] for row in rows if row["candidate"].startswith(("bottom", "calib")))


def test_additions_are_unseen_pairs_that_the_judge_accepted(tmp_path):
    train, recipe = small_split().train, judged(additions=40)
    prepared = run_stage(tmp_path, recipe)
    users, items = recipe.inputs(train, prepared.evidence, 0).edits.added.T
    added = set(zip(train.users.ids.take(users).to_pylist(), train.items.ids.take(items).to_pylist(), strict=True))
    accepted = {
        (row["user"], row["item"]) for row in audited(tmp_path, prepared, "verdicts") if row["decision"] == "add"
    }
    assert 0 < len(added) == len(users) < prepared.summary["judge"]["proposed_judged"]
    assert added <= accepted
    assert not train.matrix[users, items].any()


@pytest.mark.parametrize("most", [1, 10])
def test_past_the_limit_only_the_most_extreme_candidates_are_judged(tmp_path, capsys, most):
    prepared = run_stage(tmp_path, judged(), max_verdicts=most)
    judge = prepared.summary["judge"]
    assert judge["bottom_judged"] + judge["top_judged"] == most
    assert f"{judge['over_limit']} candidates past --max-verdicts" in capsys.readouterr().err
    bottom = candidate_edges(small_split().train, only(prepared).logits, 40)[1]
    assert not only(prepared).spurious[bottom[2 * most :]].any()
