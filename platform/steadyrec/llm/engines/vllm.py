"""The engine for GPUs: vLLM, with prefix caching, tensor parallelism, structured output and LoRA adapters."""

import os
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from scipy.special import expit

from steadyrec.errors import InputError
from steadyrec.llm.adapters import Adapter
from steadyrec.llm.chat import Conversation
from steadyrec.llm.checkpoint import fastest_dtype
from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.local import CPU_CACHE_BYTES, LocalEngine, Tokens
from steadyrec.llm.model import Reply
from steadyrec.llm.options import LLMOptions


class VllmEngine(LocalEngine):
    kind = "vllm"
    structured = True
    gpu_flops = 2e14
    startup_seconds = 120

    def __init__(self, name: str, options: LLMOptions, gpus: int) -> None:
        if not find_spec("vllm"):
            raise InputError("The vllm engine needs vLLM on every node. Install steadyrec with its vllm extra.")
        super().__init__(name, options, gpus)
        self.batch_size = 1024 if gpus else 64

    @cached_property
    def _llm(self) -> Any:
        # With the engine's core in this process, the GPU is free as soon as Ray ends the actor.
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_CPU_OMP_THREADS_BIND", "nobind")  # else every worker takes every core
        from vllm import LLM

        hardware: dict[str, Any] = {"gpu_memory_utilization": 0.88}  # the text encoder shares the GPU
        if self.on_cpu:
            hardware = {"dtype": fastest_dtype(True), "enforce_eager": True, "kv_cache_memory_bytes": CPU_CACHE_BYTES}
        return LLM(
            self.checkpoint.name,
            revision=self.checkpoint.revision,
            tokenizer_revision=self.checkpoint.revision,
            max_model_len=self.context,
            tensor_parallel_size=max(self.gpus, 1),
            # Ray has already put all of this worker's GPUs on one node.
            distributed_executor_backend="mp" if self.gpus > 1 else "uni",
            enable_prefix_caching=True,
            enable_lora=True,
            **hardware,
        )

    @cached_property
    def _adapters(self) -> dict[str, tuple[int, Adapter]]:
        """vLLM's number for each adapter seen, and the adapter, whose files it may read again."""
        return {}

    def load(self) -> None:
        _ = self.chat, self._llm

    def generate(self, conversations: Sequence[Conversation], decoding: Decoding) -> list[Reply]:
        from vllm.sampling_params import StructuredOutputsParams

        def write(prompts: list[Tokens]) -> list[tuple[str, int]]:
            outputs = self._complete(
                prompts,
                None,
                max_tokens=decoding.max_tokens,
                temperature=decoding.temperature,
                seed=decoding.seed if decoding.temperature else None,
                structured_outputs=StructuredOutputsParams(json=decoding.schema) if decoding.fields else None,
            )
            return [(output.text, len(output.token_ids)) for output in outputs]

        return self._reply(conversations, decoding.max_tokens, write)

    def judge(self, conversations: Sequence[Conversation], adapter: Adapter | None) -> list[Reply]:
        yes, no = self.chat.labels

        def weigh(prompts: list[Tokens]) -> list[tuple[float, int]]:
            outputs = self._complete(prompts, adapter, max_tokens=1, temperature=0, logprob_token_ids=[yes, no])
            firsts = (output.logprobs[0] for output in outputs)
            return [(float(expit(first[yes].logprob - first[no].logprob)), 1) for first in firsts]

        return self._reply(conversations, 1, weigh)

    def _complete(self, prompts: list[Tokens], adapter: Adapter | None, **sampling: Any) -> list[Any]:
        from vllm import SamplingParams
        from vllm.lora.request import LoRARequest

        lora = None
        if adapter:
            number, kept = self._adapters.setdefault(adapter.identity, (len(self._adapters) + 1, adapter))
            lora = LoRARequest(kept.identity, number, kept.path)
        requests = [{"prompt_token_ids": prompt} for prompt in prompts]
        results = self._llm.generate(requests, SamplingParams(**sampling), lora_request=lora, use_tqdm=False)
        # Results are in the order asked, after any that a failed call left behind in the engine.
        return [result.outputs[0] for result in results[-len(prompts) :]]
