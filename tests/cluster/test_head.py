import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import ray

from ray_fixtures import listening_hosts, survivors

JOB = """
import json, os, ray
from steadyrec.cluster.runtime import connect
from steadyrec.workspace import Workspace

started = connect(Workspace.open())
print("FOUND", json.dumps([started, Workspace.open().location, os.environ["HOME"], os.getcwd()]))
"""


def test_jobs_reach_the_local_head_and_its_workspace(fresh_machine, tmp_path, ray_session):
    project = tmp_path / "project"
    project.mkdir()
    (project / "job.py").write_text(JOB)
    environment = fresh_machine.environment | {"STEADYREC_HOME": "../relative"}

    def run(*command):
        done = subprocess.run(command, env=environment, cwd=project, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def head(action):
        return run(sys.executable, "-m", "steadyrec.cluster.head", action)

    def submit(*options):
        output = run(Path(sys.executable).with_name("ray"), "job", "submit", *options, "--", "python", "job.py")
        return json.loads(output.partition("FOUND")[2].splitlines()[0])

    folder = Path(environment["RAY_TMPDIR"], "ray")
    try:
        assert head("start").endswith(head("start"))  # The second finds the first.
        process = psutil.Process(json.loads((folder / "steadyrec_head.json").read_text())["process"])
        in_place, uploaded = submit(), submit("--working-dir", ".")
        processes = [process, *process.children(recursive=True)]
        hosts = listening_hosts(processes)
        # With one Ray on the machine `--address auto` takes the raylet's address, and with several, the file's.
        (raylet,) = (each for each in process.children() if each.name() == "raylet")
        advertised = set(re.findall(r"--gcs-address=(\S+)", " ".join(raylet.cmdline())))
        assert advertised == {(folder / "ray_current_cluster").read_text()}
    finally:
        head("stop")

    assert in_place == [False, str(tmp_path / "relative"), str(fresh_machine.home), str(project)]
    assert uploaded[:3] == in_place[:3]
    assert hosts == {"127.0.0.1"}
    assert fresh_machine.requests == []
    assert [path.name for path in fresh_machine.home.rglob("*") if path.is_file()] == ["auth_token"]
    assert survivors(processes) == []
    assert not (folder / "ray_current_cluster").exists()
    assert ray.get(ray.remote(lambda: "another Ray still runs").remote()) == "another Ray still runs"
