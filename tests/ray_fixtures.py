"""The Ray that the tests share."""

import os
import socketserver
import threading
import time
from contextlib import suppress
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil
import pytest


@pytest.fixture(scope="session")
def ray_session(_scratch_workspace):
    """A local Ray with two CPUs and no GPU, which `connect` then finds running.

    Yields its address. A subprocess joins it when given that as RAY_ADDRESS on top of this process's environment.
    """
    import ray

    from steadyrec.cluster.runtime import start_local
    from steadyrec.workspace import Workspace

    ray.shutdown()  # A test without this fixture may have started one.
    context = start_local(Workspace.open(), include_dashboard=False, num_cpus=2, num_gpus=0)
    yield context.address_info["gcs_address"]
    ray.shutdown()


@pytest.fixture
def fresh_machine(tmp_path):
    """The environment of a new user: an empty home folder and no Ray or MLflow settings.

    HTTP requests for other hosts go to a proxy on loopback, which lists them in `requests` and forwards none.
    """
    requests = []

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline().decode().strip())

    home = tmp_path / "home"
    home.mkdir()
    dropped = ("RAY_", "MLFLOW_", "XDG_", "DO_NOT_TRACK", "PYTEST_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(dropped)}
    # Ray's sockets need a shorter path than pytest's.
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy, TemporaryDirectory(dir="/tmp") as scratch:
        threading.Thread(target=proxy.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_address[1]}"
        environment |= {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        environment |= {"HOME": str(home), "STEADYREC_HOME": str(tmp_path / "workspace"), "RAY_TMPDIR": scratch}
        yield SimpleNamespace(environment=environment, home=home, requests=requests)
        proxy.shutdown()


def listening_hosts(processes):
    """The addresses on which these processes accept TCP connections."""
    hosts = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            hosts |= {link.laddr.ip for link in process.net_connections("tcp") if link.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}


def survivors(processes, seconds=40):
    """Those of the processes that are still running after a wait. One that only awaits its parent has ended."""

    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while (processes := list(filter(running, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return processes
