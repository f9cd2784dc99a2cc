import pytest

from steadyrec.errors import InputError
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.engines import choice
from steadyrec.llm.options import CPU_MODEL, DEMO_MODEL, GPU_MODEL, LLMOptions


@pytest.mark.parametrize(
    ("options", "gpus", "has_vllm", "expected"),
    [
        ({}, 0, True, ("transformers", CPU_MODEL, 0)),
        ({}, 4, True, ("vllm", GPU_MODEL, 1)),
        ({}, 4, False, ("transformers", CPU_MODEL, 1)),
        ({"llm_gpus": 2}, 4, True, ("vllm", GPU_MODEL, 2)),
        ({"llm_gpus": 0}, 4, True, ("transformers", CPU_MODEL, 0)),
        ({"llm": "mine", "llm_url": "http://localhost:1/v1"}, 4, True, ("openai", "mine", 0)),
    ],
)
def test_the_default_engine_and_model_follow_the_hardware(monkeypatch, options, gpus, has_vllm, expected):
    monkeypatch.setattr(choice, "find_spec", lambda _: has_vllm)
    monkeypatch.setattr(choice, "_engine_class", lambda kind: lambda name, _, gpus: (kind, name, gpus))
    assert choice.choose_engine(LLMOptions(**options), lambda: gpus) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"llm": "None"}, "--llm is none"),
        ({"llm": "/no/such/folder"}, "Cannot find the model"),
        ({"llm_gpus": 2}, "there are 0 GPUs"),
        ({"llm_engine": "vlm"}, "Did you mean 'vllm'"),
        ({"llm_engine": "nowhere:Engine"}, "Cannot import"),
        ({"llm_engine": "json:JSONDecoder"}, "no subclass"),
        ({"llm_engine": "openai"}, "needs --llm-url"),
        ({"llm_url": "http://localhost/v1"}, "needs --llm,"),
        ({"llm": "m", "llm_url": "localhost:8000"}, "must look like"),
        ({"llm": "m", "llm_url": "https://me:secret@localhost/v1"}, "no password"),
        ({"llm": "m", "llm_url": "https://localhost/v1?key=secret"}, "no password"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(InputError, match=message) as refused:
        choice.choose_engine(LLMOptions.parse(options), lambda: 0)
    assert "secret" not in str(refused.value)


def test_the_demo_takes_the_smallest_model_unless_told_otherwise():
    assert LLMOptions().for_demo().llm == DEMO_MODEL
    assert not LLMOptions(llm="none").for_demo().enabled


def test_a_folder_is_known_by_its_content_not_its_place(tmp_path):
    def identity(name, weights):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text("{}")
        (tmp_path / name / "model.safetensors").write_text(weights)
        return Checkpoint.find(str(tmp_path / name)).identity

    assert identity("here", "1") == identity("moved", "1") != identity("tuned", "2")
