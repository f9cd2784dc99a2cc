"""What the engines that hold a model's weights share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

from steadyrec.llm.chat import ChatFormat, Conversation
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.engines.base import Engine
from steadyrec.llm.model import Reply
from steadyrec.llm.options import LLMOptions

Tokens = list[int]

CPU_CACHE_BYTES = 2 << 30
_CORE_FLOPS = 6e10


class LocalEngine(Engine):
    checkpoint: Checkpoint
    gpu_flops: ClassVar[float]
    """A guess at what the engine gets from a data-centre GPU, for the expected time alone."""

    def __init__(self, name: str, options: LLMOptions, gpus: int) -> None:
        super().__init__(name, options, gpus)
        self.checkpoint = Checkpoint.find(name, options.llm_revision)
        self.identity = self.checkpoint.identity
        config = self.checkpoint.load_config()
        self.context = min(self.context, getattr(config, "max_position_embeddings", self.context))
        width = config.hidden_size
        inner = getattr(config, "intermediate_size", None) or 3 * width
        self._parameters = width * (config.num_hidden_layers * 3 * (width + inner) + config.vocab_size)
        self.memory = 4 * self._parameters + CPU_CACHE_BYTES + (1 << 30)

    @cached_property
    def chat(self) -> ChatFormat:
        return self.checkpoint.load_chat()

    def count(self, text: str) -> int:
        return self.chat.count(text)

    def count_prompt(self, conversation: Conversation) -> int:
        return len(self.chat.encode(conversation))

    def cut(self, text: str, tokens: int) -> str:
        return self.chat.cut(text, tokens)

    def seconds(self, prompt_tokens: float, answer_tokens: float) -> float:
        flops, cost_of_writing = (self.gpu_flops, 4) if self.gpus else (_CORE_FLOPS, 1.3)
        return 2 * self._parameters * (prompt_tokens + cost_of_writing * answer_tokens) / flops

    def _reply(
        self,
        conversations: Sequence[Conversation],
        max_tokens: int,
        run: Callable[[list[Tokens]], Sequence[tuple[object, int]]],
    ) -> list[Reply]:
        """Run the prompts that fit the context. `run` gives an answer and its length in tokens for each."""
        prompts = [self.chat.encode(conversation) for conversation in conversations]
        room = self.context - max_tokens
        fitting = [prompt for prompt in prompts if len(prompt) <= room]
        answers = iter(run(fitting) if fitting else ())
        too_long = f"a prompt and its answer need more than the context of {self.context:,} tokens (--llm-context)"
        replies = []
        for prompt in prompts:
            if len(prompt) > room:
                replies.append(Reply(error=too_long, final=True))
            else:
                answer, length = next(answers)
                replies.append(Reply(answer, len(prompt), length))
        return replies
