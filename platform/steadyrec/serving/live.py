"""The model that a replica serves, which follows an alias and is replaced only by one that works."""

import json
import logging
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import torch

from steadyrec.errors import InputError, first_line
from steadyrec.ranking.answers import answer
from steadyrec.ranking.queries import Query
from steadyrec.ranking.recommender import Recommender
from steadyrec.ranking.storage import MANIFEST
from steadyrec.serving.index import IndexedRecommender, with_index
from steadyrec.tracking.loading import Reference, load, resolve
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace, content_hash

SECONDS_BEFORE_RETRY = 60  # of a version that failed to load: the cause may have been a passing one
_KEPT_VERSION = "kept_version"

logger = logging.getLogger("ray.serve")


@dataclass(frozen=True)
class Served:
    model: Recommender
    version: str
    loaded_at: datetime = field(default_factory=lambda: datetime.now(UTC))


def version_of(reference: Reference) -> str:
    """A registered model's version, or else its folder's name."""
    return reference.version or reference.uri.partition("?")[0].rpartition("/")[2]


def load_working(reference: Reference, workspace: Workspace) -> Recommender:
    """Load a model and put it to work once, which also builds its look-up tables before any request waits for them."""
    model = load(reference, workspace)
    tensors = [value for part in model.parts for value in vars(part).values() if isinstance(value, torch.Tensor)]
    if not all(tensor.sum().isfinite() for tensor in tensors):
        raise InputError(f"The model in {reference.uri} is damaged: it holds numbers that are not finite.")
    try:
        _warm_up(model)
    except (IndexError, RuntimeError, ValueError) as error:
        raise InputError(f"The model in {reference.uri} is damaged: {error}") from None
    return model


class LiveModel:
    """`current` is replaced in one step, so a request sees one whole model."""

    def __init__(self, reference: Reference, workspace: Workspace, exact: bool = False) -> None:
        self._reference, self._workspace, self._exact = reference, workspace, exact
        self._followed = reference.alias and f"models:/{reference.name}@{reference.alias}"
        self._failed: tuple[str | None, float] = None, 0.0
        self.problem: str | None = None  # why the alias is not being followed
        if not self._followed:
            self.current = self._ready(load_working(reference, workspace), version_of(reference))
            return
        # A replica may start while MLflow is down or the champion is broken, so the last good version is kept apart.
        self._kept = workspace / "serving" / content_hash(Store.open(workspace).uri, self._followed)
        try:
            self._swap(resolve(self._followed, None, workspace))
        except Exception as error:
            if not self._kept.exists(MANIFEST):
                raise
            self._report(error)
            model = Recommender.load(self._kept.location)
            self.current = self._ready(model, model.metadata.pop(_KEPT_VERSION))

    def refresh(self) -> None:
        """Move to where the alias points now. Whatever goes wrong, the present model stays."""
        if not self._followed:
            return
        try:
            wanted = resolve(self._followed, None, self._workspace)
            if wanted.version != self.current.version:
                failed_version, retry_at = self._failed
                if wanted.version == failed_version and time.monotonic() < retry_at:
                    return
                self._failed = wanted.version, time.monotonic() + SECONDS_BEFORE_RETRY
                self._swap(wanted)
                self._failed = None, 0.0
            self.problem = None
        except Exception as error:
            self._report(error)

    def describe(self) -> dict[str, Any]:
        served = self.current
        return {
            "name": self._reference.name,
            "alias": self._reference.alias,
            "model_version": served.version,
            "loaded_at": served.loaded_at.isoformat(timespec="seconds"),
            "users": len(served.model.users),
            "items": len(served.model.items),
            "index_recall": served.model.recall if isinstance(served.model, IndexedRecommender) else None,
            "metadata": served.model.metadata,
            "problem": self.problem,
        }

    def _swap(self, wanted: Reference) -> None:
        model, version = load_working(wanted, self._workspace), version_of(wanted)
        self.current = self._ready(model, version)
        logger.info("Serving version %s of %s.", version, wanted.name)
        try:
            if self._kept_version() != version:
                replace(model, metadata=model.metadata | {_KEPT_VERSION: version}).save(self._kept.location)
        except OSError as error:
            logger.warning("Cannot keep a copy of version %s: %s", version, error)

    def _kept_version(self) -> str | None:
        return json.loads(self._kept.read(MANIFEST))["metadata"][_KEPT_VERSION] if self._kept.exists(MANIFEST) else None

    def _ready(self, model: Recommender, version: str) -> Served:
        model = model if self._exact else with_index(model)
        _warm_up(model)
        return Served(model, version)

    def _report(self, error: Exception) -> None:
        problem = first_line(error) or type(error).__name__
        if problem != self.problem:
            logger.warning("Cannot follow %s: %s", self._followed, problem)
        self.problem = problem


def _warm_up(model: Recommender) -> None:
    user, item = model.users.ids[-1].as_py(), model.items.ids[-1].as_py()
    answer(model, [Query(), Query(user=user, history=[item], explain=True)])
