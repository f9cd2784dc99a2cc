"""A Ray head on this machine for `ray job submit`: `python -m steadyrec.cluster.head start|stop`."""

import argparse
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from filelock import FileLock
from ray._common.utils import get_ray_address_file
from ray._private import services
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

from steadyrec.cluster.haproxy import private_haproxy_files
from steadyrec.cluster.runtime import start_local
from steadyrec.console import say
from steadyrec.errors import SteadyrecError
from steadyrec.workspace import Workspace

_COMMAND = [sys.executable, "-m", "steadyrec.cluster.head", "run"]
_SECONDS_TO_STOP = 30


def start() -> None:
    """Start the head in the background, unless it is running. Jobs run in the current folder and workspace."""
    if _running() is None:
        ensure_token_if_auth_enabled()  # In its standard place, where `ray job submit` looks for it.
        # A job's `python` is the one that has this package.
        environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
        environment.pop("RAY_ADDRESS", None)
        log = _record_file().with_suffix(".log")
        with log.open("w") as errors:
            head = subprocess.Popen(
                _COMMAND,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        assert head.stdout is not None
        if b"ready\n" not in head.stdout:
            raise SteadyrecError(f"The Ray head did not start. See {log}.")
    record = _record()
    say(f"The Ray head is running. Dashboard: {record['dashboard']} (`ray get-auth-token` prints its token)")
    say(f"Jobs run in {record['folder']} and store their results in {record['workspace']}")
    say("Submit one with: ray job submit -- python jobs/sweep.py")


def stop() -> None:
    """Stop the head that `start` began, with its jobs, and no other Ray."""
    head = _running()
    if head is not None:
        family = head.children(recursive=True)
        head.terminate()
        with suppress(psutil.TimeoutExpired):
            head.wait(_SECONDS_TO_STOP)
        for process in [head, *family]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    with suppress(FileNotFoundError):
        if _address_file().read_text() == _record()["address"]:
            _address_file().unlink()
    _record_file().unlink(missing_ok=True)
    say("No Ray head was running." if head is None else "Stopped the Ray head.")


def _run() -> None:
    """Be the head: Ray lives as long as this process does."""
    workspace = Workspace.open()
    start_raylet = services.start_raylet

    def start_findable_raylet(redis_address: str, gcs_address: str, *arguments: Any, **keywords: Any) -> Any:
        # `--address auto` reads the address off the raylet's command line.
        return start_raylet(redis_address, _lasting(gcs_address), *arguments, **keywords)

    with patch.object(services, "start_raylet", start_findable_raylet):
        context = start_local(workspace, include_dashboard=True)
    address = _lasting(context.address_info["gcs_address"])
    record = {
        "process": os.getpid(),
        "address": address,
        "dashboard": f"http://{context.dashboard_url}",
        "folder": str(Path.cwd()),
        "workspace": workspace.location,
    }
    _record_file().write_text(json.dumps(record))
    _address_file().write_text(address)
    print("ready", flush=True)
    while True:
        signal.pause()


def _lasting(address: str) -> str:
    """The same address, spelled so that Ray's clients keep it.

    They replace a plain 127.0.0.1 with the machine's outward address, where this head does not listen.
    """
    return f"[::ffff:127.0.0.1]:{address.rpartition(':')[2]}"


def _address_file() -> Path:
    """Where Ray's commands look for the machine's cluster."""
    return Path(get_ray_address_file(None))


def _record_file() -> Path:
    return _address_file().with_name("steadyrec_head.json")


def _record() -> dict[str, Any]:
    return json.loads(_record_file().read_text())


def _running() -> psutil.Process | None:
    with suppress(FileNotFoundError, psutil.Error):
        process = psutil.Process(_record()["process"])
        # After a crash or a reboot the id may be another program's.
        if process.cmdline()[-2:] == _COMMAND[-2:]:
            return process
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop", "run"], help="run stays in the foreground")
    action = parser.parse_args().action
    try:
        if action == "run":
            with private_haproxy_files() as haproxy_files:
                os.environ.update(haproxy_files)  # for `serve run`
                _run()
        with FileLock(_record_file().with_suffix(".lock")):
            start() if action == "start" else stop()
    except SteadyrecError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
