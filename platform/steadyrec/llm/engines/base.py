"""What every engine offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from steadyrec.llm.adapters import Adapter
from steadyrec.llm.chat import Conversation
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.model import Model, Reply
from steadyrec.llm.options import LLMOptions
from steadyrec.llm.vectors import TextEncoder

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Decoding:
    """How to write an answer. With `fields`, it is to be a JSON object that has a text under each."""

    max_tokens: int
    fields: tuple[str, ...] = ()
    temperature: float = 0.0
    seed: int = 0

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {name: {"type": "string"} for name in self.fields},
            "required": list(self.fields),
            "additionalProperties": False,
        }


class Engine(Model, ABC):
    """A language model. Subclass it, and name the class in `--llm-engine MODULE:CLASS`, to bring your own."""

    kind: ClassVar[str]
    structured: ClassVar[bool] = False
    """Whether it can hold an answer to a JSON schema."""
    encoder: ClassVar[type[TextEncoder]] = TextEncoder
    """What turns text into vectors beside this engine."""
    checkpoint: Checkpoint | None = None
    """The weights, if they are at hand for fine-tuning."""

    def __init__(self, name: str, options: LLMOptions, gpus: int) -> None:
        self.name, self.options, self.gpus = name, options, gpus
        self.identity = f"{name}@{options.llm_revision}"
        self.context = options.llm_context

    @property
    def on_cpu(self) -> bool:
        return not self.gpus

    @abstractmethod
    def generate(self, conversations: Sequence[Conversation], decoding: Decoding) -> list[Reply]:
        """The text that the model writes next in each conversation."""

    @abstractmethod
    def judge(self, conversations: Sequence[Conversation], adapter: Adapter | None) -> list[Reply]:
        """The probability of Yes, against No, as the next token of each conversation."""

    def count(self, text: str) -> int:
        """Tokens in a text; estimated, unless the engine has its model's tokenizer."""
        return -(-len(text.encode()) // _BYTES_PER_TOKEN)

    def count_prompt(self, conversation: Conversation) -> int:
        return sum(self.count(message["content"]) for message in conversation)

    def cut(self, text: str, tokens: int) -> str:
        """The start of `text` that fits in so many tokens."""
        return text.encode()[: tokens * _BYTES_PER_TOKEN].decode(errors="ignore")
