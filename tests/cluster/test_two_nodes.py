"""A sweep on two nodes, with S3 and an MLflow server. It needs STEADYREC_TEST_CLUSTER=1 and moto_server on PATH."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
import pytest
from ray.cluster_utils import Cluster

from steadyrec.cluster.runtime import local_nodes
from steadyrec.tracking.store import Store, quiet_mlflow
from steadyrec.workspace import Workspace

pytestmark = pytest.mark.skipif(
    not os.environ.get("STEADYREC_TEST_CLUSTER"), reason="STEADYREC_TEST_CLUSTER is not set"
)

TRIALS = 8
SPACE = """
seeds: 1
methods:
  ease:
    ridge: {low: 5, high: 500, log: true}
  lightgcn: {epochs: 10, layers: [1, 2, 3]}
  invgcllm: {epochs: 10, layers: [1, 2, 3]}
  cllmr: {epochs: 10, layers: [1, 2, 3]}
"""


def kill_family(process_id):
    parent = psutil.Process(process_id)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def server(*command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **silent) as process:
        try:
            while True:
                assert process.poll() is None, f"{command} did not start"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            if process.poll() is None:
                kill_family(process.pid)


@pytest.fixture
def cluster(fresh_machine, tmp_path):
    """A head that runs no work, with the environment that points every process to it and to the two servers."""
    environment = {name: value for name, value in fresh_machine.environment.items() if not name.startswith("AWS_")}
    environment |= {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
    environment |= {"PYTHONPATH": str(Path(__file__).parents[1]), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment |= {name: value for name, value in os.environ.items() if name.startswith("RAY_AUTH_")}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, environment, clear=True))
        quiet_mlflow()
        storage = stack.enter_context(server("moto_server"))
        httpx.put(f"http://{storage}/bucket", trust_env=False, timeout=60).raise_for_status()
        places = [
            "--backend-store-uri",
            f"sqlite:///{tmp_path}/server.db",
            "--artifacts-destination",
            tmp_path / "files",
        ]
        tracking = stack.enter_context(server(sys.executable, "-m", "mlflow", "server", "--workers", "1", *places))
        os.environ["STEADYREC_HOME"] = f"s3://bucket/steadyrec?endpoint_override={storage}&scheme=http&region=us-east-1"
        os.environ["MLFLOW_TRACKING_URI"] = f"http://{tracking}"
        stack.enter_context(local_nodes(Workspace.open()))
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
        stack.callback(cluster.shutdown)
        os.environ["RAY_ADDRESS"] = cluster.address
        yield cluster


def test_a_sweep_survives_the_loss_of_its_only_worker(cluster, fresh_machine, tmp_path):
    (tmp_path / "space.yaml").write_text(SPACE)
    steadyrec = [sys.executable, "-m", "steadyrec"]
    command = [*steadyrec, "sweep", "demo", "--space", tmp_path / "space.yaml", "--trials", str(TRIALS), "--json"]
    command += ["--llm-engine", "fake_engine:FakeEngine", "--llm", tmp_path / "asked", "--llm-workers", "1"]
    worker, replaced = cluster.add_node(num_cpus=2), False
    with (tmp_path / "result.json").open("w") as output:
        sweep = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)
    try:
        for line in sweep.stderr:
            print(line, end="")
            if line.startswith("Trial 2,"):
                kill_family(worker.all_processes["raylet"][0].process.pid)
                cluster.remove_node(worker, allow_graceful=False)
                worker, replaced = cluster.add_node(num_cpus=2), True
        assert (sweep.wait(), replaced) == (0, True)
    finally:
        sweep.kill()

    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["trials"], result["alias"]) == (TRIALS, "champion")
    assert result["llm"]["asked"] > 0
    assert Workspace.open(result["folder"]).exists("report.html")
    store = Store.open(Workspace.open())
    with store.session() as client:
        runs = client.search_runs([store.experiment("demo")])
    assert [run.info.status for run in runs] == ["FINISHED"] * (1 + TRIALS)

    answer = json.loads(subprocess.check_output([*steadyrec, "recommend", "--user", "a stranger", "--json"]))
    assert len(answer["items"]) == 10
    assert fresh_machine.requests == []
