"""A small process that kills the processes it is given as soon as its parent ends, however that happens.

The kernel ends Ray's main processes with their driver, but their agents would then call the dead head for a minute.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# Each acts when its standard input closes, so these pipes are held for the life of this process.
_watchdogs: list[subprocess.Popen[bytes]] = []


@contextmanager
def guarding_new_processes() -> Iterator[None]:
    """The processes that start in here do not outlive this one."""
    earlier = set(psutil.Process().children(recursive=True))
    yield
    started = set(psutil.Process().children(recursive=True)) - earlier
    command = [sys.executable, "-P", __file__, *(str(process.pid) for process in started)]
    silent = subprocess.DEVNULL
    _watchdogs.append(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True)
    )


def _watch(process_ids: list[str]) -> None:
    processes = []
    for process_id in process_ids:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(process_id)))
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Also raised when the id has passed to another process.
            process.kill()


if __name__ == "__main__":
    _watch(sys.argv[1:])
