"""The Ray Serve application. `build` is the `import_path` of serve/config.yaml."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from ray.experimental import internal_kv
from ray.serve.context import _get_global_client

from steadyrec.cluster.resources import capacity
from steadyrec.errors import InputError
from steadyrec.serving.access import is_loopback, key_digest
from steadyrec.serving.live import LiveModel
from steadyrec.serving.metrics import Metrics
from steadyrec.serving.options import ModelChoice, ReplicaOptions
from steadyrec.serving.routes import create_app
from steadyrec.settings import check_names
from steadyrec.tracking.loading import Reference, resolve
from steadyrec.workspace import Workspace

POLL_SECONDS = 2
MAX_ONGOING_REQUESTS = 128
_SECONDS_UNTIL_A_PEER_IS_GONE = 15


def build(arguments: dict[str, Any]) -> serve.Application:
    """The application for a Serve instance that is running. The arguments are `home` and the options of its groups."""
    options = dict(arguments)
    workspace = Workspace.open(options.pop("home", None))
    check_names(options, ModelChoice, ReplicaOptions)
    choice, replicas = ModelChoice.pick(options), ReplicaOptions.pick(options)
    host = bound_host()
    if host is None:
        raise InputError("Ray Serve is not running. Use `steadyrec serve`, or `serve run` with serve/config.yaml.")
    check_token()
    digest = key_digest(host)

    actor: dict[str, Any] = {"num_cpus": 1}
    if is_loopback(host):
        # The proxy can reach only its own machine. There, reserving CPUs would stop a sweep from running alongside.
        actor = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
    stores = {name: os.environ[name] for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI") if name in os.environ}
    deployment = serve.deployment(
        serve.ingress()(Endpoint),
        name="Endpoint",
        ray_actor_options=actor | {"runtime_env": {"env_vars": stores}},
        autoscaling_config={
            "min_replicas": replicas.min_replicas,
            "max_replicas": replicas.max_replicas or max(replicas.min_replicas, capacity().cpus // 2, 2),
            "target_ongoing_requests": 16,
            "metrics_interval_s": 2,
            "look_back_period_s": 10,
            "upscale_delay_s": 10,
            "downscale_delay_s": 300,
        },
        max_ongoing_requests=MAX_ONGOING_REQUESTS,
        max_queued_requests=replicas.max_queue,
        backpressure_config={"retry_after_s": 1},
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.2,
        graceful_shutdown_timeout_s=5,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
    )
    return deployment.bind(resolve(choice.model, choice.name, workspace), workspace, replicas.exact, digest)


def bound_host() -> str | None:
    """Where the cluster's Serve instance listens, if it has one. Serve has no public way to ask."""
    # Unless it is connected, Serve would start a Ray of its own.
    client = _get_global_client(raise_if_no_controller_running=False) if ray.is_initialized() else None
    return (client.http_config.host or "0.0.0.0") if client else None


def check_token() -> None:
    if not is_token_auth_enabled():
        raise InputError("Serving needs Ray's token authentication: each replica opens a port on every interface.")


class Endpoint:
    """One replica."""

    async def __init__(  # type: ignore[misc]
        self, reference: Reference, workspace: Workspace, exact: bool, digest: bytes | None
    ) -> None:
        context = serve.get_replica_context()
        self._prefix = f"steadyrec/metrics/{context.app_name}/".encode()
        self._key = self._prefix + context.replica_id.unique_id.encode()
        self._digest = digest
        self._live = await asyncio.to_thread(LiveModel, reference, workspace, exact)
        self._metrics = Metrics(self._live, context.replica_id.unique_id, self._metrics_of_peers)
        # Apart, because loading a model or waiting for MLflow can take a long time.
        for duty in (self._live.refresh, self._share_metrics):
            threading.Thread(target=_repeat, args=[duty], daemon=True).start()

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._live, self._metrics, self._digest)

    async def describe(self) -> dict[str, Any]:
        return self._live.describe()

    def _share_metrics(self) -> None:
        internal_kv._internal_kv_put(self._key, b"%f %b" % (time.time(), self._metrics.snapshot()))

    def _metrics_of_peers(self) -> Iterator[bytes]:
        for key in set(internal_kv._internal_kv_list(self._prefix)) - {self._key}:
            written, _, snapshot = (internal_kv._internal_kv_get(key) or b"0").partition(b" ")
            if time.time() - float(written) < _SECONDS_UNTIL_A_PEER_IS_GONE:
                yield snapshot
            else:
                internal_kv._internal_kv_del(key)


def _repeat(duty: Callable[[], None]) -> None:
    while True:
        try:
            duty()
        except Exception:
            logging.getLogger("ray.serve").exception("A background task failed, and will be tried again.")
        time.sleep(POLL_SECONDS)
