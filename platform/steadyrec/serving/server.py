"""Runs the endpoint from start to stop."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from io import StringIO
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from steadyrec.cluster.haproxy import private_haproxy_files
from steadyrec.cluster.runtime import connect
from steadyrec.console import say
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.serving.deployment import POLL_SECONDS, bound_host, build, check_token
from steadyrec.serving.network import serve_settings
from steadyrec.workspace import Workspace

REQUEST_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Server:
    url: str
    handle: DeploymentHandle

    def describe(self) -> dict[str, Any]:
        return self.handle.describe.remote().result(timeout_s=30)

    def watch(self, version: str) -> None:
        """Say each change from this version on, and each problem, until interrupted."""
        before: dict[str, Any] = {"model_version": version, "problem": None}
        while True:
            time.sleep(POLL_SECONDS)
            with suppress(RayError, RayServeException, TimeoutError):  # while a replica restarts or is overloaded
                now = self.describe()
                if now["model_version"] != before["model_version"]:
                    say(f"Now serving version {now['model_version']}.")
                if now["problem"] not in (None, before["problem"]):
                    say(f"Still serving version {now['model_version']}. {now['problem']}")
                before = now


@contextmanager
def running(host: str, port: int, workspace: Workspace, options: dict[str, Any]) -> Iterator[Server]:
    """Start Serve and the application, and on the way out stop all that was started. `options` are `build`'s."""
    with ExitStack() as hushed, ExitStack() as started:
        if connect(workspace):
            started.callback(ray.shutdown)
        if threading.current_thread() is threading.main_thread():
            # Ray's own handler would cut requests short and leave HAProxy's files behind.
            started.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        haproxy_files = started.enter_context(private_haproxy_files())
        check_token()
        if bound_host() is not None:
            raise InputError("Ray Serve already runs on this cluster. Stop it, or add the application in config.yaml.")
        logging.getLogger("ray.serve").addFilter(_only_errors)
        started.callback(logging.getLogger("ray.serve").removeFilter, _only_errors)
        started.callback(serve.shutdown)
        # Ray prints a warning for each call that an orderly shutdown cuts off.
        started.callback(hushed.enter_context, redirect_stdout(StringIO()))
        try:
            serve.start(
                proxy_location="EveryNode" if host in ("0.0.0.0", "::") else "HeadOnly",
                http_options={"host": host, "port": port, "request_timeout_s": REQUEST_TIMEOUT_SECONDS},
                controller_options={"runtime_env": {"env_vars": serve_settings(host, haproxy_files)}},
            )
            handle = serve.run(build(options | {"home": workspace.location}), name="steadyrec")
        except (RayError, RuntimeError) as error:
            raise SteadyrecError(f"The endpoint did not start: {str(error).strip().splitlines()[-1]}") from None
        yield Server(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", handle)


def _only_errors(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR
