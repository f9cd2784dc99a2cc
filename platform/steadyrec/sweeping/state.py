"""A sweep's folder. Its result files are all the state that there is, so resuming and extending are the same thing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from steadyrec.console import say
from steadyrec.ranking.recommender import Recommender
from steadyrec.ranking.storage import MANIFEST
from steadyrec.reporting.results import TrialResult
from steadyrec.workspace import Workspace

_LEADERS = 4


class SweepState:
    """The finished trials, and the model of each method's best one."""

    def __init__(self, folder: Workspace, objective: str) -> None:
        self.folder, self.objective = folder, objective
        self._results, self._models = folder / "trials", folder / "models"
        stored = (TrialResult.read(self._results, name) for name in self._results.names() if name.endswith(".json"))
        self.trials = {trial.number: trial for trial in stored}

    def bests(self) -> list[TrialResult]:
        return best_trials(self.trials.values(), self.objective)

    def add(self, trial: TrialResult, model: Recommender | None) -> None:
        """Record a trial. The model goes first, so that no recorded best is ever without one."""
        rivals = [each for each in self.trials.values() if each.method == trial.method]
        former = best_trials(rivals, self.objective)
        leads = best_trials([*former, trial], self.objective) == [trial]
        if leads and model is not None:
            self.keep_model(model_name(trial), model)
        trial.write(self._results, f"{model_name(trial)}.json")
        self.trials[trial.number] = trial
        if leads and former:
            self._drop_model(model_name(former[0]))

    def keep_model(self, name: str, model: Recommender) -> None:
        model.save((self._models / name).location)

    def has_model(self, name: str) -> bool:
        return (self._models / name).exists(MANIFEST)

    def model(self, name: str) -> Recommender:
        return Recommender.load((self._models / name).location)

    def drop_models_but(self, names: Iterable[str]) -> None:
        """Keep these and each method's best."""
        for name in set(self._models.names()) - {*names, *map(model_name, self.bests())}:
            self._drop_model(name)

    def _drop_model(self, name: str) -> None:
        if self._models.exists(name):
            filesystem, path = (self._models / name).storage
            filesystem.delete_dir(path)


def model_name(trial: TrialResult) -> str:
    return f"{trial.number:05d}"


def best_trials(trials: Iterable[TrialResult], objective: str) -> list[TrialResult]:
    """Each method's best trial on validation, best first. Of equal ones, the earlier wins."""
    scored = (trial for trial in trials if trial.status != "failed")
    bests: dict[str, TrialResult] = {}
    for trial in sorted(scored, key=lambda trial: (-trial.validation[objective], trial.number)):
        bests.setdefault(trial.method, trial)
    return list(bests.values())


def leaders(bests: Sequence[TrialResult]) -> list[TrialResult]:
    """Who may join a blend: the first few, and the first trained and solved ones, which add most to each other."""
    first_of_kind = {bool(trial.curve): trial.number for trial in reversed(bests)}
    return [trial for place, trial in enumerate(bests) if place < _LEADERS or trial.number in first_of_kind.values()]


@contextmanager
def exclusively(folder: Workspace) -> Iterator[None]:
    """Keep a second run of the same sweep waiting. The lock dies with its process. An object store has no locks."""
    if not folder.is_local:
        yield
        return
    lock = FileLock(Path(folder.location, ".lock"))
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        say("The same sweep is running in another process. Waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
