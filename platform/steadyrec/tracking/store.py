"""The MLflow store of a workspace: SQLite inside it, unless MLFLOW_TRACKING_URI names another."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from steadyrec.errors import InputError, SteadyrecError, first_line, without_password
from steadyrec.workspace import Workspace, content_hash

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Defaults, which the user's own variables override. MLflow reads some on import, so no module imports it before this.
_MLFLOW_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # It would copy the current folder's uv project into the model.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # A server that is down is reported in seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def quiet_mlflow() -> None:
    for name, value in _MLFLOW_ENVIRONMENT.items():
        os.environ.setdefault(name, value)


@dataclass(frozen=True)
class Store:
    workspace: Workspace
    uri: str

    @classmethod
    def open(cls, workspace: Workspace) -> "Store":
        """Cheap: nothing is imported, created or contacted until the store is used."""
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(workspace, uri)
        if not workspace.is_local:
            raise InputError(f"The workspace {workspace.location} is a storage URI, so set MLFLOW_TRACKING_URI too.")
        return cls(workspace, _sqlite_uri(_database(workspace)))

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://", "databricks"))

    @property
    def is_unused(self) -> bool:
        """Whether this is a workspace's own store, which nothing has been written to yet."""
        database = _database(self.workspace)
        return self.uri == _sqlite_uri(database) and not database.exists()

    @property
    def registry_uri(self) -> str:
        return os.environ.get("MLFLOW_REGISTRY_URI") or self.uri

    @contextmanager
    def session(self) -> Iterator["MlflowClient"]:
        """The client. What goes wrong with MLflow in here becomes one line."""
        quiet_mlflow()
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield self._client
        except (MlflowException, OSError, SQLAlchemyError, ImportError) as error:  # The last: no database driver.
            raise SteadyrecError(f"MLflow at {without_password(self.uri)} failed: {first_line(error)}") from None

    def lock(self) -> FileLock:
        """Held while looking before writing, which MLflow cannot do in one step. It covers this machine."""
        return FileLock(Path(tempfile.gettempdir(), f"steadyrec-{content_hash(self.uri)}.lock"), is_singleton=True)

    def experiment(self, name: str) -> str:
        """The id of the experiment of that name, which is created or restored if need be."""
        with self.session() as client, self.lock():
            found = client.get_experiment_by_name(name)
            if found is None:
                # A server has a place for artifacts. A database would put them in the current folder.
                artifacts = self.workspace / "mlflow" / "artifacts" / content_hash(name)[:12]
                location = Path(artifacts.location).as_uri() if artifacts.is_local else artifacts.location
                tags = {"mlflow.experimentKind": "custom_model_development"}  # Opens on runs rather than traces.
                return client.create_experiment(name, None if self.is_server else location, tags)
            if found.lifecycle_stage == "deleted":
                client.restore_experiment(found.experiment_id)
            return found.experiment_id

    @cached_property
    def _client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self.is_server:
            return MlflowClient(self.uri, self.registry_uri)
        with self.lock():  # MLflow's first use of a database races with any other.
            if self.is_unused:
                _create_database(_database(self.workspace))
            return MlflowClient(self.uri, self.registry_uri)


def _database(workspace: Workspace) -> Path:
    return Path(workspace.location, "mlflow", "mlflow.db")


def _sqlite_uri(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")


def _create_database(database: Path) -> None:
    """Create it whole or not at all: a migration that is killed halfway can never be finished."""
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    logging.getLogger("alembic").setLevel(logging.WARNING)
    database.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=database.parent) as folder:
        draft = Path(folder, database.name)
        engine = sqlalchemy.create_engine(_sqlite_uri(draft))
        _initialize_tables(engine)
        engine.dispose()
        draft.replace(database)
