import pytest

from steadyrec.sweeping.space_file import load_space
from steadyrec.sweeping.state import SweepState
from steadyrec.workspace import Workspace


@pytest.fixture
def space_from(tmp_path):
    """Load a search space from YAML text or bytes."""

    def load(content):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_space(path)

    return load


@pytest.fixture
def state(tmp_path):
    return SweepState(Workspace.open(tmp_path / "sweep"), "ndcg@20")
