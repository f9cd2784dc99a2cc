import pickle

import numpy as np
import pytest
import torch

from steadyrec.cluster.asking import Asker
from steadyrec.llm.checkpoint import Checkpoint, fastest_dtype
from steadyrec.llm.engines.base import Decoding
from steadyrec.llm.engines.transformers import TransformersEngine
from steadyrec.llm.options import DEMO_MODEL, LLMOptions
from steadyrec.workspace import Workspace
from tiny_models import FILM_QUESTIONS, chat, plain_answer, plain_logits, random_adapter, random_model

TOLERANCE = 1e-4 if fastest_dtype(on_cpu=True) == torch.float32 else 0.08


@pytest.fixture(scope="module")
def tiny_folder(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("model"), Checkpoint.find(DEMO_MODEL).load_chat().tokenizer
    tokenizer.save_pretrained(folder)
    random_model("llama", len(tokenizer), initializer_range=0.1).save_pretrained(folder)
    return str(folder)


def plain_verdicts(model, chat_format):
    logits = [plain_logits(model, chat_format.encode(each), chat_format.labels) for each in FILM_QUESTIONS]
    return torch.stack(logits).softmax(1)[:, 0].numpy()


def test_the_real_model_answers_as_the_library_does_and_a_rerun_loads_no_weights(tmp_path, monkeypatch):
    options, workspace = LLMOptions(llm_workers=0, llm_gpus=0).for_demo(), Workspace.open(tmp_path)
    prompts = [chat("What is the capital of France?"), chat("Describe the film Alien.")]
    with Asker(options, workspace) as asker:
        texts, verdicts = asker.generate("profiles", prompts, 9), asker.judge("verdicts", FILM_QUESTIONS)
        chat_format, model = asker.engine.chat, asker.engine.checkpoint.load_model("cpu")
    assert "Paris" in texts[0]
    np.testing.assert_allclose(verdicts, plain_verdicts(model, chat_format), atol=TOLERANCE)
    if model.dtype == torch.float32:
        written = plain_answer(model, chat_format.encode(prompts[1]), 9, {chat_format.tokenizer.eos_token_id})
        assert texts[1] == chat_format.decode(written).strip()

    monkeypatch.delattr(Checkpoint, "load_model")
    with Asker(options, workspace) as asker:
        assert asker.generate("profiles", prompts, 9) == texts
        assert asker.usage()["asked"] == 0


def test_an_adapter_is_applied_and_taken_off_again(tiny_folder, tmp_path):
    engine = TransformersEngine(tiny_folder, LLMOptions(), gpus=0)
    model = engine.checkpoint.load_model("cpu")
    plain = plain_verdicts(model, engine.chat)
    tuned_model, adapter = random_adapter(model, Workspace.open(tmp_path), "judge")
    tuned = plain_verdicts(tuned_model, engine.chat)
    assert np.abs(tuned - plain).max() > 0.01
    for each, expected in [(None, plain), (adapter, tuned), (None, plain), (adapter, tuned)]:
        answers = [reply.answer for reply in engine.judge(FILM_QUESTIONS, each)]
        np.testing.assert_allclose(answers, expected, atol=TOLERANCE)
    assert len(pickle.dumps(engine)) < 5000, "a loaded engine must travel without its weights"


def test_a_prompt_past_the_context_fails_alone(tiny_folder):
    engine = TransformersEngine(tiny_folder, LLMOptions(llm_context=64), gpus=0)
    long, short = engine.generate([chat("word " * 40), chat("word")], Decoding(8))
    assert "--llm-context" in long.error
    assert long.final
    assert (short.error, short.answer_tokens) == (None, 8)
