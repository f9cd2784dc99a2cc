"""The Asker on Ray Data's workers."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
import ray

import fake_engine
from fake_engine import FakeEngine, asked, fake_options
from steadyrec.cluster import actor_pool
from steadyrec.cluster.asking import Asker
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.batches import Batch
from steadyrec.llm.questions import Judging
from steadyrec.llm.store import AnswerStore
from steadyrec.workspace import Workspace

pytestmark = pytest.mark.usefixtures("ray_session")

KILLED_DRIVER = """
import sys, time
from fake_engine import FakeEngine, fake_options
from steadyrec.cluster.asking import Asker
from steadyrec.workspace import Workspace

class Stalling(FakeEngine):
    batch_size = 10
    def write(self, conversation, decoding):
        if len(list(self.log.glob("*.json"))) > 3:
            time.sleep(600)
        return conversation[0]["content"]

prompts = [[{"role": "user", "content": str(row)}] for row in range(100)]
Asker(fake_options(sys.argv[1], Stalling, llm_workers=1), Workspace.open(sys.argv[1])).generate("profiles", prompts, 8)
"""


def prompts(texts):
    return [[{"role": "user", "content": str(text)}] for text in texts]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def all_cpus_are_free():
    return ray.available_resources().get("CPU") == 2


def test_workers_stay_across_steps_outlive_a_death_and_are_then_freed(tmp_path):
    class Reporting(FakeEngine):
        batch_size = 8

        def write(self, conversation, decoding):
            if conversation[0]["content"] == "deadly" and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return f"{os.getpid()} {os.environ['OMP_NUM_THREADS']}"

    with Asker(fake_options(tmp_path, Reporting, llm_workers=2), Workspace.open(tmp_path)) as asker:
        steps = [asker.generate("profiles", prompts(range(first, first + 40)), 8) for first in (0, 40, 80)]
        workers = {answer for step in steps for answer in step}
        assert len(workers) <= 2
        assert {worker.split()[1] for worker in workers} == {"1"}
        assert f"{os.getpid()} 1" not in workers
        assert asker.embed("vectors", ["a", "b"]).shape == (2, 64)

        assert all(asker.generate("profiles", prompts(["deadly", *range(200, 239)]), 8))
        assert Counter(Counter(asked(tmp_path)).values()) == {1: 152, 2: 8}, "only the batch in flight is asked again"
    wait_until(all_cpus_are_free)


def test_a_batch_that_kills_every_worker_stops_the_job(tmp_path):
    class Deadly(FakeEngine):
        def weigh(self, conversation, adapter):
            os.kill(os.getpid(), signal.SIGKILL)

    asker = Asker(fake_options(tmp_path, Deadly, llm_workers=1), Workspace.open(tmp_path))
    with pytest.raises(SteadyrecError, match=f"{actor_pool._DEATHS_PER_BATCH} workers in a row died"):
        asker.judge("verdicts", prompts("a"))
    wait_until(all_cpus_are_free)


def test_after_the_driver_is_killed_only_unanswered_prompts_are_asked(tmp_path, ray_session):
    environment = os.environ | {"RAY_ADDRESS": ray_session, "PYTHONPATH": str(Path(fake_engine.__file__).parent)}
    with subprocess.Popen([sys.executable, "-c", KILLED_DRIVER, tmp_path], env=environment) as driver:
        try:
            wait_until(lambda: len(asked(tmp_path)) == 40 or driver.poll() is not None)
        finally:
            driver.kill()
    asker = Asker(fake_options(tmp_path), Workspace.open(tmp_path))
    assert asker.generate("profiles", prompts(range(100)), 8) == [str(row) for row in range(100)]
    assert (asker.usage()["reused"], asker.usage()["asked"]) == (30, 70)
    wait_until(all_cpus_are_free)


def test_a_worker_that_cannot_see_the_workspace_says_so(tmp_path):
    store = AnswerStore(Workspace.open(tmp_path / "on another node"), "fake", Judging())
    with pytest.raises(InputError, match="must be a storage URI or a folder that they share"):
        Batch(None, Judging(), store, {"key": "prompt"}, retries=0).answer()
