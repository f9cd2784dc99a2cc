import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import ray

from ray_fixtures import listening_hosts, survivors
from steadyrec.cluster.runtime import connect
from steadyrec.errors import InputError
from steadyrec.workspace import Workspace

DRIVER = """
import os, pathlib, time
import ray
from steadyrec.cluster.runtime import connect
from steadyrec.workspace import Workspace

def work():
    print("a worker's noise")
    return os.environ["HOME"]

connect(Workspace.open())
home = ray.get(ray.remote(work).remote())
log = pathlib.Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs/dashboard.log")
while "Usage reporting is disabled" not in log.read_text():  # Logged just after the point of the cloud queries.
    time.sleep(0.1)
print(home, flush=True)
input()
"""


def test_private_ray_keeps_to_this_machine_and_dies_with_its_driver(fresh_machine):
    another_cluster = Path(fresh_machine.environment["RAY_TMPDIR"], "ray", "ray_current_cluster")
    another_cluster.parent.mkdir()
    another_cluster.write_text("127.0.0.1:1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", DRIVER], env=fresh_machine.environment, text=True, **pipes) as driver:
        try:
            workers_home = driver.stdout.readline().strip()
            processes = psutil.Process(driver.pid).children(recursive=True)
            hosts = listening_hosts([psutil.Process(driver.pid), *processes])
        finally:
            driver.kill()
        assert survivors(processes) == []
        assert driver.communicate() == ("", "")

    assert workers_home == str(fresh_machine.home)
    assert hosts == {"127.0.0.1"}
    assert fresh_machine.requests == []
    assert list(fresh_machine.home.iterdir()) == []


def test_connecting_again_changes_nothing(ray_session):
    stored = ray.put("kept")
    assert not connect(Workspace.open())
    assert ray.get(stored) == "kept"


def test_ray_address_is_joined(ray_session):
    script = (
        "import ray; from steadyrec.cluster.runtime import connect; from steadyrec.workspace import Workspace;"
        "connect(Workspace.open()); print(ray.get_runtime_context().gcs_address)"
    )
    environment = os.environ | {"RAY_ADDRESS": ray_session}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == ray_session


def test_a_dashboard_address_is_explained(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    with pytest.raises(InputError, match="ray job submit"):
        connect(Workspace.open())
