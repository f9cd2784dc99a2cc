import json
import subprocess
import sys
from pathlib import Path

import pytest

from steadyrec.errors import InputError, SteadyrecError
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace

LOG_A_TRIAL = """
import json, sys
from small_sweep import DATA, trial
from steadyrec.tracking.runs import SweepRun
from steadyrec.workspace import Workspace

run = SweepRun(Workspace.open(), "films", sys.argv[1], DATA, {})
run.log_trial(trial(int(sys.argv[2])))

from mlflow.telemetry import get_telemetry_client
print(json.dumps([run.run_id, get_telemetry_client() is None]))
"""


def test_four_trials_of_two_sweeps_share_a_new_store(fresh_machine, tmp_path):
    environment = fresh_machine.environment | {"PYTHONPATH": str(Path(__file__).parents[1])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    writers = [
        subprocess.Popen([sys.executable, "-c", LOG_A_TRIAL, sweep, number], env=environment, cwd=tmp_path, **pipes)
        for sweep in "ab"
        for number in "01"
    ]
    outputs, errors = zip(*(writer.communicate() for writer in writers), strict=True)
    assert errors == ("",) * 4
    parents, telemetry_is_off = zip(*map(json.loads, outputs), strict=True)

    store = Store.open(Workspace.open(environment["STEADYREC_HOME"]))
    with store.session() as client:
        runs = client.search_runs([store.experiment("films")])
    children = [run for run in runs if run.info.run_id not in parents]
    assert len(set(parents)) == 2
    assert sorted(run.data.tags["mlflow.parentRunId"] for run in children) == sorted(parents)
    assert {run.info.status for run in children} == {"FINISHED"}
    assert all(telemetry_is_off)
    assert fresh_machine.requests == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "workspace"]
    assert list(fresh_machine.home.iterdir()) == []


def test_an_interrupted_first_use_leaves_no_half_made_store(tmp_path, monkeypatch):
    def interrupt(engine):
        raise KeyboardInterrupt

    monkeypatch.setattr("mlflow.store.db.utils._upgrade_db", interrupt)
    store = Store.open(Workspace.open(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        store.experiment("films")
    assert store.is_unused


def test_a_deleted_experiment_is_restored(workspace, client):
    store = Store.open(workspace)
    experiment = store.experiment("films")
    client.delete_experiment(experiment)
    assert store.experiment("films") == experiment
    assert client.get_experiment(experiment).lifecycle_stage == "active"


def test_a_storage_uri_needs_a_tracking_uri():
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        Store.open(Workspace.open("s3://bucket/steadyrec"))


def test_a_server_that_is_down_is_one_line_without_its_password(tmp_path, monkeypatch, closed_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{closed_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(SteadyrecError, match=f"127.0.0.1:{closed_port}") as raised:
        Store.open(Workspace.open(tmp_path)).experiment("films")
    assert "secret" not in str(raised.value)
    assert "\n" not in str(raised.value)
