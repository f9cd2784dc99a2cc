import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import steadyrec
from fake_engine import asked
from small_stage import judged, run_stage, small_split
from steadyrec.data.dataset import NodeText
from steadyrec.errors import InputError
from steadyrec.llm.options import LLMOptions
from steadyrec.models.invgcllm.scores import causal_scores
from steadyrec.models.methods import recipe_for
from steadyrec.prepare import scores
from steadyrec.prepare.evidence import obstacle
from steadyrec.prepare.stored import read_arrays
from steadyrec.workspace import Workspace

USERS, ITEMS = small_split().train.matrix.shape
NO_TEXT = {"item_text": NodeText()}


def test_recipes_without_an_llm_import_neither_ray_nor_transformers(tmp_path):
    code = """
import sys
from steadyrec.data.load import load_split
from steadyrec.models.methods import recipe_for
from steadyrec.prepare.evidence import LLMOptions, PrepareOptions, Workspace, prepare
recipes = recipe_for("ease"), recipe_for("invgcn", {"scorer": "random"})
prepared = prepare(load_split("demo"), recipes, LLMOptions(), PrepareOptions(), Workspace.open(sys.argv[1]))
print(len(prepared.evidence.causal), prepared.summary["asked"], *{"ray", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split() == ["1", "0"]


@pytest.mark.parametrize(
    ("method", "settings", "fields", "llm", "reason"),
    [
        ("lightgcn", {}, NO_TEXT, "none", None),
        ("invgcllm", {"edits": "score"}, NO_TEXT, "none", None),
        ("invgcllm", {}, NO_TEXT, None, "needs item text"),
        ("invgcllm", {}, {}, "none", "--llm is none"),
        ("cllmr", {}, {}, None, None),
        ("cllmr", {}, {}, "none", "--llm is none"),
        ("cllmr", {"text": "raw"}, {}, "none", None),
        ("cllmr", {"text": "raw"}, NO_TEXT, None, "needs item text"),
        (
            "cllmr",
            {},
            {"item_text": NodeText({"title": pa.array([" ", None] * ITEMS)[:ITEMS]})},
            None,
            "needs item text",
        ),
        ("cllmr", {}, {"item_text": NodeText(profiles=pa.array(["寿司"] * ITEMS))}, "none", None),
        ("cllmr", {}, {"item_text": NodeText(vectors=np.ones((ITEMS, 3)))}, "none", None),
        ("cllmr", {}, {"user_text": NodeText(vectors=np.ones((USERS, 3)))}, None, "of the same width"),
    ],
)
def test_an_obstacle_says_why_a_method_is_left_out(method, settings, fields, llm, reason):
    found = obstacle(recipe_for(method, settings), small_split(**fields), LLMOptions(llm=llm))
    assert reason in found if reason else found is None


def test_mistakes_are_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="invgcllm cannot run: its judge needs item text"):
        run_stage(tmp_path, judged(), split=small_split(**NO_TEXT))
    with pytest.raises(InputError, match="--prompts"):
        run_stage(tmp_path, judged(), prompts=tmp_path / "missing")
    assert list(tmp_path.iterdir()) == []


def test_a_control_gets_scores_without_verdicts(tmp_path):
    (causal,) = run_stage(tmp_path, judged(edits="score")).evidence.causal.values()
    assert (len(causal.logits), causal.spurious, asked(tmp_path)) == (small_split().train.matrix.nnz, None, [])


def test_several_settings_are_scored_as_ray_tasks(tmp_path, ray_session, monkeypatch):
    train, settings = small_split().train, [judged(scorer="random", environments=count).causal for count in (2, 3)]
    in_this_process = []

    def watched(*arguments):
        in_this_process.append(arguments)
        return causal_scores(*arguments)

    monkeypatch.setattr(scores, "causal_scores", watched)
    found = scores.stored_scores(train, settings, Workspace.open(tmp_path), seed=4)
    assert (len(found), in_this_process) == (2, [])
    np.testing.assert_array_equal(found[settings[1].key].logits, causal_scores(train, settings[1], 4).logits)


def test_causal_scores_are_trained_on_the_device_that_was_asked_for(tmp_path, monkeypatch):
    devices = []

    def watched(train, settings, seed, device):
        devices.append(device)
        return causal_scores(train, settings, seed, device)

    monkeypatch.setattr(scores, "causal_scores", watched)
    steadyrec.train("demo", "invgcn", {"epochs": 1, "scorer": "random"}, device="cpu", home=tmp_path)
    assert devices == ["cpu"]


def test_arrays_of_format_1_still_open():
    folder = Workspace.open(Path(__file__).with_name("format_1")) / "scores"
    logits, users = read_arrays(folder, "sample", "logits", "user_vectors")
    assert (logits.tolist(), users.shape) == ([0.5, -1.0, 2.0], (2, 2))


def test_newer_or_damaged_arrays_are_refused(tmp_path):
    file = Path(shutil.copy(Path(__file__).with_name("format_1") / "scores" / "sample.npz", tmp_path))
    whole, newer = file.read_bytes(), io.BytesIO()
    np.savez(newer, format=2)
    flipped = whole.replace(np.float32(0.5).tobytes(), np.float32(0.7).tobytes())
    for content, message in (
        (newer.getvalue(), "Upgrade"),
        (whole[:99], "damaged"),
        (b"", "damaged"),
        (flipped, "damaged"),
    ):
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_arrays(Workspace.open(tmp_path), "sample", "logits")
