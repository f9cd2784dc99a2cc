"""Whole sweeps, on the demo's interactions with titles that are noise."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import steadyrec
from fake_engine import asked, fake_options
from small_data import demo_split
from steadyrec.reporting.results import RESULTS_FILE, SweepResults
from steadyrec.tracking.loading import load, resolve
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace

TESTS = Path(__file__).parents[1]
TRIALS = 8
SPACE = """
seeds: 2
shared: &quick {epochs: 12, learning_rate: {low: 0.03, high: 0.1}}
methods:
  popularity:
  ease: {ridge: {low: 5, high: 500}}
  lightgcn: *quick
  invgcllm: {<<: *quick, candidates: [10, 20], warm_up_steps: 5, score_steps: 5}
  cllmr: *quick
  diverging: {method: lightgcn, learning_rate: 1.0e+37}
"""


def write_data(folder, test_step=1):
    split, random = demo_split(), np.random.default_rng(0)
    folder.mkdir()
    parts = {"train": split.train.matrix, "validation": split.validation.relevant, "test": split.test.relevant}
    for name, matrix in parts.items():
        users, items = (each[:: test_step if name == "test" else 1] for each in matrix.nonzero())
        rows = {"user": split.train.users.ids.take(users), "item": split.train.items.ids.take(items)}
        pyarrow.csv.write_csv(pa.table(rows), folder / f"{name}.csv")
    titles = [" ".join(f"w{word}" for word in random.integers(500, size=4)) for _ in range(len(split.train.items))]
    pyarrow.csv.write_csv(pa.table({"item": split.train.items.ids, "title": titles}), folder.parent / "titles.csv")
    return folder


def stored(result):
    return SweepResults.read(Workspace.open(result["folder"]), RESULTS_FILE)


def runs_of(home, result):
    """The sweep's parent runs, and the names of their children."""
    with Store.open(Workspace.open(home)).session() as client:
        runs = client.search_runs([client.get_experiment_by_name(result["name"]).experiment_id])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {result["run_id"]}
    assert all(run.info.status != "RUNNING" for run in runs)
    return len(runs) - len(children), sorted(run.info.run_name for run in children)


@pytest.fixture(scope="module")
def swept(ray_session, tmp_path_factory):
    """A sweep of two trials, then extended."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "space.yaml").write_text(SPACE)
    data = write_data(folder / "noise")
    options = {"space": folder / "space.yaml", "home": folder / "home", "items": folder / "titles.csv"}
    options |= fake_options(folder).model_dump(exclude_defaults=True)
    short = steadyrec.sweep(data, trials=2, **options)
    first_trials, first_asked = stored(short).trials, asked(folder)
    return SimpleNamespace(**locals(), result=steadyrec.sweep(data, trials=TRIALS, **options))


def test_an_extended_sweep_has_exactly_its_trials_under_one_parent(swept):
    trials = stored(swept.result).trials
    assert swept.short["sweep"] == swept.result["sweep"]
    assert [trial.number for trial in trials] == list(range(TRIALS))
    assert trials[:2] == swept.first_trials
    assert [trial.method for trial in trials if trial.status == "failed"] == ["diverging"]
    names = [f"{trial.number:03d} {trial.method}" for trial in trials]
    assert runs_of(swept.options["home"], swept.result) == (1, names)


def test_the_llm_is_not_paid_for_methods_that_no_trial_reaches(swept):
    assert swept.first_asked == []
    assert "Not reached: lightgcn, invgcllm, cllmr" in swept.short["notes"][0]
    assert swept.result["llm"]["asked"] == len(asked(swept.folder)) > 0


def test_on_noise_the_verdict_is_that_the_llm_did_not_help(swept):
    results = stored(swept.result)
    assert results.verdict.llm_helped == "no"
    assert {each.control_of for each in results.finalists} == {None, "invgcllm", "cllmr"}
    assert "The LLM did not help" in Path(swept.result["report"]).read_text()


def test_the_champion_is_refitted_on_all_rows_and_keeps_its_held_out_scores(swept):
    workspace, split = Workspace.open(swept.options["home"]), demo_split()
    model = load(resolve(swept.result["model_uri"], None, workspace), workspace)
    assert model.history.nnz == split.train.matrix.nnz + split.validation.relevant.nnz + split.test.relevant.nnz
    assert model.metadata["test"] == swept.result["champion"]["test"]


def test_running_a_finished_sweep_again_asks_and_adds_nothing(swept, run_command):
    code, out, _ = run_command("sweep", swept.data, "--trials", TRIALS, *flags(swept.options))
    again = stored(swept.result)
    assert (code, again.llm["asked"], len(again.trials)) == (0, 0, TRIALS)
    assert f"Version {swept.result['version']} of noise" in out
    assert f"{again.champion} (champion" in out
    assert out.splitlines()[-1].split()[:3] == ["Serve:", "steadyrec", "serve"]


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def test_a_sweep_survives_three_deaths_and_no_choice_reads_the_test_rows(swept, ray_session, tmp_path):
    """Against the first sweep, this one has other test rows, another process and hash seed, and a rough life."""
    data, home = write_data(tmp_path / "other", test_step=2), swept.options["home"]
    command = [
        sys.executable,
        TESTS.parent / "jobs/sweep.py",
        data,
        f"--trials={TRIALS}",
        "--seeds=1",
        "--json",
        *flags(swept.options),
    ]
    environment = os.environ | {"RAY_ADDRESS": ray_session, "PYTHONHASHSEED": "12345", "PYTHONPATH": str(TESTS)}

    def files(pattern):
        return [path for path in home.glob(f"sweeps/*/{pattern}") if swept.result["sweep"] not in path.parts]

    finished = {}
    for pattern, count, death in (
        ("trials/*.json", 2, signal.SIGKILL),
        ("trials/*.json", 4, signal.SIGINT),
        ("finals/*.json", 8, signal.SIGKILL),
    ):
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            while len(files(pattern)) < count and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(death)
        assert process.returncode in (-death, 128 + death)
        assert not files(RESULTS_FILE)
        finished = {path: path.read_bytes() for path in files("trials/*.json")} | finished
    result = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)

    assert all(path.read_bytes() == content for path, content in finished.items())
    ours, theirs = stored(result).trials, stored(swept.result).trials
    assert runs_of(home, result) == (1, [f"{trial.number:03d} {trial.method}" for trial in theirs])
    chosen = {"method", "settings", "validation", "choices"}
    assert [trial.model_dump(include=chosen) for trial in ours] == [
        trial.model_dump(include=chosen) for trial in theirs
    ]
    for fact in ("method", "members", "validation"):
        assert result["champion"][fact] == swept.result["champion"][fact]
    assert result["champion"]["test"] != swept.result["champion"]["test"]

    def vectors(result):
        return [path.read_bytes() for path in sorted(Path(result["folder"]).glob("models/?????/arrays*"))]

    assert vectors(result) == vectors(swept.result) != []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--space", "defualt"], "Did you mean 'default'"),
        (["--trials", "0"], "trials"),
        (["--time-budget", "soon"], "time_budget"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_is_refused_before_any_work(run_command, tmp_path, arguments, message):
    code, out, error = run_command("sweep", *arguments, "--home", tmp_path)
    assert (code, out, len(error.splitlines())) == (2, "", 1)
    assert message in error
    assert not (tmp_path / "sweeps").exists()
