"""LoRA adapters. They reach workers through the workspace, since nodes need not share a disk."""

import shutil
import weakref
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from steadyrec.errors import SteadyrecError
from steadyrec.workspace import Workspace, content_hash

# The weights come last: once they are there, the adapter is whole.
_FILES = ("adapter_config.json", "adapter_model.safetensors")


def save_adapter(workspace: Workspace, name: str, source: Any) -> None:
    """Store a peft model's adapter, or the one in a local folder."""
    with TemporaryDirectory() as scratch:
        if hasattr(source, "save_pretrained"):
            source.save_pretrained(scratch)
            source = scratch
        for file in _FILES:
            (workspace / "adapters" / name).write(file, Path(source, file).read_bytes())


def has_adapter(workspace: Workspace, name: str) -> bool:
    return (workspace / "adapters" / name).exists(_FILES[-1])


class Adapter:
    """A stored adapter. Its identity is its content, so one that was trained anew shares no answers with the old."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.folder = workspace / "adapters" / name
        if not has_adapter(workspace, name):
            raise SteadyrecError(f"There is no adapter at {self.folder.location}.")
        self.identity = content_hash(*map(self.folder.read, _FILES))

    @cached_property
    def path(self) -> str:
        """A folder on this machine that holds the adapter for as long as this object lives."""
        if self.folder.is_local:
            return self.folder.location
        copy = mkdtemp(prefix="steadyrec-adapter-")
        weakref.finalize(self, shutil.rmtree, copy, ignore_errors=True)
        for file in _FILES:
            Path(copy, file).write_bytes(self.folder.read(file))
        return copy
