"""A sweep from end to end: evidence, search, finals, report and publishing."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from steadyrec.cluster.resources import capacity
from steadyrec.cluster.runtime import connect
from steadyrec.console import say
from steadyrec.data.dataset import Split
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.engines.choice import settle
from steadyrec.llm.options import LLMOptions
from steadyrec.llm.prompts import replacements
from steadyrec.prepare.evidence import Prepared, obstacle, prepare, reads_supplied_user_text
from steadyrec.prepare.options import PrepareOptions
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.page import write_report
from steadyrec.reporting.results import RESULTS_FILE, SweepResults, TrialResult
from steadyrec.sweeping import samples
from steadyrec.sweeping.budget import Budget, trials_worth_running
from steadyrec.sweeping.contenders import Arena, Contender, Single
from steadyrec.sweeping.finals import Finals
from steadyrec.sweeping.options import SweepOptions
from steadyrec.sweeping.planner import Planner
from steadyrec.sweeping.space import Space, judged, say_left_out
from steadyrec.sweeping.standings import standings
from steadyrec.sweeping.state import SweepState, exclusively
from steadyrec.sweeping.tasks import TaskRunner
from steadyrec.sweeping.trial import Material
from steadyrec.sweeping.tuning import search
from steadyrec.sweeping.verdict import Spending, give_verdict
from steadyrec.tracking.publishing import Candidate, Published, publish
from steadyrec.tracking.runs import SweepRun
from steadyrec.workspace import Workspace, content_hash

_ANSWER_OPTIONS = {"llm", "llm_revision", "llm_engine", "llm_url", "llm_context", "text_model"}
_UNDECLARED_PROFILES = "the supplied user profiles may have seen its validation rows (see --profiles-train-only)."


@dataclass(frozen=True)
class Outcome:
    results: SweepResults
    published: Published
    report: str
    run_id: str
    seconds: dict[str, float]


class Sweep:
    def __init__(
        self,
        split: Split,
        space: Space,
        options: SweepOptions,
        llm: LLMOptions,
        preparation: PrepareOptions,
        workspace: Workspace,
        seed: int,
    ) -> None:
        self._split, self._options, self._llm, self._preparation = split, options, llm, preparation
        self._workspace, self._seed = workspace, seed
        self._space, self._left_out = space.narrowed(
            lambda recipe: obstacle(recipe, split, llm) or recipe.obstacle(split.train)
        )
        if not self._space.entries:
            raise InputError("No method can run: " + "; ".join(": ".join(each) for each in self._left_out.items()))
        most = trials_worth_running(int(split.validation.counts.sum()), space.trials)
        self._trials = options.trials or (most if options.time_budget else space.trials)
        self._seconds: dict[str, float] = {}
        self._notes: list[str] = []
        self.id = content_hash(split.cut_hash, self._space.identity(), seed, self._llm_settings())[:16]
        self.folder = workspace / "sweeps" / self.id

    def run(self, started: float) -> Outcome:
        """`started` is when the time budget began."""
        self._seconds["reading"] = time.time() - started
        say_left_out(self._left_out)
        budget = Budget(self._options.time_budget or math.inf, started, seeds=self._options.seeds or self._space.seeds)
        described = {"space": self._space.name, "objective": self._space.objective, "seed": self._seed}
        described |= {"llm": self._llm_settings().get("llm", "none")}
        queued = time.time()
        with exclusively(self.folder):
            budget.started += time.time() - queued
            with self._timed("starting"):
                state = SweepState(self.folder, self._space.objective)
                connect(self._workspace)
                run = SweepRun(self._workspace, self._split.name, self.id, samples.summarise(self._split), described)
            try:
                with run:
                    return self._run(state, budget, run)
            except KeyboardInterrupt:
                say(f"Stopped. {len(state.trials)} trials are stored, and the same command goes on from there.")
                raise

    def _run(self, state: SweepState, budget: Budget, run: SweepRun) -> Outcome:
        split, cluster, gpu_share = self._split, capacity(), self._options.gpu_share
        space = self._space.within(max(self._trials, max(state.trials, default=0) + 1))
        recipes = space.evidence_recipes()
        if any(map(judged, recipes)):
            # Which edges are judged depends on all who ask, and must not change when the sweep is extended.
            recipes += filter(judged, self._space.evidence_recipes())
        with self._timed("evidence"):
            count, device = partial(Spending.add, self.folder), "cpu" if gpu_share == 0 else None
            prepared = prepare(split, recipes, self._llm, self._preparation, self._workspace, self._seed, count, device)
        if any(recipe.uses_llm for recipe in recipes):
            budget.started += self._seconds["evidence"]
        spending = count(prepared.summary)

        material = Material(split.train, split.validation, prepared.evidence, space.objective, self._seed)
        arena = Arena(material, split.final_train, split.test, split.everything())
        resources, budget.slots = cluster.trial_resources(gpu_share), cluster.concurrent_trials(gpu_share)
        budget.growth = arena.everything.matrix.nnz / split.train.matrix.nnz
        budget.test_refit = arena.refits_for_test * split.final_train.matrix.nnz / split.train.matrix.nnz
        with self._timed("search"):
            self._search(space, state, budget, material, resources, run)

        singles = self._singles(state)
        say(f"Finals: {len(singles)} methods, with up to {budget.seeds} seed(s), then the blend and the refit.")
        with self._timed("finals"):
            runner = TaskRunner(arena, resources, budget.slots, budget.finals_end)
            finals = Finals(singles, arena, state, budget, runner)
            finals.run()
            model = finals.champion_model()
            model = model.with_log(split.log(model.items))
        self._notes += [f"The run {key} failed after the search. {error}" for key, error in runner.failed.items()]
        if runner.left_undone:
            self._notes.append("The time budget left some finalists, controls or seeds unrun. A rerun adds them.")

        with self._timed("publishing"):
            results = self._results(state, singles, finals, model, prepared, spending)
            results.write(self.folder, RESULTS_FILE)
            candidate = self._candidate(results, model, finals.champion())
            published = publish(self._workspace, split.name, run.run_id, candidate, self._options.promote)
            report = write_report(results, self.folder)
            run.finish(results, report.files)
        return Outcome(results, published, report.location, run.run_id, self._seconds)

    def _search(
        self, space: Space, state: SweepState, budget: Budget, material: Material, resources: Any, run: SweepRun
    ) -> None:
        planner = Planner(space, state, budget, self._trials, budget.slots, self._seed)
        limit = f"{'up to ' if budget.limited else ''}{self._trials:,} trials"
        done = f", of which {len(state.trials)} are done" if state.trials else ""
        say(f"Sweep {self.id[:8]}: {limit}{done}, {budget.slots} at a time, choosing on validation {space.objective}.")
        began, earlier = time.time(), len(state.trials)
        # MLflow is written to beside the search, so that no worker waits for it.
        with ThreadPoolExecutor(1) as logger:

            def record(trial: TrialResult, model: Recommender | None) -> None:
                if len(state.trials) == earlier:
                    budget.worker_start = max(budget.worker_start, trial.started - began)
                state.add(trial, model)
                logger.submit(run.log_trial, trial)
                say(_trial_line(trial, space.objective))

            for trial in state.trials.values():
                logger.submit(run.log_trial, trial)
            if planner.has_more:
                search(planner.next, material, resources, budget.slots, record, lambda: budget.is_overdue(state))

        tried = {trial.method for trial in state.trials.values()}
        if untried := [name for name in self._space.entries if name not in tried]:
            self._notes.append(f"Not reached: {', '.join(untried)}. Run again with more --trials or --time-budget.")
        elif planner.exhausted:
            self._notes.append(f"The space has no settings left to try after {len(state.trials)} trials.")
        if cut := [trial.method for trial in state.bests() if trial.status == "cut"]:
            self._notes.append(f"The time budget cut short the best trial of {', '.join(cut)}.")
        if failed := sorted(tried - {trial.method for trial in state.bests()}):
            self._notes.append(f"Every trial of {', '.join(failed)} failed.")

    def _singles(self, state: SweepState) -> list[Single]:
        if not state.bests():
            raise SteadyrecError(f"Every trial failed. The first: {state.trials[min(state.trials)].error}")
        trusted = self._split.validation_supplied or self._options.profiles_train_only
        singles = []
        for trial in state.bests():
            recipe = self._space.entries[trial.method].recipe(trial.settings)
            flattered = not trusted and reads_supplied_user_text(recipe, self._split)
            singles.append(Single(trial, recipe, barred=_UNDECLARED_PROFILES if flattered else None))
        return singles

    def _results(
        self,
        state: SweepState,
        singles: list[Single],
        finals: Finals,
        model: Recommender,
        prepared: Prepared,
        spending: Spending,
    ) -> SweepResults:
        objective, champion = self._space.objective, finals.champion().name
        table = standings(finals, self._split.test, objective)
        controls = {name: [control.name for control in each] for name, each in finals.controls.items()}
        barred = [f"{each.name} cannot be champion: {each.barred}" for each in table.finalists if each.barred]
        unscored = [f"Not scored on test: {', '.join(table.unscored)}."] if table.unscored else []
        return SweepResults(
            id=self.id,
            created=time.time(),
            data=samples.summarise(self._split),
            space=self._space.name,
            objective=objective,
            seed=self._seed,
            left_out=self._left_out,
            notes=self._notes + unscored + barred,
            trials=[state.trials[number] for number in sorted(state.trials)],
            finalists=table.finalists,
            champion=champion,
            baseline=table.baseline,
            comparisons=table.comparisons,
            verdict=give_verdict(table, champion, controls, objective, prepared.summary, spending),
            llm=prepared.summary,
            seconds=self._seconds,
            item_maps=samples.item_maps(singles, state, self._split.train),
            recommendations=samples.recommendations(model),
        )

    def _candidate(self, results: SweepResults, model: Recommender, winner: Contender) -> Candidate:
        champion, split = results.finalist(results.champion), self._split
        members = {
            each.name: {"weight": weight, "settings": each.trial.values, "choices": each.trial.choices}
            for each, weight in winner.members.items()
        }
        asked = results.llm if champion.uses_llm else {}
        lineage: dict[str, Any] = {
            "method": champion.name,
            "settings": champion.values or members,
            "choices": champion.choices,
        }
        lineage |= {"fingerprint": split.fingerprint, "split": split.kind, "protocol": split.protocol}
        lineage |= {"synthetic": split.synthetic, "sweep": self.id, "seed": self._seed}
        lineage |= {"llm": asked.get("revision", "none"), "prompts": asked.get("prompts", "none")}
        scores = {"validation": champion.validation, "test": champion.test}
        model = replace(model, metadata=model.metadata | lineage | scores)
        return Candidate(
            model,
            f"{self.id}-{winner.key}",
            results.objective,
            **scores,
            validation_hash=split.validation_hash,
            lineage=lineage,
        )

    def _llm_settings(self) -> dict[str, Any]:
        """The options that shape the evidence. How much hardware gives the answers does not."""
        if not any(recipe.uses_llm or recipe.text_source for recipe in self._space.evidence_recipes()):
            return {}
        llm = self._llm.for_demo() if self._split.synthetic else self._llm
        prompts = {
            kind: content_hash(file.read_bytes()) for kind, file in replacements(self._preparation.prompts).items()
        }
        settings = llm.model_dump(include=_ANSWER_OPTIONS) | self._preparation.model_dump()
        if llm.enabled:  # The default model and the default sizes follow the hardware.
            _, model, gpus = settle(llm, lambda: capacity().gpus)
            settings |= {"llm": model, "on_gpu": gpus > 0}
        return settings | {"prompts": prompts, "noun": self._split.train.noun}

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.time()
        yield
        self._seconds[stage] = time.time() - started


def _trial_line(trial: TrialResult, objective: str) -> str:
    if trial.status == "failed":
        return f"Trial {trial.number}, {trial.method}: failed. {trial.error}"
    ending = {"finished": "", "stopped": ", stopped early", "cut": ", cut short by the time budget"}[trial.status]
    return f"Trial {trial.number}, {trial.method}: {trial.validation[objective]:.4f} in {trial.seconds:.1f} s{ending}"
