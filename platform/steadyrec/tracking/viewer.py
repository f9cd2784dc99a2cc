"""MLflow's web interface over a store, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import requests

from steadyrec.cluster.watchdog import guarding_new_processes
from steadyrec.errors import InputError, SteadyrecError, without_password
from steadyrec.tracking.store import Store, quiet_mlflow

USUAL_PORT = 5000
_HOST = "127.0.0.1"


def start_viewer(store: Store, port: int | None) -> tuple[str, subprocess.Popen[bytes]]:
    """Start the interface, which ends with this process. Returns the page of the latest sweep's runs, once it is up."""
    port = _free_port(port)
    quiet_mlflow()
    environment = os.environ | {
        # With MLflow's defaults, four workers and a job runner take many times the memory and time to start.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # Not an argument, since it may hold a password.
        "MLFLOW_REGISTRY_STORE_URI": store.registry_uri,
    }
    artifacts = (store.workspace / "mlflow" / "artifacts").location
    options = ["--host", _HOST, "--port", str(port), "--workers", "1", "--artifacts-destination", artifacts]
    root = f"http://{_HOST}:{port}"
    with tempfile.TemporaryFile("a+") as log, guarding_new_processes(), requests.Session() as http:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *options], env=environment, stdout=log, stderr=log
        )
        http.trust_env = False  # A proxy cannot reach this machine's loopback.
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                return root + _latest_runs(http, f"{root}/api/2.0/mlflow"), server
            time.sleep(0.1)
        log.seek(0)
        reason = log.read().strip().rpartition("\n")[2]
    raise SteadyrecError(without_password(f"MLflow's interface did not start: {reason}"))


def _latest_runs(http: requests.Session, api: str) -> str:
    """The page of the experiment with the newest run. An experiment's own time does not move with its runs."""
    experiments = http.get(f"{api}/experiments/search", params={"max_results": 1000}).json().get("experiments", [])
    search: dict[str, Any] = {"experiment_ids": [each["experiment_id"] for each in experiments], "max_results": 1}
    runs = http.post(f"{api}/runs/search", json=search).json().get("runs", [])
    return "".join(f"/#/experiments/{run['info']['experiment_id']}/runs" for run in runs)


def _free_port(wanted: int | None) -> int:
    """The wanted port; or else the usual one, or any if that is taken."""
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"Port {wanted} cannot be used. Choose another with --port.")
