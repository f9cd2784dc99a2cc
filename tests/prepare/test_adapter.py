import numpy as np
import pytest

from small_stage import judged, small_split
from steadyrec.cluster.asking import Asker
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.options import DEMO_MODEL, LLMOptions
from steadyrec.prepare import stage
from steadyrec.prepare.adapter import Tuning
from steadyrec.prepare.evidence import prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.workspace import Workspace
from tiny_models import chat, random_model


@pytest.fixture(scope="module")
def tiny_llm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tokenizer = Checkpoint.find(DEMO_MODEL).load_chat().tokenizer
    tokenizer.save_pretrained(folder)
    random_model("llama", len(tokenizer)).save_pretrained(folder)
    return LLMOptions(llm=str(folder), llm_workers=0, llm_gpus=0)


@pytest.mark.parametrize("labels", ["interactions", "scores"])
def test_the_judge_is_tuned_once_on_edges_of_its_own_without_their_scores(tmp_path, monkeypatch, tiny_llm, labels):
    judges, make = [], stage.Judge
    monkeypatch.setattr(stage, "Judge", lambda *arguments: judges.append(make(*arguments)) or judges[-1])
    split, options = small_split(), PrepareOptions(lora=labels, lora_examples=32, calibration_edges=20)
    first, again = (prepare(split, [judged()], tiny_llm, options, Workspace.open(tmp_path)).summary for _ in range(2))

    assert (first["judge"]["lora"]["examples"], len(first["judge"]["lora"]["losses"])) == (32, 4)
    assert first["tokens"] == sum(step["tokens"] for step in first["steps"].values())
    assert (again["asked"], again["tokens"]) == (0, 0)
    assert [folder.name for folder in (tmp_path / "adapters").iterdir()] == [again["judge"]["lora"]["adapter"]]
    judge, users = judges[0], split.train.edge_users
    pairs = [pair for each in (judge.lessons, judge.checks) for pair in zip(users[each.edges], each.items, strict=True)]
    pairs += [candidate[:2] for candidate in judge.candidates]
    assert len(set(pairs)) == len(pairs) > 32 + 40
    assert all("score: unknown" in each[-1]["content"] for each in judge._tuning.conversations)


def test_every_space_shares_the_adapter_but_another_seed_does_not(tmp_path, tiny_llm):
    def adapter(recipe, seed=0, **options):
        options = PrepareOptions(lora_examples=8, calibration_edges=4, **options)
        lora = prepare(small_split(), [recipe], tiny_llm, options, Workspace.open(tmp_path), seed).summary["judge"][
            "lora"
        ]
        return lora and lora["adapter"]

    assert adapter(judged()) == adapter(judged(candidates=90, environments=2)) != adapter(judged(), seed=1)
    assert adapter(judged(), lora="none") is None


def test_a_ray_task_tunes_the_real_model_and_the_engine_reads_the_adapter(tmp_path, ray_session):
    workspace, options = Workspace.open(tmp_path), LLMOptions(llm=DEMO_MODEL, llm_gpus=0)
    questions = [chat("Dune?"), chat("Heat?")]
    with Asker(options, workspace) as asker:
        adapter = Tuning(asker, questions * 12, [True, False] * 12, seed=0).run()["adapter"]
    with Asker(options.model_copy(update={"llm_workers": 0}), workspace) as asker:
        before, after = (-np.diff(asker.judge("check", questions, each))[0] for each in (None, adapter))
    assert after > before + 0.02
