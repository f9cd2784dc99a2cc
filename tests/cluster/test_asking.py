"""The Asker in one process. Its workers are in test_actor_pool.py."""

import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

from fake_engine import FakeEngine, asked, fake_options
from steadyrec.cluster import asking
from steadyrec.cluster.asking import Asker
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.workspace import Workspace


def prompts(texts):
    return [[{"role": "user", "content": str(text)}] for text in texts]


@pytest.fixture
def asker_with(tmp_path):
    return lambda *engine, **options: Asker(fake_options(tmp_path, *engine, **options), Workspace.open(tmp_path))


def counts(asker):
    return [asker.usage()[name] for name in ("asked", "reused", "failed")]


def test_a_prompt_is_paid_for_once_and_a_rerun_starts_no_ray(asker_with, tmp_path, monkeypatch):
    texts, first = [f"film {number % 150}" for number in range(200)], asker_with()
    assert first.generate("profiles", prompts(texts), 8) == texts
    monkeypatch.delattr(asking, "connect")
    second = asker_with(llm_workers=None, llm_budget=0)
    assert second.generate("profiles", prompts(texts[::-1]), 8) == texts[::-1]
    assert (counts(first), counts(second), len(asked(tmp_path))) == ([150, 0, 0], [0, 150, 0], 150)
    assert json.loads(json.dumps(second.usage()))["tokens"] == 0


def test_a_row_that_fails_is_counted_and_asked_again_alone(asker_with, tmp_path):
    class Mended(FakeEngine):
        def _note(self, conversations):
            return super()._note(prompts(each[0]["content"].lower() for each in conversations))

    questions, first, second = prompts([*range(50), "FAILS"]), asker_with(), asker_with(Mended)
    assert np.isnan(first.judge("verdicts", questions)).tolist() == [False] * 50 + [True]
    assert not np.isnan(second.judge("verdicts", questions)).any()
    assert (counts(first), counts(second)) == ([51, 0, 1], [1, 50, 0])
    assert Counter(asked(tmp_path)) == {**{str(row): 1 for row in range(50)}, "FAILS": 3, "fails": 1}


@pytest.mark.parametrize("bad", ['{"summary": "cut o', "```json\n", "<think>Let me see", ""])
def test_a_bad_answer_is_retried_with_sampling_and_then_recorded(asker_with, tmp_path, bad):
    class Stubborn(FakeEngine):
        def write(self, conversation, decoding):
            prompt = conversation[0]["content"]
            return bad if prompt == "never" or (prompt == "later" and not decoding.temperature) else '{"summary": "x"}'

    answers = asker_with(Stubborn).generate("profiles", prompts(["now", "later", "never"]), 9, ["summary"])
    assert answers == ['{"summary": "x"}', '{"summary": "x"}', None]
    assert Counter(asked(tmp_path)) == {"now": 1, "later": 2, "never": 3}
    errors = [error for path in tmp_path.rglob("*.parquet") for error in pq.read_table(path)["error"].to_pylist()]
    assert sum(map(bool, errors)) == 4


@pytest.mark.parametrize("bad", [None, float("nan"), -1.0])
def test_a_bad_verdict_is_never_a_no(asker_with, bad):
    class Unsure(FakeEngine):
        def weigh(self, conversation, adapter):
            return bad if conversation[0]["content"] == "1" else 0.0

    np.testing.assert_array_equal(asker_with(Unsure).judge("verdicts", prompts(range(3))), [0, np.nan, 0])


def test_when_most_rows_fail_the_job_stops_early_and_says_why(asker_with):
    asker = asker_with(llm_retries=0)
    with pytest.raises(SteadyrecError, match=r"prompts failed, mostly because RuntimeError: the prompt was made to"):
        asker.generate("profiles", prompts(f"{row} {'FAILS' if row % 4 else 'works'}" for row in range(1000)), 8)
    assert asker.usage()["asked"] <= FakeEngine.batch_size


def test_a_model_that_cannot_load_stops_the_job(asker_with):
    class Huge(FakeEngine):
        def load(self):
            raise MemoryError("too\nlarge")

    with pytest.raises(SteadyrecError, match="Cannot start fake: MemoryError: too large"):
        asker_with(Huge).judge("verdicts", prompts("a"))


def test_the_whole_stage_is_announced_and_refused_over_the_budget(asker_with, tmp_path, capfd):
    def plan(asker):
        drafts = asker.plan_generate("items", prompts(f"item {row:03}" for row in range(10)), 20)
        asker.plan_generate("users", prompts(f"liked {draft}" for draft in drafts), 20)
        assert np.isnan(asker.plan_judge("verdicts", prompts("abc"), adapter="not trained yet")).all()
        asker.announce()

    asker_with().generate("items", prompts(f"item {row:03}" for row in range(4)), 20)
    with pytest.raises(InputError, match=r"asked 19 prompts, .* at most 323 to write, but --llm-budget leaves 400"):
        plan(asker_with(llm_budget=400))
    plan(asker_with(llm_budget=500))
    assert "(6 for items, 10 for users, 3 for verdicts)" in capfd.readouterr().err
    assert len(asked(tmp_path)) == 4


def test_the_budget_covers_all_steps_and_their_retries(asker_with):
    class Silent(FakeEngine):
        def write(self, conversation, decoding):
            return "x" if decoding.seed == 2 else ""

    asker = asker_with(llm_budget=30)
    asker.judge("verdicts", prompts("abcdefghij"))
    with pytest.raises(InputError, match="leaves 10 tokens"):
        asker.judge("verdicts", prompts("klmnop"))
    with pytest.raises(SteadyrecError, match="--llm-budget is spent"):
        asker_with(Silent, llm_budget=1280).generate("profiles", prompts(range(640)), 1)


def test_nothing_to_ask_is_no_error(asker_with):
    asker = asker_with()
    assert (asker.generate("a", [], 8), asker.judge("b", []).shape, len(asker.embed("c", []))) == ([], (0,), 0)
    assert counts(asker) == [0, 0, 0]
