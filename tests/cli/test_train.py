import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import steadyrec


def test_trains_saves_and_reports(run_command, tmp_path):
    arguments = "train", "demo", "--method", "lightgcn", "--set", "epochs=8", "--out", tmp_path
    code, output, _ = run_command(*arguments, "--json")
    result = json.loads(output)
    assert code == 0
    assert result["synthetic"]
    assert result["seconds_per_epoch"] > 0
    assert result["test"]["recall@20"] > steadyrec.train("demo", "popularity")["test"]["recall@20"]
    assert result["test"] == steadyrec.train("demo", "lightgcn", {"epochs": 8})["test"]
    assert steadyrec.Recommender.load(tmp_path).recommend("u001", k=3)["source"] == "user"
    assert f"{result['test']['ndcg@20']:.4f}" in run_command(*arguments)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.csv", "--method", "ease"], "missing.csv"),
        (["demo", "--method", "easy"], "Did you mean 'ease'"),
        (["demo", "--method", "lightgcn", "--set", "layers"], "KEY=VALUE"),
        (["demo", "--method", "lightgcn", "--set", "layers=many"], "Invalid layers"),
        (["demo", "--method", "lightgcn", "--device", "tpu"], "no device 'tpu'"),
        (["demo", "--method", "ease", "--core", "999"], "999"),
        (["demo", "--method", "ease", "--out", __file__], "is a file"),
        (["demo", "--method", "cllmr", "--llm", "none"], "cllmr cannot run"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(run_command, arguments, cause):
    code, output, error = run_command("train", *arguments)
    assert (code, output) == (2, "")
    assert cause in error.splitlines()[-1]


def test_training_repeats_across_processes_and_needs_neither_ray_nor_mlflow(monkeypatch):
    script = (
        "import sys, steadyrec; print(steadyrec.train('demo', 'sgl', {'epochs': 4}, device='cpu')['test']);"
        "assert not {'ray', 'mlflow', 'transformers'} & set(sys.modules)"
    )
    monkeypatch.setenv("PYTHONHASHSEED", "123")
    elsewhere = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert elsewhere.strip() == str(steadyrec.train("demo", "sgl", {"epochs": 4}, device="cpu")["test"])


def test_the_documented_backbone_plugs_in_from_the_users_own_package(run_command, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (tmp_path / "my_package.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    command = re.search(r"^steadyrec (train .*my_package.*)$", page, re.MULTILINE)[1]
    result = json.loads(run_command(*command.split(), "--set", "epochs=4", "--json")[1])
    assert result["settings"]["fade"] == 0.3
    assert result["test"] != steadyrec.train("demo", "lightgcn", {"epochs": 4})["test"]
