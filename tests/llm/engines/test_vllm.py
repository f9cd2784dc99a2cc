"""vLLM for real, as an engine and as an OpenAI-compatible server. Skipped where it is not installed."""

import json
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from steadyrec.cluster.asking import Asker
from steadyrec.llm.checkpoint import fastest_dtype
from steadyrec.llm.options import DEMO_MODEL, LLMOptions
from steadyrec.workspace import Workspace
from tiny_models import FILM_QUESTIONS, chat, random_adapter

pytestmark = pytest.mark.skipif(not find_spec("vllm"), reason="vLLM is not installed")

DTYPE = fastest_dtype(on_cpu=not torch.cuda.is_available())
TOLERANCE = 1e-4 if torch.float32 == DTYPE else 0.05


def ask_everything(folder, **options):
    workspace = Workspace.open(folder)
    with Asker(LLMOptions(llm=DEMO_MODEL, llm_context=512, **options), workspace) as asker:
        answers = {
            "text": asker.generate("profiles", [chat("What is the capital of France?")], 12)[0],
            "plain": asker.judge("verdicts", FILM_QUESTIONS),
        }
        if asker.engine.structured:
            (written,) = asker.generate("profiles", [chat("Name the capital of France in JSON.")], 40, ["capital"])
            assert json.loads(written).keys() == {"capital"}
        if asker.engine.checkpoint:
            random_adapter(asker.engine.checkpoint.load_model("cpu"), workspace, "judge")
            answers["tuned"] = asker.judge("verdicts", FILM_QUESTIONS, "judge")
    return answers


def assert_agreement(answers, expected):
    assert "Paris" in answers.pop("text")
    for name, verdicts in answers.items():
        print(f"{name} verdicts differ by at most {np.abs(verdicts - expected[name]).max():.1e}")
        np.testing.assert_allclose(verdicts, expected[name], atol=TOLERANCE)


@pytest.fixture(scope="module")
def from_transformers(tmp_path_factory):
    answers = ask_everything(tmp_path_factory.mktemp("transformers"), llm_engine="transformers", llm_workers=0)
    assert np.abs(answers["tuned"] - answers["plain"]).max() > 2 * TOLERANCE
    return answers


@pytest.fixture
def server_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", DEMO_MODEL, "--enforce-eager"]
    command += ["--host", address[0], "--port", str(address[1]), "--max-model-len", "512"]
    command += ["--dtype", str(DTYPE).removeprefix("torch."), "--kv-cache-memory-bytes", str(1 << 29)]
    command += ["--distributed-executor-backend", "uni"]
    quiet = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}
    with subprocess.Popen(command, env=os.environ | quiet | {"VLLM_API_KEY": "a-test-key"}) as server:
        try:
            while True:
                assert server.poll() is None, "the server did not start"
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.5)
            yield f"http://{address[0]}:{address[1]}/v1"
        finally:
            server.terminate()


def test_the_engine_on_ray_data_agrees_with_transformers(from_transformers, tmp_path):
    assert_agreement(ask_everything(tmp_path, llm_engine="vllm", llm_workers=1), from_transformers)


def test_the_server_agrees_with_transformers(from_transformers, server_url, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
    assert_agreement(ask_everything(tmp_path, llm_url=server_url), from_transformers)
