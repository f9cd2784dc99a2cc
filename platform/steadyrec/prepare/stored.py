"""Arrays that are computed once and kept in the workspace."""

import io
from collections.abc import Mapping
from zipfile import BadZipFile

import numpy as np

from steadyrec.errors import InputError, check_format
from steadyrec.workspace import Workspace

FORMAT = 1


def write_arrays(folder: Workspace, name: str, arrays: Mapping[str, np.ndarray]) -> None:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, format=FORMAT, **arrays)
    folder.write(f"{name}.npz", content.getvalue())


def has_arrays(folder: Workspace, name: str) -> bool:
    return folder.exists(f"{name}.npz")


def read_arrays(folder: Workspace, name: str, *keys: str) -> list[np.ndarray]:
    what = (folder / f"{name}.npz").location
    try:
        with np.load(io.BytesIO(folder.read(f"{name}.npz")), allow_pickle=False) as archive:
            check_format(what, archive["format"].item(), FORMAT)
            return [archive[key] for key in keys]
    except InputError:
        raise
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{what} is damaged. Delete it, and it will be computed again.") from None
