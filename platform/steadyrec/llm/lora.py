"""Fine-tunes the judge with LoRA, on the one decision that it makes: Yes against No."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from steadyrec.errors import SteadyrecError
from steadyrec.llm.chat import shared_length
from steadyrec.llm.engines.local import Tokens
from steadyrec.llm.engines.packed import PackedRunner
from steadyrec.models.devices import seeded

_RANK = 8
_PROMPTS_PER_STEP = 8
_TOKENS_PER_PASS = 4096
_ACTIVATIONS_PER_UNIT = 30  # kept for the backward pass, for each token, layer and hidden unit; roughly
_MOST_ACTIVATION_BYTES = 4 << 30  # above it they are recomputed, which costs a second forward pass


def tune(
    model: Any, prompts: Sequence[Tokens], answers: Sequence[bool], labels: tuple[int, int], seed: int
) -> tuple[Any, list[float]]:
    """The peft model after one pass over the prompts, in order, and each step's loss. `labels` are Yes and No."""
    shape, longest = model.config.get_text_config(), max(map(len, prompts))
    most_tokens = _TOKENS_PER_PASS if PackedRunner.supports(model.config, longest) else 0
    units = max(longest, min(most_tokens, longest * _PROMPTS_PER_STEP)) * shape.num_hidden_layers * shape.hidden_size
    if units * _ACTIVATIONS_PER_UNIT * model.dtype.itemsize > _MOST_ACTIVATION_BYTES:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    learning_rate = 0.6 / shape.hidden_size  # wider models need smaller steps
    steps = math.ceil(len(prompts) / _PROMPTS_PER_STEP)
    with seeded(seed):
        config = LoraConfig(task_type="CAUSAL_LM", r=_RANK, lora_alpha=2 * _RANK, target_modules="all-linear")
        model = get_peft_model(model, config).train()
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(weights, learning_rate, weight_decay=0, fused=True)
        # Up over the first tenth of the steps, and down to nothing at the end.
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (steps / 10 + 1), 1.0, 2 * (1 - step / steps))
        )
        losses = []
        for first in range(0, len(prompts), _PROMPTS_PER_STEP):
            rows, total = range(first, min(first + _PROMPTS_PER_STEP, len(prompts))), 0.0
            for group in _groups(prompts, rows, most_tokens):
                margins = label_margins(model, [prompts[row] for row in group], labels)
                targets = margins.new_tensor([answers[row] for row in group])
                loss = binary_cross_entropy_with_logits(margins, targets, reduction="sum") / len(rows)
                loss.backward()
                total += loss.item()
            if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
                raise SteadyrecError("Fine-tuning the judge diverged. Use --lora none, or another model.")
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            losses.append(total)
    return model.eval(), losses


def label_margins(model: Any, prompts: Sequence[Tokens], labels: tuple[int, int]) -> Tensor:
    """The logit of Yes less that of No after each prompt.

    The prompts form a tree, in which each shares its start with the one before. It goes through the model as one
    sequence, with a mask that lets a token see its ancestors alone.
    """
    tokens: Tokens = []
    positions: list[int] = []
    paths: list[list[int]] = []
    for before, prompt in zip([[], *prompts], prompts, strict=False):
        shared = shared_length(before, prompt)
        start = paths[-1][:shared] if shared else []
        paths.append([*start, *range(len(tokens), len(tokens) + len(prompt) - shared)])
        tokens += prompt[shared:]
        positions += range(shared, len(prompt))

    def send(numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, device=model.device)

    tree = {}
    if len(prompts) > 1:
        visible = torch.zeros(len(tokens), len(tokens), dtype=torch.bool, device=model.device)
        for path in map(send, paths):
            visible[path[:, None], path] = True
        mask = torch.zeros_like(visible, dtype=model.dtype).masked_fill_(~visible.tril(), -math.inf)
        tree = {"attention_mask": mask[None, None], "position_ids": send(positions)[None]}
    ends = torch.tensor([path[-1] for path in paths])
    logits = model(input_ids=send(tokens)[None], logits_to_keep=ends, use_cache=False, **tree).logits[0].float()
    return logits[:, labels[0]] - logits[:, labels[1]]


def _groups(prompts: Sequence[Tokens], rows: range, most_tokens: int) -> Iterator[list[int]]:
    """The rows of one step, in groups small enough to be one pass. Sorted, so that neighbours share the most."""
    group: list[int] = []
    for row in sorted(rows, key=prompts.__getitem__):
        if group and sum(len(prompts[each]) for each in (*group, row)) > most_tokens:
            yield group
            group = []
        group.append(row)
    yield group
