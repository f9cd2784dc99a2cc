"""A private place for the files of Ray Serve's HAProxy, whose admin socket is open to every local user."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

_FILES = {
    "CONFIG_FILE_LOC": "haproxy.cfg",
    "SOCKET_PATH": "admin.sock",
    "EXPORTER_SOCKET_PATH": "exporter.sock",
    "SERVER_STATE_BASE": "",
    "SERVER_STATE_FILE": "server-state",
}


@contextmanager
def private_haproxy_files() -> Iterator[dict[str, str]]:
    """The environment variables that move them there."""
    with TemporaryDirectory(prefix="haproxy", dir="/tmp") as folder:  # A socket's path must be short.
        yield {f"RAY_SERVE_HAPROXY_{key}": f"{folder}/{name}" for key, name in _FILES.items()}
