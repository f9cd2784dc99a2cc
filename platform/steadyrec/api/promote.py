"""Moving a model's champion on purpose."""

import os
from typing import Any

from steadyrec.tracking import registry
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace


def promote(
    version: int | str | None = None, *, name: str | None = None, home: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    """Make a version the champion: by default, the challenger. A running endpoint follows."""
    store = Store.open(Workspace.open(home))
    return _described(registry.promote(store, name, None if version is None else str(version)))


def rollback(*, name: str | None = None, home: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Bring back the champion before this one. Each call goes one further back."""
    return _described(registry.rollback(Store.open(Workspace.open(home)), name))


def _described(move: registry.Move) -> dict[str, Any]:
    uri = f"models:/{move.name}/{move.version}"
    return {"name": move.name, "version": move.version, "previous": move.previous, "model_uri": uri}
