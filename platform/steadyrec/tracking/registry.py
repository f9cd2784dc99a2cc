"""Registered models: which version is champion, and moving that on purpose."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from steadyrec.errors import InputError, unknown_name
from steadyrec.tracking.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion, RegisteredModel

CHAMPION, CHALLENGER = "champion", "challenger"
OURS = "steadyrec"  # The tag that marks our models on a shared server.
_FORMER = "steadyrec.former_champions"
_FORMER_KEPT = 100


@dataclass(frozen=True)
class Move:
    name: str
    version: str  # the champion now
    previous: str | None


def check_name(name: str) -> None:
    """Refuse a name that MLflow cannot register or put in a `models:/` URI."""
    if not name.strip(". ") or name != name.strip() or len(name) > 200 or not name.isprintable():
        raise InputError(f"Cannot name a model {name!r}. Choose another with --name.")
    if marks := sorted(set(name) & set("/\\:@?#%'\"")):
        raise InputError(f"A model's name cannot hold {marks[0]!r}, as {name!r} does. Choose another with --name.")


def find_model(store: Store, name: str | None) -> "RegisteredModel":
    """The registered model of that name, or the only one that there is."""
    models = {}
    if not store.is_unused:
        with store.session() as client:
            if name is not None and (found := registered(client, name)):
                return found
            models = {model.name: model for model in client.search_registered_models(f"tags.{OURS} = 'true'", 1000)}
    if not models:
        raise InputError(f"No model has been published from {store.workspace.location} yet. Run `steadyrec sweep`.")
    if name is not None:
        raise unknown_name("model", name, models)
    if len(models) > 1:
        raise InputError(f"There are several models. Choose one with --name: {', '.join(sorted(models))}.")
    return next(iter(models.values()))


def registered(client: "MlflowClient", name: str) -> "RegisteredModel | None":
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def aliases(model: "RegisteredModel") -> dict[str, str]:
    """Each alias and its version, which a database gives as a number and a server as text."""
    return {alias: str(version) for alias, version in model.aliases.items()}


def versions(client: "MlflowClient", name: str) -> Mapping[str, "ModelVersion"]:
    return {str(each.version): each for each in client.search_model_versions(f"name = '{name}'")}


def promote(store: Store, name: str | None, version: str | None = None) -> Move:
    """Make a version the champion: by default, the challenger."""
    name = find_model(store, name).name
    with store.session() as client, store.lock():
        model = client.get_registered_model(name)
        version = version or aliases(model).get(CHALLENGER)
        if version is None:
            raise InputError(f"{name} has no challenger. Say which version to promote.")
        if version not in (known := versions(client, name)):
            raise InputError(f"{name} has no version {version}. It has: {', '.join(sorted(known, key=int))}.")
        return crown(client, model, version)


def rollback(store: Store, name: str | None) -> Move:
    """Bring back the champion before this one. Each call goes one further back."""
    name = find_model(store, name).name
    with store.session() as client, store.lock():
        model = client.get_registered_model(name)
        present, known = aliases(model).get(CHAMPION), versions(client, name)
        former = _former_champions(model)
        while former and (former[-1] == present or former[-1] not in known):
            former.pop()
        if not former:
            raise InputError(f"{name} has no earlier champion to roll back to.")
        version = former.pop()
        _set_champion(client, model, version)
        client.set_registered_model_tag(name, _FORMER, json.dumps(former))
        return Move(name, version, present)


def crown(client: "MlflowClient", model: "RegisteredModel", version: str) -> Move:
    """Move the champion alias, and remember where it was. Call it under the store's lock."""
    present = aliases(model).get(CHAMPION)
    if present not in (None, version):
        # Written first: if the alias then fails to move, a rollback skips this entry.
        former = [*_former_champions(model), present][-_FORMER_KEPT:]
        client.set_registered_model_tag(model.name, _FORMER, json.dumps(former))
    _set_champion(client, model, version)
    return Move(model.name, version, present)


def _set_champion(client: "MlflowClient", model: "RegisteredModel", version: str) -> None:
    client.set_registered_model_alias(model.name, CHAMPION, version)
    if aliases(model).get(CHALLENGER) == version:
        client.delete_registered_model_alias(model.name, CHALLENGER)


def _former_champions(model: "RegisteredModel") -> list[str]:
    return json.loads(model.tags.get(_FORMER, "[]"))
