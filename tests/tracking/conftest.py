import shutil
import socket
from pathlib import Path

import pytest

from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    workspace = Workspace.open(tmp_path_factory.mktemp("empty"))
    with Store.open(workspace).session():
        return Path(workspace.location)


@pytest.fixture
def workspace(empty_store, tmp_path):
    """A workspace with an empty store, at a path that needs care in a URI. Copying is quicker than migrating."""
    return Workspace.open(shutil.copytree(empty_store, tmp_path / "Application Support é 50%41?#"))


@pytest.fixture
def client(workspace):
    with Store.open(workspace).session() as client:
        yield client


@pytest.fixture
def closed_port():
    """A port that this test holds and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
