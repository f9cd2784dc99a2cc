"""Where things are stored: a local folder or a storage URI."""

import hashlib
import json
import os
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pyarrow import ArrowException, fs

from steadyrec.errors import InputError, without_password


@dataclass(frozen=True)
class Workspace:
    """A folder, as an absolute path or a URI. `workspace / "answers"` is the folder of that name inside it."""

    location: str

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None) -> "Workspace":
        """The workspace at `home`, else at STEADYREC_HOME, else in the user's data folder."""
        location = os.fspath(home or os.environ.get("STEADYREC_HOME") or _default_home())
        if "://" in location and not location.startswith("file://"):
            return cls(location.rstrip("/"))
        folder = Path(fs.FileSystem.from_uri(location)[1] if "://" in location else location).expanduser().resolve()
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder.")
        return cls(str(folder))

    def __truediv__(self, name: str) -> "Workspace":
        base, mark, query = (self.location, "", "") if self.is_local else self.location.partition("?")
        return Workspace(f"{base}/{name}{mark}{query}")

    @property
    def is_local(self) -> bool:
        return "://" not in self.location

    @cached_property
    def storage(self) -> tuple[fs.FileSystem, str]:
        """The file system, and this folder's path on it."""
        if self.is_local:
            return fs.LocalFileSystem(), self.location
        try:
            return fs.FileSystem.from_uri(self.location)
        except (ArrowException, OSError) as error:
            raise InputError(without_password(f"Cannot open {self.location}: {error}")) from None

    def exists(self, name: str) -> bool:
        filesystem, root = self.storage
        return filesystem.get_file_info(f"{root}/{name}").type != fs.FileType.NotFound

    def names(self) -> list[str]:
        """The finished files and the folders directly inside, sorted."""
        filesystem, root = self.storage
        entries = filesystem.get_file_info(fs.FileSelector(root, allow_not_found=True))
        return sorted(entry.base_name for entry in entries if not entry.base_name.startswith("."))

    def read(self, name: str) -> bytes:
        filesystem, root = self.storage
        with filesystem.open_input_stream(f"{root}/{name}", compression=None) as stream:
            return stream.read()

    def write(self, name: str, content: bytes) -> None:
        """Write a whole file or nothing, whenever the process dies."""
        if not self.is_local:
            filesystem, root = self.storage
            # An object store shows an upload only once it is complete.
            with filesystem.open_output_stream(f"{root}/{name}", compression=None) as stream:
                stream.write(content)
            return
        target = Path(self.location, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}")
        draft.write_bytes(content)
        draft.replace(target)

    def check_writable(self) -> None:
        """Fail now, rather than when hours of work are ready to be stored."""
        probe = f".{uuid.uuid4().hex}"
        try:
            self.write(probe, b"")
            self.delete(probe)
        except OSError as error:
            raise InputError(without_password(f"Cannot write to {self.location}: {error.strerror or error}.")) from None

    def delete(self, name: str) -> None:
        filesystem, root = self.storage
        filesystem.delete_file(f"{root}/{name}")


def content_hash(*inputs: object) -> str:
    """A name for something computed from these arrays, bytes and JSON values, the same in every process."""
    digest = hashlib.sha256()
    for value in inputs:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            content = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        else:
            content = memoryview(value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode())
        digest.update(f"{len(content)}:".encode())
        digest.update(content)
    return digest.hexdigest()[:32]


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("steadyrec")
