import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import steadyrec
from fake_engine import fake_options
from steadyrec.errors import InputError

SPACE = "methods: {cllmr: , invgcllm: {candidates: [20, 40], warm_up_steps: 2, score_steps: 2}}"


@pytest.fixture
def options(tmp_path):
    (tmp_path / "space.yaml").write_text(SPACE)
    return fake_options(tmp_path).model_dump(exclude_defaults=True) | {"home": tmp_path / "home"}


@pytest.fixture
def old_workspace(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "prepare" / "format_1", tmp_path / "old")


def test_after_prepare_training_asks_nothing_and_the_answers_can_be_exported(run_command, tmp_path, options):
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    code, output, notes = run_command("prepare", "demo", "--space", tmp_path / "space.yaml", *flags)
    assert code == 0
    assert all(words in output for words in ("demo (synthetic)", "user profiles", "AUC", "steadyrec export"))
    assert notes.count("To ask fake") == 1

    code, output, _ = run_command("export", "--out", tmp_path / "out", "--home", options["home"], "--json")
    profiles, verdicts = (pq.read_table(tmp_path / "out" / f"{name}.parquet") for name in ("profiles", "verdicts"))
    assert sorted(json.loads(output)["files"].values()) == sorted([len(profiles), len(verdicts)])
    assert profiles.select(["side", "id", "status"]).to_pylist()[0] == {
        "side": "item",
        "id": "m001",
        "status": "written",
    }
    titles = {row["id"]: row["title"] for row in profiles.to_pylist()}
    assert all(row["title"] == titles[row["item"]] and row["title"] in row["prompt"] for row in verdicts.to_pylist())

    settings = {"candidates": 20, "warm_up_steps": 2, "score_steps": 2, "epochs": 1}
    assert steadyrec.train("demo", "invgcllm-cllmr", settings, **options)["llm"]["asked"] == 0


def test_preparing_nothing_is_a_mistake(run_command, tmp_path, options):
    code, _, notes = run_command("prepare", "--space", tmp_path / "space.yaml", "--llm", "none")
    assert code == 2
    assert "Left out cllmr" in notes
    assert "needs anything prepared" in notes


def test_export_chooses_by_name_and_overwrites_nothing(tmp_path, options):
    out, home = tmp_path / "out", options["home"]
    with pytest.raises(InputError, match="No LLM stage has finished"):
        steadyrec.export(out, home=home)
    (tmp_path / "space.yaml").write_text("methods: [cllmr]")
    first, _ = (
        steadyrec.prepare_evidence("demo", tmp_path / "space.yaml", name=noun, noun=noun, **options)["llm"]["audit"]
        for noun in ("film", "book")
    )
    with pytest.raises(InputError, match="--name: film, book"):
        steadyrec.export(out, home=home)
    with pytest.raises(InputError, match="Did you mean 'film'"):
        steadyrec.export(out, name="films", home=home)
    assert steadyrec.export(out, name="film", home=home) == steadyrec.export(out, audit=first, home=home)
    with pytest.raises(InputError, match="already holds another profiles"):
        steadyrec.export(out, name="book", home=home)


def test_an_audit_of_format_1_still_exports(tmp_path, old_workspace):
    steadyrec.export(tmp_path / "out", home=old_workspace)
    (row,) = pq.read_table(tmp_path / "out" / "verdicts.parquet").to_pylist()
    assert (row["user"], row["title"], row["decision"]) == ("007", "Dune", "remove")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("summary.json", '{"format": 2}', "Upgrade"),
        ("summary.json", "[", "damaged"),
        ("verdicts.parquet", "PAR1", "damaged"),
    ],
)
def test_a_newer_or_damaged_audit_is_refused(tmp_path, old_workspace, file, content, message):
    next(old_workspace.glob(f"audits/*/{file}")).write_text(content)
    with pytest.raises(InputError, match=message):
        steadyrec.export(tmp_path / "out", home=old_workspace)
    assert not (tmp_path / "out").exists()
