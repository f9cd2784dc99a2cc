"""Answering one batch of prompts, wherever it runs: bounded retries, and the answers stored at once."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.chat import text_of
from steadyrec.llm.model import Model, Reply
from steadyrec.llm.questions import Judging, Question
from steadyrec.llm.store import AnswerStore

_SMALLEST_SHARE = 8  # prompts that are worth a batch of their own


@dataclass
class Outcome:
    """What became of a batch. The answers themselves are in the store."""

    asked: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    failures: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Batch:
    model: Any
    question: Question
    store: AnswerStore
    prompts: dict[str, Any]
    retries: int

    def answer(self) -> Outcome:
        if not self.store.exists():
            raise InputError(
                f"A worker cannot see {self.store.folder.location}. With several nodes, the workspace must be a "
                "storage URI or a folder that they share."
            )
        _load(self.model)
        outcome, pending = Outcome(asked=len(self.prompts)), list(self.prompts)
        for attempt in range(self.retries + 1):
            replies = self._ask([self.prompts[key] for key in pending], attempt)
            self.store.append(pending, replies)
            again = []
            for key, reply in zip(pending, replies, strict=True):
                outcome.prompt_tokens += reply.prompt_tokens
                outcome.answer_tokens += reply.answer_tokens
                if reply.error and (reply.final or attempt == self.retries):
                    outcome.failures[reply.error] += 1
                elif reply.error:
                    again.append(key)
            if not (pending := again):
                break
        return outcome

    def split(self, workers: int) -> list["Batch"]:
        """Batches of equal size, as many for each worker. Verdicts are grouped by prefix, and the rest by length."""
        texts = {key: text_of(prompt) for key, prompt in self.prompts.items()}
        keys = sorted(texts, key=lambda key: texts[key] if isinstance(self.question, Judging) else len(texts[key]))
        rounds = math.ceil(len(keys) / self.model.batch_size / workers)
        count = min(rounds * workers, math.ceil(len(keys) / min(_SMALLEST_SHARE, self.model.batch_size)))
        shares = (keys[len(keys) * number // count : len(keys) * (number + 1) // count] for number in range(count))
        return [replace(self, prompts={key: self.prompts[key] for key in share}) for share in shares]

    def with_loaded(self, models: dict[str, Model]) -> "Batch":
        """This batch, for the copy of its model that a worker keeps."""
        return replace(self, model=models.setdefault(f"{type(self.model)}{self.model.identity}", self.model))

    def _ask(self, prompts: Sequence[Any], attempt: int) -> list[Reply]:
        """A batch that raises is halved until the prompt at fault is alone, or until it fits in memory."""
        try:
            return self.question.ask(self.model, prompts, attempt)
        except SteadyrecError:
            raise
        except Exception as error:
            if len(prompts) == 1:
                return [Reply(error=_one_line(error))]
        # Outside the handler, whose traceback holds the failed call's tensors.
        half = len(prompts) // 2
        return self._ask(prompts[:half], attempt) + self._ask(prompts[half:], attempt)


def _load(model: Model) -> None:
    try:
        model.load()
    except SteadyrecError:
        raise
    except Exception as error:
        raise SteadyrecError(f"Cannot start {model.name}: {_one_line(error)}") from error


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
