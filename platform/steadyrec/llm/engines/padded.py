"""Runs any causal language model through the library's own `generate`, in batches of similar length."""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.local import Tokens

_ROWS = 32


class PaddedRunner:
    def __init__(self, model: Any) -> None:
        self._model = model

    def forget(self) -> None:
        """Nothing is remembered between calls."""

    def label_logits(self, prompts: list[Tokens], labels: Collection[int]) -> Tensor:
        logits = torch.empty(len(prompts), len(labels))
        for rows, output in self._batches(prompts, max_new_tokens=1, do_sample=False, output_logits=True):
            logits[rows] = output.logits[0][:, list(labels)].float().cpu()
        return logits

    def generate(self, prompts: list[Tokens], decoding: Decoding, stops: Collection[int]) -> list[Tokens]:
        settings: dict[str, Any] = {
            "max_new_tokens": decoding.max_tokens,
            "eos_token_id": list(stops),
            "do_sample": False,
        }
        if decoding.temperature:
            settings |= {"do_sample": True, "temperature": decoding.temperature}
        answers: list[Tokens] = [[] for _ in prompts]
        with torch.random.fork_rng():
            torch.manual_seed(decoding.seed)
            for rows, output in self._batches(prompts, **settings):
                for row, tokens in zip(rows, output.sequences[:, len(prompts[rows[-1]]) :].tolist(), strict=True):
                    last = next((place for place, token in enumerate(tokens) if token in stops), len(tokens))
                    answers[row] = tokens[: last + 1]
        return answers

    def _batches(self, prompts: list[Tokens], **settings: Any) -> Iterator[tuple[list[int], Any]]:
        order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
        for first in range(0, len(order), _ROWS):
            rows = order[first : first + _ROWS]
            tokens = pad_sequence([torch.tensor(prompts[row]) for row in rows], True, -1, "left").to(self._model.device)
            # The mask hides the padding, so any token serves as it.
            inputs = {"input_ids": tokens.clamp(min=0), "attention_mask": (tokens >= 0).long(), "pad_token_id": 0}
            yield rows, self._model.generate(**inputs, **settings, repetition_penalty=1.0, return_dict_in_generate=True)
