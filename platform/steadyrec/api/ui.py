"""Opening MLflow's web interface."""

import os
from typing import Any

from steadyrec.errors import InputError, without_password
from steadyrec.tracking.store import Store
from steadyrec.tracking.viewer import start_viewer
from steadyrec.workspace import Workspace


def ui(*, port: int | None = None, home: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Start MLflow's interface in the background, until this process ends, and return its `url`.

    A tracking server has its own, so then nothing is started and `process` is None.
    """
    store = Store.open(Workspace.open(home))
    if store.is_server:
        return {"url": without_password(store.uri), "process": None}
    if store.is_unused:
        raise InputError(f"The workspace {store.workspace.location} has no runs yet. Run `steadyrec sweep`.")
    url, server = start_viewer(store, port)
    return {"url": url, "process": server.pid}
