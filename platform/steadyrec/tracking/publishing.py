"""Registering a sweep's best model, without ever replacing a champion that it has not beaten."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadyrec.ranking.recommender import Recommender
from steadyrec.tracking import registry
from steadyrec.tracking.registry import CHALLENGER, CHAMPION
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace, content_hash

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

_KEY, _DECIDED = "steadyrec.key", "steadyrec.published_as"
_LONGEST_TAG = 5000  # what every MLflow back end stores


@dataclass(frozen=True)
class Candidate:
    """A model to publish, with its held-out scores."""

    recommender: Recommender
    key: str  # Publishing the same key again adds no version.
    objective: str
    validation: Mapping[str, float]
    test: Mapping[str, float]
    validation_hash: str  # Scores can be compared only where this is the same.
    # JSON values that say where it came from: method, data fingerprint, split, settings, LLM, prompts.
    lineage: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Published:
    name: str
    version: str
    alias: str | None  # None for a version that was published earlier and has since been replaced
    uri: str
    sentence: str


def publish(workspace: Workspace, name: str, run_id: str, candidate: Candidate, promote: bool = False) -> Published:
    """Register the candidate. It is champion if there is none, if it beats that one, or with `promote`."""
    registry.check_name(name)
    store = Store.open(workspace)
    with store.session() as client, store.lock():
        if registry.registered(client, name) is None:
            client.create_registered_model(name)
        client.set_registered_model_tag(name, registry.OURS, "true")
        known = registry.versions(client, name)
        earlier = next((each for each in known.values() if each.tags.get(_KEY) == candidate.key), None)
        version = str((earlier or _register(client, name, run_id, candidate)).version)

        model = client.get_registered_model(name)
        held = {number: alias for alias, number in registry.aliases(model).items() if alias in (CHAMPION, CHALLENGER)}
        champion = registry.aliases(model).get(CHAMPION)
        # Running a finished sweep again must not undo a rollback.
        if version == champion or (earlier and _DECIDED in earlier.tags and champion and not promote):
            alias = held.get(version)
            sentence = f"Version {version} of {name} was published earlier; version {champion} is the champion."
        else:
            wins, reason = _contest(candidate, known.get(champion or ""), promote)
            alias = CHAMPION if wins else CHALLENGER
            if wins:
                registry.crown(client, model, version)
            else:
                client.set_registered_model_alias(name, CHALLENGER, version)
            sentence = f"Version {version} of {name} is the {alias}: {reason}."
        if alias is not None:
            client.set_model_version_tag(name, version, _DECIDED, alias)
    return Published(name, version, alias, f"models:/{name}/{version}", sentence)


def _contest(candidate: Candidate, champion: "ModelVersion | None", promote: bool) -> tuple[bool, str]:
    if champion is None:
        return True, "there was none before"
    if promote:
        return True, f"--promote put it in place of version {champion.version}"
    stays = f"so version {champion.version} stays champion until you run `steadyrec promote`"
    theirs = json.loads(champion.tags.get("validation", "{}")).get(candidate.objective)
    if champion.tags.get("validation_hash") != candidate.validation_hash or theirs is None:
        return False, f"it was validated on other data than the champion, {stays}"
    ours = candidate.validation[candidate.objective]
    scores = f"on validation {candidate.objective} ({ours:.4f} against {theirs:.4f})"
    if ours > theirs:
        return True, f"it beats version {champion.version} {scores}"
    return False, f"it does not beat the champion {scores}, {stays}"


def _register(client: "MlflowClient", name: str, run_id: str, candidate: Candidate) -> "ModelVersion":
    from steadyrec.tracking.pyfunc import save_pyfunc

    record = {
        **candidate.lineage,
        "objective": candidate.objective,
        "validation": dict(candidate.validation),
        "test": dict(candidate.test),
        "validation_hash": candidate.validation_hash,
        "code_version": _code_version(),
    }
    # A folder of its own, because an extended sweep logs another model to the same run while this one is served.
    place = f"models/{content_hash(name, candidate.key)[:12]}"
    with tempfile.TemporaryDirectory() as folder:
        save_pyfunc(candidate.recommender, Path(folder, "model"), record)
        client.log_artifacts(run_id, str(Path(folder, "model")), place)
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in record.items()}
    tags = {key: text[:_LONGEST_TAG] for key, text in texts.items()} | {_KEY: candidate.key}
    return client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/{place}", run_id, tags)


def _code_version() -> str:
    """The release, and a hash of the source that ran, which also tells edited checkouts apart."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return f"{metadata.version('steadyrec')}+{content_hash(*(path.read_bytes() for path in sources))[:12]}"
