"""The three things that models are asked, and what counts as an answer to each."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pyarrow as pa

from steadyrec.llm.adapters import Adapter
from steadyrec.llm.chat import NO, YES, Conversation
from steadyrec.llm.engines.base import Decoding, Engine
from steadyrec.llm.model import Reply
from steadyrec.llm.vectors import TextEncoder

# The first attempt is greedy. Asking the same way again would fail the same way.
_RETRY_TEMPERATURE = 0.7
_FENCED = re.compile(r"```(?:\w*\n)?(.*)```", re.DOTALL)


@dataclass(frozen=True)
class Writing:
    """A text, or with `fields` a JSON object that has a text under each."""

    max_tokens: int
    fields: tuple[str, ...] = ()

    kind: ClassVar = "texts"
    answer_type: ClassVar = pa.string()

    @property
    def settings(self) -> dict[str, Any]:
        return {"max_tokens": self.max_tokens, "fields": list(self.fields)}

    def ask(self, engine: Engine, conversations: Sequence[Conversation], attempt: int) -> list[Reply]:
        decoding = Decoding(self.max_tokens, self.fields, _RETRY_TEMPERATURE if attempt else 0.0, seed=attempt)
        return [reply if reply.error else self._check(reply) for reply in engine.generate(conversations, decoding)]

    def _check(self, reply: Reply) -> Reply:
        try:
            return replace(reply, answer=read_text(reply.answer, self.fields))
        except ValueError as error:
            return replace(reply, answer=None, error=str(error))


@dataclass(frozen=True)
class Judging:
    """The probability of Yes."""

    adapter: Adapter | None = None

    kind: ClassVar = "verdicts"
    answer_type: ClassVar = pa.float64()
    max_tokens: ClassVar = 1

    @property
    def settings(self) -> dict[str, Any]:
        return {"labels": [YES, NO], "adapter": self.adapter.identity if self.adapter else None}

    def ask(self, engine: Engine, conversations: Sequence[Conversation], attempt: int) -> list[Reply]:
        return [
            reply
            if reply.error or (reply.answer is not None and 0 <= reply.answer <= 1)
            else replace(reply, answer=None, error=f"the answer was neither {YES} nor {NO}")
            for reply in engine.judge(conversations, self.adapter)
        ]


@dataclass(frozen=True)
class Embedding:
    """A vector of unit length."""

    kind: ClassVar = "vectors"
    answer_type: ClassVar = pa.list_(pa.float32())
    max_tokens: ClassVar = 0

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def ask(self, encoder: TextEncoder, texts: Sequence[str], attempt: int) -> list[Reply]:
        return [Reply(vector) for vector in encoder.encode(texts)]


Question = Writing | Judging | Embedding


def read_text(written: str, fields: Sequence[str] = ()) -> str:
    """The answer inside what a model wrote, without its thinking or code fences. ValueError says why there is none."""
    text = written.rpartition("</think>")[2].strip()
    if "<think>" in text:
        raise ValueError("the model was still thinking when its tokens ran out")
    if text.startswith("```"):
        if not (fenced := _FENCED.match(text)):
            raise ValueError("the answer was a code block that never ended")
        text = fenced[1].strip()
    if not text:
        raise ValueError("the answer was empty")
    if fields or text.startswith("{"):
        try:
            found = json.loads(text, strict=False)
        except (ValueError, RecursionError):
            raise ValueError("the answer was broken or cut-off JSON") from None
        for name in fields:
            if not (isinstance(found, dict) and isinstance(found.get(name), str) and found[name].strip()):
                raise ValueError(f"the answer had no {name}")
        if fields:
            text = json.dumps({name: found[name].strip() for name in fields}, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair, which Parquet cannot hold
