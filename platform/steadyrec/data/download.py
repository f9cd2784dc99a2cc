"""Fetches a named dataset once, and checks it on every use."""

import hashlib
import uuid
import zipfile
from pathlib import Path

from steadyrec.console import say
from steadyrec.data.named import Download, NamedDataset
from steadyrec.errors import InputError
from steadyrec.workspace import Workspace

_TIMEOUT_SECONDS = 20


def download_folder(dataset: NamedDataset, workspace: Workspace) -> Path:
    from platformdirs import user_cache_path

    root = Path(workspace.location) if workspace.is_local else user_cache_path("steadyrec")
    return root / "downloads" / dataset.folder


def fetch(dataset: NamedDataset, workspace: Workspace) -> Path:
    """The dataset's archive, or the folder of its files."""
    folder = download_folder(dataset, workspace)
    for download in dataset.downloads:
        path = folder / download.file_name
        if not path.exists():
            _download(download, path)
        elif not _is_intact(path, download.checksum):
            raise InputError(
                f"{path} does not match its checksum. Delete it to fetch it again, or give its path as the data to use "
                "it as it is."
            )
    return path if len(dataset.downloads) == 1 else folder


def _download(download: Download, path: Path) -> None:
    import pooch

    say(f"Fetching {download.url}")
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT_SECONDS)(download.url, str(draft), None)
        if not _is_intact(draft, download.checksum):
            raise InputError(
                f"What {download.url} sent does not match its checksum: it is damaged, or its makers have changed it. "
                "To use a changed file, download it and give its path as the data."
            )
        draft.replace(path)
    except OSError as error:  # the base of every error of `requests`, too
        raise InputError(
            f"Cannot fetch {download.file_name} ({type(error).__name__}). Download {download.url} and put it at {path}"
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_intact(path: Path, checksum: str | None) -> bool:
    if checksum is None:
        return zipfile.is_zipfile(path)  # each member's own checksum is checked as it is unpacked
    kind, _, expected = checksum.partition(":")
    prefix = f"blob {path.stat().st_size}\0".encode() if kind == "git" else b""
    digest = hashlib.new("sha1" if kind == "git" else kind, prefix, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == expected
