import gzip

import pytest

from steadyrec.data.load import read_and_split
from steadyrec.data.options import DataOptions


@pytest.fixture
def write(tmp_path):
    """Write text or bytes under a relative name, packed if it ends in .gz, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """The split of some data, however small."""
    return lambda data, **options: read_and_split(data, DataOptions.parse(options), None)[0]


@pytest.fixture(scope="session")
def pairs():
    """The ids at which a matrix in the numbers of a training set, by default its own, is not zero."""

    def pairs(train, matrix=None):
        users, items = (train.matrix if matrix is None else matrix).nonzero()
        return set(zip(train.users.ids.take(users).to_pylist(), train.items.ids.take(items).to_pylist(), strict=True))

    return pairs
