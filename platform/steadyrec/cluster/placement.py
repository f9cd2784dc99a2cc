"""How many copies of a model run, and on what."""

import math
import os
from dataclasses import dataclass

import ray

from steadyrec.cluster.resources import capacity
from steadyrec.cluster.runtime import connect
from steadyrec.errors import InputError
from steadyrec.llm.model import Model
from steadyrec.workspace import Workspace


@dataclass(frozen=True)
class Placement:
    """The number of workers, and what each one reserves."""

    workers: int
    cpus: int
    gpus: int

    @property
    def devices(self) -> int:
        return self.workers * (self.gpus or self.cpus)

    def covers(self, other: "Placement") -> bool:
        return (self.cpus, self.gpus) == (other.cpus, other.gpus) and self.workers >= other.workers

    def __str__(self) -> str:
        return f"{self.workers} × {self.gpus or self.cpus} {'GPU' if self.gpus else 'CPU'}"


def count_gpus(workspace: Workspace) -> int:
    """The GPUs of the cluster or, if there is none, of this machine. It starts no Ray."""
    if ray.is_initialized() or os.environ.get("RAY_ADDRESS", "") not in ("", "local"):
        connect(workspace)
        return capacity().gpus
    return count_local_gpus()


def count_local_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def place(model: Model, seconds: float | None, workers: int | None) -> Placement:
    """Fit a model on the connected cluster. `seconds` is its work for one device; `workers` is the user's choice."""
    cluster = capacity()
    if not cluster.cpus:
        raise InputError("The Ray cluster has no CPUs for the language model's workers.")
    if model.gpus:
        cpus, most = model.gpus, min(cluster.gpus, cluster.cpus) // model.gpus
    else:
        cpus = _cores_per_copy(model, cluster.cpus // workers if workers else None)
        most = cluster.cpus // cpus
    if not most or (workers or 0) > most:
        raise InputError(f"The cluster has room for {most} LLM workers, not {workers or 1}. Lower --llm-workers.")
    # A worker is worth starting if it will work for as long as it takes to start.
    worthwhile = most if seconds is None else math.ceil(seconds / (model.gpus or cpus) / model.startup_seconds)
    return Placement(workers or max(1, min(most, worthwhile)), cpus, model.gpus)


def _cores_per_copy(model: Model, share: int | None) -> int:
    """One, as processes scale better than threads, unless memory holds fewer copies than there are cores."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        return 1
    largest = max(nodes, key=lambda node: node["CPU"])
    cores = int(largest["CPU"])
    if share is not None:
        return max(1, min(cores, share))
    copies = max(1, largest.get("memory", 0) // max(model.memory, 1))
    return math.ceil(cores / copies)
