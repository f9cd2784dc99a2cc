"""The LLM stage's front door: stored answers first, and an actor pool for the rest."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steadyrec.cluster.placement import Placement, count_gpus, place
from steadyrec.cluster.resources import capacity
from steadyrec.cluster.runtime import connect
from steadyrec.console import progress, say
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.adapters import Adapter, has_adapter
from steadyrec.llm.batches import Batch, Outcome
from steadyrec.llm.chat import Conversation
from steadyrec.llm.costs import Forecast, Usage, duration
from steadyrec.llm.engines.base import Engine
from steadyrec.llm.engines.choice import choose_encoder, choose_engine
from steadyrec.llm.model import Model
from steadyrec.llm.options import LLMOptions
from steadyrec.llm.questions import Embedding, Judging, Question, Writing
from steadyrec.llm.store import AnswerStore, key_of
from steadyrec.llm.vectors import TextEncoder
from steadyrec.workspace import Workspace

if TYPE_CHECKING:
    from steadyrec.cluster.actor_pool import ActorPool

_ENOUGH_TO_GIVE_UP = 32  # prompts; fewer say too little about the rest


class Asker:
    """Use it in a `with` block. Workers start at the first missing answer, and stay until the block ends."""

    def __init__(self, options: LLMOptions, workspace: Workspace) -> None:
        self.options, self.workspace = options, workspace
        self._pool: ActorPool | None = None
        self._planned: dict[str, Forecast] = {}
        self._seconds_ahead = 0.0
        self._llm_usage: dict[str, Usage] = {}
        self._vector_usage: dict[str, Usage] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @cached_property
    def engine(self) -> Engine:
        return choose_engine(self.options, self._count_gpus)

    @cached_property
    def encoder(self) -> TextEncoder:
        return choose_encoder(self.options, self._count_gpus)

    def generate(
        self, label: str, conversations: Sequence[Conversation], max_tokens: int, fields: Sequence[str] = ()
    ) -> list[str | None]:
        """Each answer, or None where it failed. With `fields`, it is a JSON object with a text under each."""
        return self._answers(label, self.engine, Writing(max_tokens, tuple(fields)), conversations)

    def judge(self, label: str, conversations: Sequence[Conversation], adapter: str | None = None) -> np.ndarray:
        """Each probability of Yes, or NaN where it failed."""
        question = Judging(Adapter(self.workspace, adapter) if adapter else None)
        return np.array(self._answers(label, self.engine, question, conversations), dtype=np.float64)

    def embed(self, label: str, texts: Sequence[str]) -> np.ndarray:
        """A row of unit length for each text."""
        vectors = self._answers(label, self.encoder, Embedding(), texts)
        return np.stack(vectors) if vectors else np.empty((0, 0), np.float32)

    def plan_generate(
        self, label: str, conversations: Sequence[Conversation], max_tokens: int, fields: Sequence[str] = ()
    ) -> list[str]:
        """Count a step towards `announce`. Returns the stored answers, and a full-length stand-in for each other."""
        stored = self._plan(label, conversations, Writing(max_tokens, tuple(fields)))
        # Stand-ins differ from their first word on, as answers do, or the prompts made of them would seem to be shared.
        filler = self.engine.cut(" and" * max_tokens, max(max_tokens - 4, 0))
        drafts = (f"{row}{filler}" for row in range(len(stored)))
        if fields:
            others = dict.fromkeys(fields[1:], "and")
            drafts = (json.dumps({fields[0]: draft} | others) for draft in drafts)
        return [answer or draft for answer, draft in zip(stored, drafts, strict=True)]

    def plan_judge(self, label: str, conversations: Sequence[Conversation], adapter: str | None = None) -> np.ndarray:
        """Count a step towards `announce`, even for an adapter to come. Returns the stored verdicts, else NaN."""
        trained = adapter is None or has_adapter(self.workspace, adapter)
        question = Judging(Adapter(self.workspace, adapter) if adapter and trained else None)
        return np.array(self._plan(label, conversations, question, look_up=trained), dtype=np.float64)

    def announce(self) -> None:
        """Say what the planned steps will cost, and refuse them if that is over the budget."""
        planned = {label: forecast for label, forecast in self._planned.items() if forecast.prompts}
        self._planned = {}
        if not planned:
            return
        total = Forecast.total(planned.values())
        self._seconds_ahead = total.seconds or 0
        self._check_budget(total)
        steps = ", ".join(f"{forecast.prompts:,} for {label}" for label, forecast in planned.items())
        say(f"To ask {self.engine.name} ({self.engine.kind}): {total} ({steps}).")
        placement = self._place(self.engine, total.seconds)
        if total.seconds is not None and placement:
            seconds = total.seconds / placement.devices + self.engine.startup_seconds
            say(f"Expected time: roughly {duration(seconds)} on {placement}.")

    def release(self) -> None:
        """Free every CPU and GPU that the models hold. A later step starts workers again."""
        pool, self._pool = self._pool, None
        if pool:
            pool.close()
        for name in ("engine", "encoder"):
            if model := vars(self).get(name):
                model.unload()

    def usage(self) -> dict[str, Any]:
        """What this run asked, as JSON. The counts at the top leave out text vectors; the seconds do not."""
        steps, total = self._llm_usage | self._vector_usage, Usage.total(self._llm_usage.values())
        total.seconds = sum(usage.seconds for usage in steps.values())
        engine = vars(self).get("engine")
        return {
            "model": engine and engine.name,
            "engine": engine and engine.kind,
            **total.as_json(),
            "steps": {label: usage.as_json() for label, usage in steps.items()},
        }

    def _count_gpus(self) -> int:
        return count_gpus(in_process=self.options.llm_workers == 0)

    def _plan(self, label: str, prompts: Sequence[Any], question: Question, look_up: bool = True) -> list[Any]:
        keys, store = list(map(key_of, prompts)), AnswerStore(self.workspace, self.engine.identity, question)
        stored = store.read(keys, store.parts()) if look_up else {}
        missing = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in stored}
        forecast = Forecast.of(self.engine, list(missing.values()), question.max_tokens)
        self._planned[label] = Forecast.total([self._planned.get(label, Forecast()), forecast])
        return [stored.get(key) for key in keys]

    def _answers(self, label: str, model: Model, question: Question, prompts: Sequence[Any]) -> list[Any]:
        started = time.monotonic()
        keys, store = list(map(key_of, prompts)), AnswerStore(self.workspace, model.identity, question)
        old_parts = store.parts()
        answers = store.read(keys, old_parts)
        missing = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in answers}
        usage = (self._llm_usage if isinstance(model, Engine) else self._vector_usage).setdefault(label, Usage())
        usage.reused += len(answers)
        try:
            if missing:
                self._ask(label, Batch(model, question, store, missing, self.options.llm_retries), usage, len(answers))
                # From the store, not from the workers: this run then sees exactly what a rerun will.
                answers |= store.read(missing, sorted(set(store.parts()) - set(old_parts)))
        except BaseException:
            self.release()
            raise
        finally:
            usage.seconds += time.monotonic() - started
        return [answers.get(key) for key in keys]

    def _ask(self, label: str, step: Batch, usage: Usage, reused: int) -> None:
        started, count = time.monotonic(), len(step.prompts)
        seconds = self._forecast(step)
        step.store.create()
        asked, failures = 0, Counter[str]()
        with progress(label, count) as advance:
            for outcome in self._run(step, seconds):
                advance(outcome.asked)
                asked += outcome.asked
                failures += outcome.failures
                usage.asked += outcome.asked
                usage.failed += outcome.failures.total()
                usage.prompt_tokens += outcome.prompt_tokens
                usage.answer_tokens += outcome.answer_tokens
                # A vector has no fallback, so not one may fail.
                bearable = max(1, (asked + reused) // 2) if isinstance(step.model, Engine) else 0
                if failures.total() > bearable and asked >= min(count, _ENOUGH_TO_GIVE_UP):
                    raise SteadyrecError(
                        f"Stopped {label}: {failures.total():,} of {asked:,} prompts failed, "
                        f"mostly because {failures.most_common(1)[0][0]}. The answers so far are stored."
                    )
                if asked < count and isinstance(step.model, Engine) and self._tokens_left() < 0:
                    raise SteadyrecError(f"Stopped {label}: --llm-budget is spent. The answers so far are stored.")
        failed = f"; {failures.total():,} failed, mostly because {failures.most_common(1)[0][0]}" if failures else ""
        say(f"{label}: asked {count:,} in {duration(time.monotonic() - started)}, reused {reused:,}{failed}.")

    def _forecast(self, step: Batch) -> float | None:
        """Check a step against the budget, and return the seconds of work that its workers should be sized for."""
        prompts = list(step.prompts.values())
        if not isinstance(step.model, Engine):
            return step.model.seconds(sum(min(len(text), 1000) for text in prompts) / 4, 0)
        forecast = Forecast.of(step.model, prompts, step.question.max_tokens)
        self._check_budget(forecast)
        if forecast.seconds is None:
            return None
        ahead = max(forecast.seconds, self._seconds_ahead)
        self._seconds_ahead = ahead - forecast.seconds
        return ahead

    def _tokens_left(self) -> float:
        budget = self.options.llm_budget
        return math.inf if budget is None else budget - Usage.total(self._llm_usage.values()).tokens

    def _check_budget(self, forecast: Forecast) -> None:
        if forecast.tokens > (left := self._tokens_left()):
            raise InputError(
                f"The LLM would be asked {forecast}, but --llm-budget leaves {max(left, 0):,} tokens. "
                f"It needs about {forecast.tokens - left:,} more."
            )

    def _place(self, model: Model, seconds: float | None) -> Placement | None:
        """Where new workers would run. None is this process."""
        workers = self.options.llm_workers
        return None if model.in_driver or workers == 0 else place(model, capacity(), seconds, workers)

    def _run(self, step: Batch, seconds: float | None) -> Iterator[Outcome]:
        if isinstance(step.model, Engine):
            wanted = self._place(step.model, seconds)
        elif self._pool:  # any workers will do for text vectors
            wanted = self._pool.placement
        else:  # and one batch of them is done before a pool would have started
            wanted = self._place(step.model, seconds) if len(step.prompts) > step.model.batch_size else None
        if not wanted:
            return (batch.answer() for batch in step.split(1))
        if self._pool and not self._pool.placement.covers(wanted):
            self.release()
        if not self._pool:
            from steadyrec.cluster.actor_pool import ActorPool

            connect(self.workspace)
            self._pool = ActorPool(wanted)
        return self._pool.answer(step.split(self._pool.placement.workers))
