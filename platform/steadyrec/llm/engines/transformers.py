"""The engine that runs anywhere: Hugging Face transformers, on a CPU or on GPUs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from steadyrec.llm.adapters import Adapter
from steadyrec.llm.chat import Conversation
from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.local import LocalEngine, Tokens
from steadyrec.llm.model import Reply
from steadyrec.llm.options import LLMOptions


class TransformersEngine(LocalEngine):
    kind = "transformers"
    gpu_flops = 5e13

    def __init__(self, name: str, options: LLMOptions, gpus: int) -> None:
        super().__init__(name, options, gpus)
        self.batch_size = 256 if gpus else 64
        self._active_adapter: str | None = None

    @cached_property
    def _model(self) -> Any:
        self._active_adapter = None
        return self.checkpoint.load_model({0: "cpu", 1: "cuda"}.get(self.gpus, "auto"))

    @cached_property
    def _runner(self) -> Any:
        from steadyrec.llm.engines.packed import PackedRunner
        from steadyrec.llm.engines.padded import PaddedRunner

        if PackedRunner.supports(self._model.config, self.context):
            return PackedRunner(self._model, self.context)
        return PaddedRunner(self._model)

    def load(self) -> None:
        _ = self.chat, self._runner

    def generate(self, conversations: Sequence[Conversation], decoding: Decoding) -> list[Reply]:
        self._activate(None)
        ends = self._model.generation_config.eos_token_id
        stops = {self.chat.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}

        def write(prompts: list[Tokens]) -> list[tuple[str, int]]:
            return [(self.chat.decode(each), len(each)) for each in self._runner.generate(prompts, decoding, stops)]

        return self._reply(conversations, decoding.max_tokens, write)

    def judge(self, conversations: Sequence[Conversation], adapter: Adapter | None) -> list[Reply]:
        self._activate(adapter)

        def weigh(prompts: list[Tokens]) -> list[tuple[float, int]]:
            logits = self._runner.label_logits(prompts, self.chat.labels).double()
            return [(probability, 1) for probability in logits.softmax(1)[:, 0].tolist()]

        return self._reply(conversations, 1, weigh)

    def _activate(self, adapter: Adapter | None) -> None:
        model, wanted = self._model, adapter.identity if adapter else None
        if wanted == self._active_adapter:
            return
        self._runner.forget()
        if adapter is None:
            model.disable_adapters()
        else:
            if wanted not in getattr(model, "peft_config", ()):
                model.load_adapter(adapter.path, adapter_name=wanted)
            model.set_adapter(wanted)
            model.enable_adapters()
            model.eval()  # new layers start in training mode, with dropout on
        self._active_adapter = wanted
