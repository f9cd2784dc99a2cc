"""Finding and loading the model to recommend from."""

import os
import re
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from steadyrec.errors import InputError
from steadyrec.tracking import registry
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace

if TYPE_CHECKING:
    from steadyrec.ranking.recommender import Recommender

ARTIFACT = "recommender"  # the saved Recommender's name inside an MLflow model
_REGISTRY_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<version>\d+))")


@dataclass(frozen=True)
class Reference:
    """One model, which stays the same when an alias moves."""

    uri: str  # a folder, a storage URI, or one of MLflow's
    name: str | None = None  # these two are set for a registered model
    version: str | None = None
    alias: str | None = None  # the alias that led here, which may lead elsewhere later


def resolve(model: str | os.PathLike[str] | None, name: str | None, workspace: Workspace) -> Reference:
    """The model at a folder or URI, or else the champion of `name`. It is cheap enough to poll."""
    model = None if model is None else os.fspath(model)
    if model is None:
        alias, version = registry.CHAMPION, None
    elif parts := _REGISTRY_URI.fullmatch(model):
        name, alias, version = parts.group("name", "alias", "version")
    elif model.startswith("models:"):
        raise InputError(f"Cannot read {model!r}. Write models:/NAME@ALIAS or models:/NAME/VERSION.")
    elif model.startswith("runs:"):
        return Reference(model)
    elif Path(model).is_file():
        raise InputError(f"{model} is a file. A saved model is a folder.")
    else:
        return Reference(Workspace.open(model).location)

    store = _kept(Store.open(workspace))
    found = registry.find_model(store, name)
    if version is None:
        version = registry.aliases(found).get(alias)
        if version is None:
            raise InputError(f"{found.name} has no {alias}. `steadyrec promote` makes a version the champion.")
    return Reference(f"models:/{found.name}/{version}", found.name, version, alias)


def load(reference: Reference, workspace: Workspace) -> "Recommender":
    from steadyrec.ranking.recommender import Recommender

    inside = f"artifacts/{ARTIFACT}"
    if not reference.uri.startswith(("models:", "runs:")):
        place = Workspace.open(reference.uri)
        return Recommender.load((place / inside if place.exists("MLmodel") else place).location)

    store = _kept(Store.open(workspace))
    with store.session() as client, tempfile.TemporaryDirectory() as folder:
        from mlflow.artifacts import download_artifacts

        source = reference.uri
        if reference.name and reference.version:
            source = client.get_model_version_download_uri(reference.name, reference.version)
        uris = {"tracking_uri": store.uri, "registry_uri": store.registry_uri}
        return Recommender.load(download_artifacts(f"{source}/{inside}", dst_path=folder, **uris))


@lru_cache(maxsize=8)
def _kept(store: Store) -> Store:
    """The equal store that was used before, with its open client."""
    return store
