"""Runs a transformers model without padding, and without computing a shared prefix twice.

Prompts are read in sorted order, so each needs only the tokens after what it shares with the one before. Those tokens
are packed into one sequence for the linear layers, where the time goes. Only attention has to know whose they are,
and the library lets it be replaced.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from steadyrec.llm.chat import shared_length
from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.local import CPU_CACHE_BYTES, Tokens

# Families in which attention is causal softmax, and the logits are a linear map of the last hidden state.
_FAMILIES = {"llama", "mistral", "qwen2", "qwen3"}

Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
Cache = dict[int, Tensor]  # for each layer: keys and values, then rows if there are any, heads, positions, width


class _Span(NamedTuple):
    """The tokens of a prompt that have to be computed."""

    row: int
    start: int
    end: int


class PackedRunner:
    @staticmethod
    def supports(config: Any, context: int) -> bool:
        return config.model_type in _FAMILIES and (getattr(config, "sliding_window", None) or context) >= context

    def __init__(self, model: Any, context: int) -> None:
        AttentionInterface.register("steadyrec_packed", _attention)
        model.set_attn_implementation("steadyrec_packed")
        self._model, self._context, self._device = model, context, model.device
        self._tokens_per_pass = 512 if self._device.type == "cpu" else 8192
        self._last_prompt: Tokens = []
        self._last_cache: Cache = {}

    def forget(self) -> None:
        """Drop the remembered prompt. It is stale once the weights change."""
        self._last_prompt = []

    @torch.inference_mode()
    def label_logits(self, prompts: list[Tokens], labels: Collection[int]) -> Tensor:
        """The next token's logits, for the labels alone."""
        weights = self._model.get_output_embeddings().weight[list(labels)]
        return self._read(prompts).to(weights.device).float() @ weights.float().T

    @torch.inference_mode()
    def generate(self, prompts: list[Tokens], decoding: Decoding, stops: Collection[int]) -> list[Tokens]:
        rows = self._rows_that_fit(max(map(len, prompts)) + decoding.max_tokens)
        return [
            answer
            for first in range(0, len(prompts), rows)
            for answer in self._write(prompts[first : first + rows], decoding, stops)
        ]

    def _rows_that_fit(self, positions: int) -> int:
        config = self._model.config
        head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        per_token = 2 * config.num_hidden_layers * config.num_key_value_heads * head_width * self._model.dtype.itemsize
        room = CPU_CACHE_BYTES
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            room = torch.cuda.mem_get_info(self._device)[0] // 2
        return max(1, room // (per_token * positions))

    def _write(self, prompts: list[Tokens], decoding: Decoding, stops: Collection[int]) -> list[Tokens]:
        cache: Cache = {}
        hidden = self._read(prompts, cache, room=decoding.max_tokens)
        answers: list[Tokens] = [[] for _ in prompts]
        writing = list(range(len(prompts)))  # which prompt each row of the cache holds
        generator = torch.Generator().manual_seed(decoding.seed)
        for step in range(1, decoding.max_tokens + 1):
            logits = self._model.get_output_embeddings()(hidden)
            if decoding.temperature:
                chances = (logits.float().cpu() / decoding.temperature).softmax(1)
                tokens = torch.multinomial(chances, 1, generator=generator)[:, 0]
            else:
                tokens = logits.argmax(1)
            for prompt, token in zip(writing, tokens.tolist(), strict=True):
                answers[prompt].append(token)
            if step == decoding.max_tokens:
                break
            for row in reversed(range(len(writing))):
                if answers[writing[row]][-1] in stops:
                    # The last row moves into the gap, so that the cache is never copied whole.
                    for layer in cache.values():
                        layer[:, row] = layer[:, len(writing) - 1]
                    writing[row] = writing[-1]
                    writing.pop()
            if not writing:
                break
            positions = [len(prompts[prompt]) + step - 1 for prompt in writing]
            hidden = self._step([answers[prompt][-1] for prompt in writing], positions, cache)
        return answers

    def _step(self, tokens: Tokens, positions: list[int], cache: Cache) -> Tensor:
        """The hidden states after one more token in each of the cache's first rows."""
        count, length = len(tokens), max(positions) + 1
        rows, columns = torch.arange(count, device=self._device), torch.tensor(positions, device=self._device)
        visible = (torch.arange(length, device=self._device) <= columns[:, None])[:, None, None]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            keys, values = cache[layer][:, :count, :, :length]
            newest = rows.to(key.device), slice(None), columns.to(key.device)
            keys[newest], values[newest] = key[:, :, 0], value[:, :, 0]
            # The heads that share a key head act as its queries, which saves repeating the cache for each.
            grouped = query.reshape(count, key.shape[1], -1, query.shape[3])
            mixed = scaled_dot_product_attention(grouped, keys, values, visible.to(key.device), scale=scale)
            return mixed.reshape(count, 1, -1)

        return self._forward(torch.tensor(tokens)[:, None], columns[:, None], attend)[:, 0]

    def _read(self, prompts: list[Tokens], cache: Cache | None = None, room: int = 0) -> Tensor:
        """Each prompt's last hidden state. `cache` gets a row for each prompt, with room for more tokens."""
        states: dict[int, Tensor] = {}
        positions = max(map(len, prompts)) + room
        for spans in self._passes(prompts):
            self.forget()  # if this pass fails, the remembered cache is half written
            hidden = self._read_spans(prompts, spans, cache, positions)
            states.update(zip((span.row for span in spans), hidden, strict=True))
            self._last_prompt = prompts[spans[-1].row]
        return torch.stack([states[row] for row in range(len(prompts))])

    def _passes(self, prompts: list[Tokens]) -> Iterator[list[_Span]]:
        spans, size, previous = [], 0, self._last_prompt
        for row in sorted(range(len(prompts)), key=prompts.__getitem__):
            prompt = prompts[row]
            shared = shared_length(previous, prompt[:-1])  # the last token's state is wanted in any case
            spans.append(_Span(row, shared, len(prompt)))
            size, previous = size + len(prompt) - shared, prompt
            if size >= self._tokens_per_pass:
                yield spans
                spans, size = [], 0
        if spans:
            yield spans

    def _read_spans(self, prompts: list[Tokens], spans: list[_Span], cache: Cache | None, positions: int) -> Tensor:
        places = [torch.arange(start, end, device=self._device) for _, start, end in spans]
        masks = [
            torch.arange(span.end, device=self._device) <= own[:, None] for span, own in zip(spans, places, strict=True)
        ]
        sizes = list(map(len, places))

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            _, heads, _, width = key.shape
            if layer not in self._last_cache:
                self._last_cache[layer] = key.new_empty(2, heads, self._context, width)
            if cache is not None and layer not in cache:
                cache[layer] = key.new_zeros(2, len(prompts), heads, positions, width)
            mixed = []
            pieces = zip(spans, masks, query.split(sizes, 2), torch.cat([key, value]).split(sizes, 2), strict=True)
            for (row, start, end), mask, queries, fresh in pieces:
                known = self._last_cache[layer][:, :, :end]
                known[:, :, start:] = fresh
                if cache is not None:
                    cache[layer][:, row, :, :end] = known
                attended = scaled_dot_product_attention(
                    queries, known[:1], known[1:], mask.to(key.device), scale=scale, enable_gqa=True
                )
                mixed.append(attended.transpose(1, 2))
            return torch.cat(mixed, 1)

        tokens = torch.tensor([token for row, start, _ in spans for token in prompts[row][start:]])
        return self._forward(tokens[None], torch.cat(places)[None], attend)[0, torch.tensor(sizes).cumsum(0) - 1]

    def _forward(self, tokens: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        decoder = self._model.get_decoder()
        return decoder(tokens.to(self._device), position_ids=positions, use_cache=False, attend=attend)[0]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, scaling: float, attend: Attend, **_: Any
) -> tuple[Tensor, None]:
    return attend(module.layer_idx, query, key, value, scaling), None
