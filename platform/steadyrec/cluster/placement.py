"""How many copies of a model run, and on what."""

import math
from dataclasses import dataclass

from steadyrec.cluster.resources import Capacity, capacity
from steadyrec.errors import InputError
from steadyrec.llm.model import Model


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
        return f"{self.devices} {'GPU' if self.gpus else 'CPU core'}{'s' * (self.devices > 1)}"


def count_gpus(in_process: bool) -> int:
    """The GPUs that a model could run on: this process's, or else the cluster's. It starts no Ray."""
    if not in_process and not capacity().gpus:
        return 0

    import torch

    if in_process:
        return torch.cuda.device_count()
    return capacity().gpus if torch.backends.cuda.is_built() else 0


def place(model: Model, cluster: Capacity, seconds: float | None, workers: int | None) -> Placement:
    """Fit a model on a cluster. `seconds` is its work for one device, and `workers` the user's choice."""
    if model.gpus:
        cpus, most = model.gpus, min(cluster.gpus, cluster.cpus) // model.gpus
    else:
        cpus = _cores_per_copy(model, cluster, workers)
        most = cluster.cpus // cpus
    if (workers or 1) > most:
        raise InputError(f"The cluster has room for {most} LLM workers, not {workers or 1}. See --llm-workers.")
    # A worker is worth starting if it will work for as long as it takes to start.
    worthwhile = most if seconds is None else math.ceil(seconds / (model.gpus or cpus) / model.startup_seconds)
    return Placement(workers or max(1, min(most, worthwhile)), cpus, model.gpus)


def _cores_per_copy(model: Model, cluster: Capacity, workers: int | None) -> int:
    """One, as processes scale better than threads, unless a node is to hold fewer copies than it has cores."""
    if not cluster.node_cpus:
        return 1
    if workers:
        copies = math.ceil(workers / max(1, cluster.cpus // cluster.node_cpus))
        return max(1, cluster.node_cpus // copies)
    if not (cluster.node_memory and model.memory):
        return 1
    return math.ceil(cluster.node_cpus / max(1, cluster.node_memory // model.memory))
