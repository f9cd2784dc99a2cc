"""The judge's LoRA adapter: trained once, as a Ray task, and stored under a hash of its inputs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ray

from steadyrec.cluster.asking import Asker
from steadyrec.cluster.resources import capacity
from steadyrec.cluster.runtime import connect
from steadyrec.console import say
from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.adapters import has_adapter, save_adapter
from steadyrec.llm.chat import Conversation
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.costs import duration
from steadyrec.workspace import Workspace, content_hash

_MOST_THREADS = 16


@dataclass(frozen=True, eq=False)
class Tuning:
    asker: Asker
    conversations: Sequence[Conversation]
    answers: list[bool]
    seed: int

    @cached_property
    def name(self) -> str:
        return content_hash(self.asker.engine.identity, self.conversations, self.answers, self.seed)

    def plan(self) -> None:
        if not has_adapter(self.asker.workspace, self.name):
            self.asker.plan_judge("fine-tuning", self.conversations, self.name)

    def run(self) -> dict[str, Any]:
        """Train the adapter unless it is stored, and say what this run spent on it."""
        engine, workspace = self.asker.engine, self.asker.workspace
        record = {"adapter": self.name, "examples": len(self.answers), "tokens": 0, "seconds": 0.0}
        if has_adapter(workspace, self.name):
            return record
        lengths = list(map(engine.count_prompt, self.conversations))
        if max(lengths) >= engine.context:
            raise InputError(f"The judge's prompts exceed the context of {engine.context:,} tokens (--llm-context).")
        say(f"Fine-tuning the judge with LoRA on {len(self.answers):,} examples.")
        started = time.monotonic()
        self.asker.release()
        device = {0: "cpu", 1: "cuda"}.get(engine.gpus, "auto")
        assert engine.checkpoint is not None
        job = engine.checkpoint, device, self.conversations, self.answers, self.seed, workspace, self.name
        losses = _train(*job) if self.asker.options.llm_workers == 0 else _on_ray(job, engine.gpus, workspace)
        seconds = time.monotonic() - started
        say(f"Fine-tuned in {duration(seconds)}.")
        return record | {"tokens": sum(lengths), "seconds": round(seconds, 2), "losses": losses}


def _on_ray(job: tuple[Any, ...], gpus: int, workspace: Workspace) -> list[float]:
    connect(workspace)
    # Only CPUs that are free now: a served model may hold the others for good.
    free = min(int(ray.available_resources().get("CPU", 0)), capacity().node_cpus, _MOST_THREADS)
    cpus = 1 if gpus else max(1, free)
    # On a busy machine, threads that spin for long while they wait make training many times slower.
    threads = {"OMP_NUM_THREADS": str(cpus), "GOMP_SPINCOUNT": "3000"}
    # One call for each worker, so that its exit gives the memory back.
    task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=1, runtime_env={"env_vars": threads})(_train)
    try:
        return ray.get(task.remote(*job))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, SteadyrecError):
            raise cause from None
        reason = " ".join(str(cause).split())[:400]
        raise SteadyrecError(f"Fine-tuning the judge failed; --lora none skips it. Ray says: {reason}") from error


def _train(
    checkpoint: Checkpoint,
    device: str,
    conversations: Sequence[Conversation],
    answers: list[bool],
    seed: int,
    workspace: Workspace,
    name: str,
) -> list[float]:
    from steadyrec.llm.lora import tune

    chat = checkpoint.load_chat()
    prompts = list(map(chat.encode, conversations))
    model, losses = tune(checkpoint.load_model(device), prompts, answers, chat.labels, seed)
    save_adapter(workspace, name, model)
    return [round(loss, 4) for loss in losses]
