import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from steadyrec.errors import SteadyrecError
from steadyrec.llm import lora
from tiny_models import random_model

LABELS = 3, 4
PROMPTS = st.lists(st.lists(st.integers(5, 7), min_size=1, max_size=6), min_size=1, max_size=6)


def marked_prompts(count):
    """The answer is Yes where the marker in the middle is 5."""
    random = np.random.default_rng(0)
    answers = [row % 2 == 0 for row in range(count)]
    return [[1, 9, int(random.integers(10, 24)), 5 if answer else 6, 8] for answer in answers], answers


@pytest.mark.parametrize("family", ["llama", "qwen3"])
@given(prompts=PROMPTS)
def test_a_tree_of_prompts_gives_the_margins_and_gradients_of_each_alone(family, prompts):
    model = random_model(family)
    weight = model.model.layers[0].self_attn.k_proj.weight
    logits = torch.stack([model(torch.tensor([prompt])).logits[0, -1] for prompt in prompts])
    plain, packed = logits[:, 3] - logits[:, 4], lora.label_margins(model, prompts, LABELS)
    torch.testing.assert_close(packed, plain, atol=1e-4, rtol=1e-3)
    gradients = (torch.autograd.grad(margins.square().sum(), weight)[0] for margins in (packed, plain))
    torch.testing.assert_close(*gradients, atol=5e-3, rtol=5e-3)


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_tuning_learns_the_answers_and_leaves_the_base_weights_alone(family):
    prompts, answers = marked_prompts(240)
    model, losses = lora.tune(random_model(family), prompts, answers, LABELS, seed=0)
    with torch.no_grad():
        assert [bool(lora.label_margins(model, [prompt], LABELS) > 0) for prompt in prompts[:20]] == answers[:20]
        with model.disable_adapter():
            base = lora.label_margins(model, prompts[:1], LABELS)
        torch.testing.assert_close(base, lora.label_margins(random_model(family), prompts[:1], LABELS))
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("limit", ["_TOKENS_PER_PASS", "_MOST_ACTIVATION_BYTES"])
def test_saving_memory_does_not_change_the_training(monkeypatch, limit):
    def losses():
        return lora.tune(random_model("llama"), *marked_prompts(28), LABELS, seed=0)[1]

    usual = losses()
    monkeypatch.setattr(lora, limit, 12)
    assert losses() == pytest.approx(usual, abs=2e-3)


def test_divergence_is_an_error_rather_than_an_adapter():
    model = random_model("llama")
    model.lm_head.weight.data[3] = torch.inf
    with pytest.raises(SteadyrecError, match="diverged"):
        lora.tune(model, *marked_prompts(8), LABELS, seed=0)
