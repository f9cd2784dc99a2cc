import json
import signal
import socket
import subprocess
import sys

import httpx
import psutil

from ray_fixtures import listening_hosts, survivors
from small_sweep import DATA, sweep_results
from steadyrec.tracking.runs import SweepRun


def test_ui_shows_the_latest_sweep_on_loopback_until_it_is_stopped(workspace, fresh_machine):
    run = SweepRun(workspace, "films", "abc123", DATA, {})
    run.finish(sweep_results(trials=[]), {"report.html": b"the report"})
    command = [sys.executable, "-m", "steadyrec", "ui", "--port", "0", "--json", "--home", workspace.location]
    with subprocess.Popen(command, env=fresh_machine.environment, stdout=subprocess.PIPE) as ui:
        try:
            root, page = json.loads(ui.stdout.readline())["url"].split("/#")
            processes = psutil.Process(ui.pid).children(recursive=True)
            hosts = listening_hosts(processes)
            wanted = {"run_uuid": run.run_id, "path": "report.html"}
            report = httpx.get(f"{root}/get-artifact", params=wanted, trust_env=False, timeout=60)
        finally:
            ui.send_signal(signal.SIGTERM)

    assert page == f"/experiments/{run.experiment_id}/runs"
    assert report.text == "the report"
    assert hosts == {"127.0.0.1"}
    assert fresh_machine.requests == []
    assert survivors(processes) == []


def test_ui_names_a_busy_port_or_an_unused_workspace(workspace, tmp_path, run_command):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        code, _, error = run_command("ui", "--port", port, "--home", workspace.location)
    assert (code, error) == (2, f"Error: Port {port} cannot be used. Choose another with --port.\n")
    assert "no runs yet" in run_command("ui", "--home", tmp_path / "unused")[2]


def test_ui_points_to_a_tracking_server(monkeypatch, run_command, closed_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed_port}")
    assert run_command("ui")[:2] == (0, f"MLflow is at http://127.0.0.1:{closed_port}\n")
