"""A sweep in MLflow: one parent run, and one child for each trial, however often it is resumed."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from steadyrec.console import say
from steadyrec.errors import SteadyrecError
from steadyrec.reporting.results import DataSummary, SweepResults, TrialResult
from steadyrec.tracking.store import Store
from steadyrec.workspace import Workspace, content_hash

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric

_SWEEP, _TRIAL, _RESULT = "steadyrec.sweep", "steadyrec.trial", "steadyrec.result"
_PARENT = "mlflow.parentRunId"


class _Child(NamedTuple):
    run_id: str
    result: str  # tells one run of a trial from another
    complete: bool


class SweepRun:
    """The parent run of a sweep, in the experiment `name`. As a context, it records a sweep that ends in an error."""

    def __init__(
        self, workspace: Workspace, name: str, sweep_id: str, data: DataSummary, parameters: Mapping[str, Any]
    ) -> None:
        """`parameters` describe the sweep: its space, objective, seed and LLM. They cannot change once logged."""
        self._store, self._data = Store.open(workspace), data
        self._unreachable = False
        self.experiment_id = self._store.experiment(name)
        with self._store.session() as client, self._store.lock():
            found = client.search_runs([self.experiment_id], f"tags.`{_SWEEP}` = '{sweep_id}'", max_results=1)
            title = f"sweep {sweep_id[:8]}"
            run = found[0] if found else client.create_run(self.experiment_id, tags={_SWEEP: sweep_id}, run_name=title)
            self.run_id: str = run.info.run_id
            client.update_run(self.run_id, "RUNNING")
            described = self._data_parameters() | dict(parameters)
            self._log(client, self.run_id, {key: described[key] for key in described.keys() - run.data.params.keys()})
            self._children = self._find_children(client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            with suppress(SteadyrecError), self._store.session() as client:
                client.set_terminated(self.run_id, "FAILED" if issubclass(kind, Exception) else "KILLED")

    def log_trial(self, trial: TrialResult) -> None:
        """Log a trial, unless that is done. If MLflow is down the sweep goes on, and `finish` catches up."""
        if self._unreachable:
            return
        try:
            with self._store.session() as client:
                self._log_child(client, trial)
        except SteadyrecError as error:
            self._unreachable = True
            say(f"{error} The trials are stored, and will be logged at the end.")

    def finish(self, results: SweepResults, files: Mapping[str, bytes]) -> None:
        """Log the champion's scores, the LLM's cost and the report's files."""
        champion = results.finalist(results.champion)
        numbers = {
            "champion_validation": champion.validation,
            "champion_test": champion.test,
            "llm": results.llm,
            "seconds": results.seconds,
            "trials": len(results.trials),
        }
        verdict = results.verdict
        tags = {
            "champion": results.champion,
            "llm_helped": verdict.llm_helped,
            "mlflow.note.content": f"{verdict.winner} {verdict.llm} {verdict.cost}".strip(),
        }
        with self._store.session() as client, tempfile.TemporaryDirectory() as folder:
            if self._unreachable:  # A call that failed may still have created its run.
                self._children = self._find_children(client)
            for trial in results.trials:
                self._log_child(client, trial)
            # Each invocation is a step, so that a rerun, which asks the LLM nothing, does not hide what the first paid.
            step = len(client.get_metric_history(self.run_id, "trials"))
            self._log(client, self.run_id, {}, _metrics(numbers, results.created, step), tags)
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            client.log_artifacts(self.run_id, folder)
            client.set_terminated(self.run_id)

    def _log_child(self, client: "MlflowClient", trial: TrialResult) -> None:
        result = content_hash(trial.method, trial.started, trial.seconds)
        child = self._children.get(trial.number)
        if child is not None and child.result != result:  # The trial has been run again.
            client.delete_run(child.run_id)
            child = None
        if child is None:
            tags = {_PARENT: self.run_id, _TRIAL: str(trial.number), _RESULT: result}
            title = f"{trial.number:03d} {trial.method}"
            run = client.create_run(self.experiment_id, _milliseconds(trial.started), tags, title)
            child = _Child(run.info.run_id, result, complete=False)
        if child.complete:
            return
        # Everything here comes from the trial, times too, so logging a half-logged child again adds no duplicates.
        ended = trial.started + trial.seconds
        metrics = _metrics({"validation": trial.validation, "chosen": trial.choices, "seconds": trial.seconds}, ended)
        for position, point in enumerate(trial.curve):
            curve = {name: value for name, value in point.items() if name != "epoch"}
            metrics += _metrics({"curve": curve}, ended, int(point.get("epoch", position)))
        parameters = self._data_parameters() | trial.settings | trial.values | {"method": trial.method}
        tags = {"outcome": trial.status} | ({"error": trial.error[:2000]} if trial.error else {})
        self._log(client, child.run_id, parameters | {"seed": trial.seed}, metrics, tags)
        client.set_terminated(child.run_id, "FAILED" if trial.status == "failed" else "FINISHED", _milliseconds(ended))
        self._children[trial.number] = child._replace(complete=True)

    def _data_parameters(self) -> dict[str, Any]:
        data = self._data
        return {"dataset": data.name, "dataset_fingerprint": data.fingerprint, "split": data.split}

    def _find_children(self, client: "MlflowClient") -> dict[int, _Child]:
        children, token = {}, None
        while True:
            page = client.search_runs([self.experiment_id], f"tags.`{_PARENT}` = '{self.run_id}'", page_token=token)
            for run in page:
                if _TRIAL in (tags := run.data.tags):
                    children[int(tags[_TRIAL])] = _Child(run.info.run_id, tags[_RESULT], run.info.status != "RUNNING")
            if not (token := page.token):
                return children

    @staticmethod
    def _log(
        client: "MlflowClient",
        run_id: str,
        parameters: Mapping[str, Any],
        metrics: Iterable["Metric"] = (),
        tags: Mapping[str, str] | None = None,
    ) -> None:
        from mlflow.entities import Param, RunTag

        params = [Param(name, "none" if value is None else str(value)) for name, value in parameters.items()]
        client.log_batch(run_id, list(metrics), params, [RunTag(*pair) for pair in (tags or {}).items()])


def _metrics(numbers: Mapping[str, Any], moment: float, step: int = 0) -> list["Metric"]:
    from mlflow.entities import Metric

    return [Metric(name, value, _milliseconds(moment), step) for name, value in _flat_numbers(numbers)]


def _flat_numbers(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """The numbers in nested mappings, under names that MLflow allows: `validation_recall_at_10`."""
    for key, value in nested.items():
        name = prefix + "".join(letter if letter.isalnum() else "_" for letter in key.replace("@", "_at_"))
        if isinstance(value, Mapping):
            yield from _flat_numbers(value, f"{name}_")
        elif isinstance(value, int | float):
            yield name, float(value)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
