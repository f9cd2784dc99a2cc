"""Both ways of running a transformers model, against one plain call for each prompt."""

from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyrec.llm.engines import packed
from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.packed import PackedRunner
from steadyrec.llm.engines.padded import PaddedRunner
from tiny_models import plain_answer, plain_logits, random_model

STOPS = {2, 5, 11}
# Few distinct tokens, so that prompts share prefixes, repeat, and begin one another.
prompt_lists = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=9), min_size=1, max_size=6)


@cache
def runner_and_reference(family):
    model = random_model(family)
    runner = PackedRunner(model, 64) if PackedRunner.supports(model.config, 64) else PaddedRunner(model)
    runner._tokens_per_pass = 7
    return runner, random_model(family)


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3", "gpt2"])
@settings(max_examples=12)
@given(prompts=prompt_lists)
def test_logits_and_answers_equal_the_plain_calls(family, prompts):
    runner, reference = runner_and_reference(family)
    assert isinstance(runner, PaddedRunner) == (family == "gpt2")
    expected = torch.stack([plain_logits(reference, prompt, (7, 3)) for prompt in prompts])
    torch.testing.assert_close(runner.label_logits(prompts, (7, 3)), expected, atol=1e-4, rtol=1e-4)
    assert runner.generate(prompts, Decoding(7), STOPS) == [plain_answer(reference, each, 7, STOPS) for each in prompts]


def test_a_shared_prefix_is_computed_once_even_across_calls():
    model, computed = random_model("llama"), []
    model.get_input_embeddings().register_forward_hook(lambda _, tokens, __: computed.append(tokens[0].numel()))
    runner, instructions = PackedRunner(model, 64), [1] * 20
    runner.label_logits([[*instructions, user, user, item] for item in (6, 7, 8) for user in (3, 4)], (0, 1))
    runner.label_logits([[*instructions, 9]], (0, 1))
    assert computed == [20 + 2 * 2 + 6, 1]


def test_prompts_that_do_not_fit_in_memory_together_take_turns(monkeypatch):
    runner, _ = runner_and_reference("llama")
    prompts = [[1, token, 3] for token in range(7)]
    together = runner.generate(prompts, Decoding(6), STOPS)
    assert len(set(map(len, together))) > 1
    monkeypatch.setattr(packed, "CPU_CACHE_BYTES", 5000)
    assert runner._rows_that_fit(9) == 2
    assert runner.generate(prompts, Decoding(6), STOPS) == together


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_sampling_follows_its_seed(family):
    runner, _ = runner_and_reference(family)
    first, again, other = (runner.generate([[1, 3]] * 4, Decoding(8, (), 1.5, seed), STOPS) for seed in (1, 1, 2))
    assert first == again != other


def test_a_window_shorter_than_the_context_is_left_to_the_library():
    assert not PackedRunner.supports(random_model("mistral", sliding_window=16).config, 64)
