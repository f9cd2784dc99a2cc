import numpy as np
import pytest

from steadyrec.errors import InputError
from steadyrec.workspace import Workspace, content_hash


def test_the_option_comes_before_the_variable_and_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEADYREC_HOME", "from variable")
    assert Workspace.open().location == str(tmp_path / "from variable")
    assert (
        Workspace.open("given") == Workspace.open((tmp_path / "given").as_uri()) == Workspace(str(tmp_path / "given"))
    )


def test_a_folder_of_a_uri_goes_before_its_query():
    assert (Workspace.open("s3://bucket/home?region=x") / "answers").location == "s3://bucket/home/answers?region=x"


def test_files_are_written_whole_and_drafts_are_not_listed(tmp_path):
    folder = Workspace.open(tmp_path) / "new"
    assert folder.names() == []
    folder.write("a.gz", b"first")
    folder.write("a.gz", b"second")
    (tmp_path / "new" / ".draft").write_bytes(b"left by a killed process")
    assert folder.names() == ["a.gz"]
    assert folder.read("a.gz") == b"second"


def test_a_place_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        Workspace.open(tmp_path / "file" / "inside").check_writable()


def test_a_hash_follows_content_and_its_boundaries():
    numbers = np.arange(6)
    assert content_hash({"a": 1, "b": 2}, numbers[::2]) == content_hash({"b": 2, "a": 1}, np.array([0, 2, 4]))
    different = [(b"ab", b"c"), (b"a", b"bc"), (numbers,), (numbers.reshape(2, 3),), (numbers[:0],)]
    assert len({content_hash(*inputs) for inputs in different}) == len(different)
