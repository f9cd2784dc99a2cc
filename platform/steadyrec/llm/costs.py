"""What asking will cost, and what it did cost."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Any

from steadyrec.llm.chat import Conversation, shared_length, text_of
from steadyrec.llm.engines.base import Engine

_SAMPLE = 500


@dataclass(frozen=True)
class Forecast:
    prompts: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    """If every answer is as long as it may be."""
    seconds: float | None = 0
    """For one core or one GPU. None if there is no telling."""

    @classmethod
    def of(cls, engine: Engine, conversations: Sequence[Conversation], max_tokens: int) -> "Forecast":
        """Tokens are counted in an even sample, and scaled by characters."""
        if not conversations:
            return cls()
        texts = [text_of(conversation) for conversation in conversations]
        stride = -(-len(texts) // _SAMPLE)
        per_character = sum(map(engine.count_prompt, conversations[::stride])) / sum(map(len, texts[::stride]))
        characters = sum(map(len, texts))
        shared = sum(shared_length(*pair) for pair in pairwise(sorted(texts)))
        # A verdict's one token comes from reading the prompt.
        seconds = engine.seconds((characters - shared) * per_character, len(texts) * (max_tokens - 1))
        return cls(len(texts), round(characters * per_character), len(texts) * max_tokens, seconds)

    @classmethod
    def total(cls, forecasts: Iterable["Forecast"]) -> "Forecast":
        return cls(*(None if None in each else sum(each) for each in zip(*map(astuple, forecasts), strict=True)))  # type: ignore[arg-type]

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.answer_tokens

    def __str__(self) -> str:
        return (
            f"{self.prompts:,} prompts, about {self.prompt_tokens:,} tokens to read "
            f"and at most {self.answer_tokens:,} to write"
        )


@dataclass
class Usage:
    """Prompts are counted once each, however often they were repeated or retried; tokens as they were spent."""

    asked: int = 0
    reused: int = 0
    failed: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    seconds: float = 0.0

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        return cls(*map(sum, zip(*map(astuple, usages), strict=True)))

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.answer_tokens

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"tokens": self.tokens, "seconds": round(self.seconds, 2)}


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
