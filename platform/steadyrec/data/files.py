"""Files and folders, local or at a storage URI, and the limits on what they may unpack to."""

import codecs
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

from steadyrec.errors import InputError, first_line, without_password

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_EXPANSION = 200  # real logs unpack to about 5 to 30 times their size
ANY_EXPANSION_BYTES = 128 * 2**20

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": None}
_CHUNK = 2**20


@dataclass(frozen=True)
class Source:
    """A file or a folder that exists."""

    filesystem: fs.FileSystem
    info: fs.FileInfo

    @classmethod
    def find(cls, location: str | os.PathLike[str]) -> "Source | None":
        location = os.fspath(location)
        try:
            if "://" in location:
                filesystem, path = fs.FileSystem.from_uri(location)
            else:
                filesystem, path = fs.LocalFileSystem(), Path(location).expanduser().absolute().as_posix()
            info = filesystem.get_file_info(os.path.normpath(path).replace(os.sep, "/"))
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"Cannot open {without_password(location)}: {first_line(error)}") from None
        if info.type == fs.FileType.Unknown:
            raise InputError(f"{without_password(location)} is a pipe or a device. Save the data to a file first.")
        return None if info.type == fs.FileType.NotFound or not location else cls(filesystem, info)

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Source":
        if found := cls.find(location):
            return found
        raise InputError(f"No such file or folder: {without_password(os.fspath(location))}")

    @property
    def name(self) -> str:
        return self.info.base_name

    @property
    def is_folder(self) -> bool:
        return bool(self.info.type == fs.FileType.Directory)

    @property
    def plain_name(self) -> PurePosixPath:
        """The name in lower case, less any suffix of compression."""
        name = PurePosixPath(self.name.lower())
        return PurePosixPath(name.stem) if name.suffix in _CODECS else name

    def children(self) -> list["Source"]:
        """What is directly inside, less hidden files and markers such as _SUCCESS."""
        with self.reading():
            entries = self.filesystem.get_file_info(fs.FileSelector(self.info.path))
        visible = [entry for entry in entries if not entry.base_name.startswith((".", "_"))]
        return [Source(self.filesystem, entry) for entry in sorted(visible, key=lambda entry: entry.path)]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a failure to read this into one line that names it."""
        try:
            yield
        except (OSError, EOFError, pa.ArrowException, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read {self.name}: {first_line(error)}") from None

    def check_size(self, unpacked: int) -> None:
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(f"{self.name} holds more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. Use a sample.")
        if unpacked > max(ANY_EXPANSION_BYTES, MAX_EXPANSION * self.info.size):
            raise InputError(f"{self.name} unpacks to over {MAX_EXPANSION} times its size, which is past the limit.")

    def read(self) -> bytes:
        with self._open() as stream:
            return b"".join(self._chunks(stream))

    def copy_as_utf8(self, target: Path, encoding: str | None) -> None:
        """Write the text unpacked, with no byte-order mark and one kind of line end."""
        with self._open() as stream, target.open("w", encoding="utf-8", newline="") as copy:
            start = stream.peek(3)  # type: ignore[attr-defined]
            if start.startswith(codecs.BOM_UTF8):
                encoding = "utf-8-sig"
            elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = encoding if encoding == "utf-32" else "utf-16"
            copy.writelines(self._chunks(io.TextIOWrapper(stream, encoding or "utf-8")))

    def unzip(self, target: Path, inside: str = "") -> "Source":
        """Unpack a zip archive, or just its folder named `inside`, into the folder `target`."""
        with self.reading(), self.filesystem.open_input_file(self.info.path) as file, zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if f"/{inside}" in f"/{member.filename}"]
            self.check_size(sum(member.file_size for member in members))
            if not members:
                raise InputError(f"{self.name} does not hold {inside or 'any file'}.")
            try:
                archive.extractall(target, members)
            except RuntimeError as error:  # a password, or a way of packing that Python lacks
                raise InputError(f"Cannot read {self.name}. Unpack it first: {first_line(error)}") from None
        return Source.at(target)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        self.check_size(self.info.size)
        suffix = PurePosixPath(self.name.lower()).suffix
        with self.reading(), self.filesystem.open_input_stream(self.info.path, _CODECS.get(suffix)) as stream:
            yield io.BufferedReader(lzma.LZMAFile(stream) if suffix == ".xz" else stream, _CHUNK)  # noqa: SIM115

    def _chunks(self, stream: BinaryIO | io.TextIOWrapper) -> Iterator:
        size = 0
        while chunk := stream.read(_CHUNK):
            size += len(chunk)
            self.check_size(size)
            yield chunk
