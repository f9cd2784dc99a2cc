"""Joining a Ray cluster, or starting a private one that keeps to this machine."""

import logging
import os
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants, services
from ray._private.parameter import RayParams

from steadyrec.cluster import watchdog
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.workspace import Workspace

_LOCAL_ENVIRONMENT = {
    # Despite its name, this is what keeps Ray on loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    # Under `uv run`, Ray would build a second environment for its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_DASHBOARD_HOME = Path(__file__).with_name("dashboard_home")
# Workers' output stays in Ray's log folder; their exceptions still reach the caller.
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def connect(workspace: Workspace) -> bool:
    """Join the user's cluster, or else start a private one. Idempotent. Says whether this call started a Ray."""
    if join():
        return False
    start_local(workspace, include_dashboard=False)
    return True


def join() -> bool:
    """Join the cluster at RAY_ADDRESS, which Ray sets for a job. Says whether this process now has a cluster."""
    if ray.is_initialized():
        return True
    address = os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":
        return False
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(f"RAY_ADDRESS={address} is outside the cluster. Use `ray job submit`, or unset RAY_ADDRESS.")
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError) as error:
        raise SteadyrecError(f"Cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from None
    return True


def start_local(workspace: Workspace, **options: Any) -> Any:
    """Start a Ray on loopback that dies with this process, and return its context. `options` go to `ray.init`."""
    with watchdog.guarding_new_processes(), local_nodes(workspace):
        return ray.init("local", **_QUIET, **options)


@contextmanager
def local_nodes(workspace: Workspace) -> Iterator[None]:
    """Ray nodes started in here bind to loopback, make no outbound call and write nothing to the home folder."""
    os.environ.update(_LOCAL_ENVIRONMENT)
    # Ray read these two variables when it was imported.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    _choose_token()
    start_dashboard = services.start_api_server

    def start_dashboard_away_from_home(*arguments: Any, **keywords: Any) -> Any:
        # Every head has this process, dashboard or not, and no setting stops its cloud queries: see the file in that
        # folder. Only this process is moved, so that workers and jobs keep the user's caches and credentials.
        with patch.dict(os.environ, HOME=str(_DASHBOARD_HOME), PYTHONUSERBASE=site.getuserbase()):
            return start_dashboard(*arguments, **keywords)

    with (
        patch.dict(os.environ, STEADYREC_HOME=workspace.location),
        patch.object(services, "start_api_server", start_dashboard_away_from_home),
        # By default every Ray on the machine wants the same port, and the second one cannot take jobs.
        patch.object(RayParams, "__init__", partialmethod(RayParams.__init__, dashboard_agent_listen_port=0)),
    ):
        yield


def _choose_token() -> None:
    """Use the user's token if there is one, and else one that lives only in memory. Ray would write a file."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return
    standard = Path.home() / ".ray" / "auth_token"
    if standard.exists():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(standard)
    else:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
