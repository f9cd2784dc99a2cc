"""Skipped without vLLM."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

from steadyrec.cluster.asking import Asker
from steadyrec.llm.options import LLMOptions
from steadyrec.workspace import Workspace
from tiny_models import FILM_QUESTIONS, chat, random_adapter

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed")


def test_vllm_on_ray_data_agrees_with_transformers(tmp_path):
    def ask_everything(engine, workers):
        # A workspace each, because the two engines share answers.
        workspace = Workspace.open(tmp_path / engine)
        options = LLMOptions(llm_engine=engine, llm_workers=workers, llm_context=512).for_demo()
        with Asker(options, workspace) as asker:
            random_adapter(asker.engine.checkpoint.load_model("cpu"), workspace, "judge")
            return {
                "text": asker.generate("profiles", [chat("What is the capital of France?")], 12)[0],
                "plain": asker.judge("verdicts", FILM_QUESTIONS),
                "tuned": asker.judge("verdicts", FILM_QUESTIONS, "judge"),
                "json": asker.engine.structured
                and asker.generate("profiles", [chat("Name the capital of France in JSON.")], 40, ["capital"])[0],
            }

    vllm, transformers = ask_everything("vllm", 1), ask_everything("transformers", 0)
    print(vllm, transformers, sep="\n")
    assert "Paris" in vllm["text"]
    assert json.loads(vllm["json"]).keys() == {"capital"}
    assert np.abs(vllm["tuned"] - vllm["plain"]).max() > 0.1
    for verdicts in ("plain", "tuned"):
        np.testing.assert_allclose(vllm[verdicts], transformers[verdicts], atol=0.05)  # room for bf16
