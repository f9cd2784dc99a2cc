"""What follows the search: the blends, the champion's refit, and the finalists' runs on the test split.

The champion is chosen on validation, and no test score has a part in which tasks run. Every result is stored, so a
rerun does only what is missing.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from steadyrec.errors import SteadyrecError
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import Stored
from steadyrec.sweeping import contenders
from steadyrec.sweeping.budget import Budget, ranking_seconds
from steadyrec.sweeping.contenders import Arena, Blend, Contender, Single, Weights
from steadyrec.sweeping.scorecard import Scorecard
from steadyrec.sweeping.state import SweepState, leaders
from steadyrec.sweeping.tasks import Task, TaskRunner
from steadyrec.workspace import content_hash


class Finals:
    def __init__(
        self, singles: Sequence[Single], arena: Arena, state: SweepState, budget: Budget, runner: TaskRunner
    ) -> None:
        """`singles` are each method's best trial, best first."""
        self._singles, self._arena, self._state, self._budget, self._runner = singles, arena, state, budget, runner
        self._folder = state.folder / "finals"
        self._stored = set(self._folder.names())
        self._records: dict[str, Any] = {}
        self._test_models: dict[str, Recommender] = {}
        self.controls = {each.name: each.controls(arena.material.train) for each in singles if each.uses_llm}
        eligible = [each for each in singles if not each.barred]
        self._pools = {"blend": self._pool([each for each in eligible if not each.uses_llm])}
        pool = self._pool(eligible)
        if any(each.uses_llm for each in pool):
            self._pools["blend-with-llm"] = pool

    def run(self) -> None:
        self._runner.run(self._ready)

    def ranked(self) -> list[Contender]:
        """Best on validation first. A single model goes before a blend that is no better."""
        blends = filter(None, (self._blend(name, pool) for name, pool in self._pools.items()))
        return sorted([*self._singles, *blends], key=lambda each: -each.validation[self._state.objective])

    def champion(self) -> Contender:
        champion = next((each for each in self.ranked() if not self.barred(each)), None)
        if champion is None:
            best = self._singles[0]
            raise SteadyrecError(f"No model can be champion. The best is {best.name}, but {self.barred(best)}")
        return champion

    def barred(self, contender: Contender) -> str | None:
        keys = [f"{each.key}-{rows}" for each in contender.members for rows in ("all", "test")]
        errors = filter(None, map(self._runner.failed.get, [*keys, f"{contender.key}-0"]))
        return contender.barred or next((f"it failed after the search. {error}" for error in errors), None)

    def champion_model(self) -> Recommender:
        """The champion, refitted on all rows."""
        members = self.champion().members
        names = [f"{each.key}-all" for each in members]
        self._state.drop_models_but(names)
        return contenders.combined(list(members.values()), [self._state.model(name) for name in names])

    def scorecards(self, contender: Contender) -> list[Scorecard]:
        """Its runs on test; none unless the first is among them."""
        cards = [self._record(f"{contender.key}-{run}", Scorecard) for run in range(self.seeds(contender))]
        return list(filter(None, cards)) if cards[0] else []

    def seeds(self, contender: Contender) -> int:
        """A solved model is the same under every seed, unless that deals its text. A blend has its members' first."""
        varies = isinstance(contender, Single) and (
            contender.recipe.trained or contender.recipe.values().get("shuffle_text")
        )
        return self._budget.seeds if varies else 1

    def _pool(self, candidates: list[Single]) -> list[Single]:
        """The leaders. While there is no time to blend and refit them all, the slowest gives way."""
        trials, left = [each.trial for each in candidates], self._budget.finals_end - time.time()
        while (pool := leaders(trials))[1:] and self._budget.champion_seconds(pool, self._state) > left:
            trials.remove(max(pool[1:], key=lambda trial: trial.refit_seconds))
        return [each for each in candidates if each.trial in pool]

    def _blend(self, name: str, pool: list[Single]) -> Blend | None:
        chosen = self._record(_weights_key(pool), Weights)
        if chosen is None:
            return None
        members = {each: weight for each, weight in zip(pool, chosen.weights, strict=True) if weight}
        found = Blend(name, members, chosen.validation)
        return found if len(members) > 1 and found.uses_llm == (name != "blend") else None

    def _ready(self) -> Iterator[Task]:
        """What is still to do and can start, the most important first."""
        weighings = [task for pool in self._pools.values() for task in self._weighing(pool)]
        if any(task.key not in self._runner.failed for task in weighings):
            yield from weighings
            # Anything longer than what the likely members need could hold up the champion's refit.
            for each in self._pools["blend"] if self._budget.limited else self._singles:
                yield from self._first_run(each)
            return

        champion, ranked = self.champion(), self.ranked()
        for member in sorted(champion.members, key=lambda each: -each.trial.refit_seconds):
            if not self._state.has_model(key := f"{member.key}-all"):
                keep = partial(self._state.keep_model, key)
                yield Task(key, contenders.retrain, _retraining(member, True), keep, required=True)
        yield from self._first_run(champion, required=True)

        # The verdict rests on the best model without an LLM, and on the best method with one and its controls.
        baseline = [each for each in ranked if not each.uses_llm][:1]
        with_llm = [each for each in self._singles if each.uses_llm][:1]
        verdict = [*baseline, *with_llm, *(control for each in with_llm for control in self.controls[each.name])]
        everyone = [*verdict, *ranked, *(control for controls in self.controls.values() for control in controls)]
        for contender in dict.fromkeys(everyone):
            yield from self._first_run(contender)
        for group in ([champion, *verdict], everyone):
            for run in range(1, self._budget.seeds):
                for contender in group:
                    if isinstance(contender, Single) and run < self.seeds(contender):
                        yield from self._later_run(contender, run)

    def _weighing(self, pool: list[Single]) -> Iterator[Task]:
        def models() -> tuple[Recommender, ...]:
            return tuple(self._state.model(each.key) for each in pool)

        if pool[1:]:
            yield from self._unless_stored(_weights_key(pool), contenders.weigh, models, required=True)

    def _first_run(self, contender: Contender, required: bool = False) -> Iterator[Task]:
        """A method's first seed is its trial's model, which is trained again only if the protocol asks for that."""
        key, members, refits = f"{contender.key}-0", contender.members, self._arena.refits_for_test
        if _file(key) in self._stored:
            return
        if isinstance(contender, Single) and contender.control:
            seconds = contender.trial.seconds + refits * self._budget.rerun_seconds(contender.trial, self._state)
            yield from self._unless_stored(key, contenders.score_control, lambda: (contender.recipe,), seconds)
            return
        missing = [each for each in members if refits and each.key not in self._test_models]
        for each in missing:
            keep = partial(self._test_models.__setitem__, each.key)
            seconds = self._budget.rerun_seconds(each.trial, self._state)
            yield Task(f"{each.key}-test", contenders.retrain, _retraining(each, False), keep, seconds, required)

        def arguments() -> tuple[Any, ...]:
            models = (self._test_models[each.key] if refits else self._state.model(each.key) for each in members)
            return list(members.values()), *models

        if not missing:
            seconds = ranking_seconds(self._state) * len(members)
            yield from self._unless_stored(key, contenders.score_models, arguments, seconds, required)

    def _later_run(self, single: Single, run: int) -> Iterator[Task]:
        if first := self._record(f"{single.key}-0", Scorecard):
            arguments = single.recipe, first.choices if single.control else single.trial.choices, run
            seconds = self._budget.rerun_seconds(single.trial, self._state)
            yield from self._unless_stored(f"{single.key}-{run}", contenders.score_seed, lambda: arguments, seconds)

    def _unless_stored(
        self,
        key: str,
        function: Callable[..., Stored],
        arguments: Callable[[], tuple[Any, ...]],
        seconds: float = 0,
        required: bool = False,
    ) -> Iterator[Task]:
        def keep(record: Stored) -> None:
            record.write(self._folder, _file(key))
            self._stored.add(_file(key))

        if _file(key) not in self._stored:
            yield Task(key, function, arguments, keep, seconds, required)

    def _record(self, key: str, kind: type[Stored]) -> Any:
        if key not in self._records and _file(key) in self._stored:
            self._records[key] = kind.read(self._folder, _file(key))
        return self._records.get(key)


def _retraining(single: Single, on_everything: bool) -> Callable[[], tuple[Any, ...]]:
    return lambda: (single.recipe, single.trial.choices, on_everything)


def _weights_key(pool: Sequence[Single]) -> str:
    return f"weights-{content_hash([each.key for each in pool])[:12]}"


def _file(key: str) -> str:
    return f"{key}.json"
