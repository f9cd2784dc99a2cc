"""The endpoint on real Ray Serve, started in both ways."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

import grpc
import httpx
import psutil
import pytest
import yaml

import steadyrec
from ray_fixtures import survivors
from small_models import ids, small_model
from steadyrec.cluster.haproxy import private_haproxy_files
from steadyrec.errors import InputError
from steadyrec.serving import deployment
from steadyrec.serving.access import is_loopback
from steadyrec.serving.network import FAST_SETTINGS, free_port, serve_settings
from steadyrec.serving.routes import MAX_BODY_BYTES

CONFIG = Path(__file__).parents[2] / "serve" / "config.yaml"
EXPECTED = {str(version): ids(small_model(seed=version).recommend("1")) for version in (1, 2)}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="HAProxy comes with Ray on Linux only")


@pytest.fixture
def haproxy_files():
    with private_haproxy_files() as variables:
        yield variables


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    pytest.fail("It never happened.")


@contextmanager
def process(command, **options):
    # A shell's background job ignores Ctrl-C, and so would its children.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    started = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    try:
        yield started
    finally:
        if started.poll() is None:
            started.send_signal(signal.SIGINT)
            started.communicate(timeout=60)


@contextmanager
def load(client, resend=False):
    """Keep asking, and count the replies by status, version, and whether the items are that version's."""
    replies, done = Counter(), Event()

    def ask():
        while not done.wait(0.01):
            try:
                reply = client.post("/recommend", json={"user": 1})
            except httpx.RemoteProtocolError:  # A kept-alive connection was closed, so a client asks once more.
                if not resend:
                    raise
                reply = client.post("/recommend", json={"user": 1})
            version = reply.is_success and reply.json()["model_version"]
            replies[reply.status_code, version, version and ids(reply.json()) == EXPECTED[version]] += 1

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            yield replies
        finally:
            done.set()
    for asker in askers:
        asker.result()


def versions(client):
    """What each replica serves, by the metrics."""
    return dict(re.findall(r'steadyrec_model_info{replica="(\w+)",version="(\w+)"}', client.get("/metrics").text))


def check_that_wide_ports_need_the_token(processes):
    """Reads the socket table, and calls on loopback whatever other machines could reach."""
    checked = 0
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            for link in each.net_connections("tcp"):
                if link.status == psutil.CONN_LISTEN and not is_loopback(link.laddr.ip.removeprefix("::ffff:")):
                    address, checked = f"127.0.0.1:{link.laddr.port}", checked + 1
                    if "ServeReplica" in each.cmdline()[0]:
                        with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as refusal:
                            channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=30)
                        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
                    else:
                        assert "HAProxyManager" in each.cmdline()[0]
                        assert httpx.get(f"http://{address}/metrics", trust_env=False).status_code == 401
    assert checked


def test_the_command_from_start_to_stop(workspace, fresh_machine):
    port = free_port("127.0.0.1", 0)
    command = [sys.executable, "-m", "steadyrec", "serve", "--port", str(port), "--min-replicas", "2"]
    with (
        process([*command, "--home", workspace.location], env=fresh_machine.environment) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
    ):
        assert server.stdout.readline().startswith(f"Serving version 1 of films at http://127.0.0.1:{port}.")
        family = psutil.Process(server.pid).children(recursive=True)
        check_that_wide_ports_need_the_token([psutil.Process(server.pid), *family])
        assert client.post("/recommend", content=b" " * 2 * MAX_BODY_BYTES).status_code == 413

        with load(client) as replies:
            for move, version in ((steadyrec.promote, "2"), (steadyrec.rollback, "1")):
                move(home=workspace.location)
                wait_for(lambda: list(versions(client).values()) == [version] * 2)  # noqa: B023
        assert set(replies) == {(200, "1", True), (200, "2", True)}

        first_replicas = set(versions(client))
        [victim, _] = [each for each in family if each.is_running() and each.name().startswith("ray::ServeRepli")]
        victim.kill()
        assert survivors([victim]) == []
        with load(client, resend=True) as replies:
            wait_for(lambda: set(versions(client)) - first_replicas)
        assert set(replies) == {(200, "1", True)}

        family += psutil.Process(server.pid).children(recursive=True)
        [haproxy, *_] = [each for each in family if each.is_running() and each.name() == "haproxy" and each.cmdline()]
        files = Path(haproxy.cmdline()[haproxy.cmdline().index("-f") + 1])
        server.terminate()
        printed, _ = server.communicate(timeout=60)
    assert (server.returncode, printed.splitlines()[-1]) == (0, "Stopped.")
    assert (survivors(family), files.exists(), fresh_machine.requests) == ([], False, [])
    assert not list(fresh_machine.home.iterdir())


def test_the_config_file_with_a_key_and_a_full_queue(ray_session, workspace, tmp_path_factory, haproxy_files):
    config = yaml.safe_load(CONFIG.read_text())
    settings = config["controller_options"]["runtime_env"]["env_vars"]
    assert (settings, config["http_options"]["host"]) == (FAST_SETTINGS, "127.0.0.1")
    port = config["http_options"]["port"] = free_port("127.0.0.1", 0)
    settings |= serve_settings("127.0.0.1", haproxy_files)  # free ports
    config["applications"][0]["args"] = {"home": workspace.location, "max_queue": 1, "max_replicas": 1}
    config["applications"][0]["runtime_env"] = {"env_vars": {"STEADYREC_API_KEY": "secret"}}
    file = tmp_path_factory.mktemp("serve") / "config.yaml"
    file.write_text(yaml.safe_dump(config))

    command = [Path(sys.executable).with_name("serve"), "run", file]
    with (
        process(command, env=os.environ | {"RAY_ADDRESS": ray_session}),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
    ):
        wait_for(lambda: client.get("/health").is_success)
        check_that_wide_ports_need_the_token(psutil.Process().children(recursive=True))
        assert client.post("/recommend", json={"user": 1}).status_code == 401
        client.headers["x-api-key"] = "secret"
        assert ids(client.post("/recommend", json={"user": 1}).json()) == EXPECTED["1"]

        with holding_every_slot(port):
            wait_for(lambda: client.post("/recommend", json={}, timeout=0.5).status_code == 503)
        wait_for(lambda: client.post("/recommend", json={}).is_success)


@contextmanager
def holding_every_slot(port):
    """Requests whose bodies have yet to arrive, enough to fill a replica and its queue of one."""
    head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nX-API-Key: secret\r\nContent-Length: 2\r\n\r\n"
    with ExitStack() as connections:
        for _ in range(deployment.MAX_ONGOING_REQUESTS + 20):
            connections.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(head)
            time.sleep(0.005)
        yield


@pytest.mark.parametrize(
    ("host", "token", "cause"),
    [("0.0.0.0", True, "STEADYREC_API_KEY"), ("127.0.0.1", False, "token"), (None, True, "not running")],
)
def test_the_application_refuses_an_unsafe_serve(monkeypatch, host, token, cause):
    monkeypatch.delenv("STEADYREC_API_KEY", raising=False)
    monkeypatch.setattr(deployment, "bound_host", lambda: host)
    monkeypatch.setattr(deployment, "is_token_auth_enabled", lambda: token)
    with pytest.raises(InputError, match=cause):
        deployment.build({})
