"""How much the cluster can run."""

import os
from dataclasses import dataclass
from typing import Any

import ray
from ray._private.resource_and_label_spec import ResourceAndLabelSpec
from ray._private.state import state

from steadyrec.cluster.runtime import join

_MOST = 4096  # An autoscaler may have no limit, and plans need a number.
_TRIALS_PER_GPU = 4  # These models are small: one alone leaves most of a GPU idle.


@dataclass(frozen=True)
class Capacity:
    """The cluster at its largest, and the most that one of its nodes has."""

    cpus: int
    gpus: int
    node_cpus: int
    node_memory: int  # bytes; 0 while no node that can run work has started

    def trial_resources(self, gpu_share: float | None = None) -> dict[str, float]:
        """What one trial reserves, as Ray Tune spells it."""
        default = 1 / _TRIALS_PER_GPU
        return {"cpu": 1, "gpu": (default if gpu_share is None else gpu_share) if self.gpus else 0}

    def concurrent_trials(self, gpu_share: float | None = None) -> int:
        share = self.trial_resources(gpu_share)["gpu"]
        return max(1, min(self.cpus, self.gpus * int(1 / share)) if share else self.cpus)


def keep_to_reservation(threads: int) -> None:
    """In a worker: use the cores that Ray reserved, and no GPU unless it reserved one."""
    import torch

    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves them all visible to such a worker.
    torch.set_num_threads(threads)


def capacity() -> Capacity:
    """Read the user's cluster, or else this machine, without starting a Ray.

    Workers that the autoscaler has yet to start count, or nothing would ever ask for them.
    """
    if not join():
        machine: Any = ResourceAndLabelSpec().resolve(is_head=True, node_ip_address="127.0.0.1")
        return Capacity(machine.num_cpus, machine.num_gpus, machine.num_cpus, machine.memory)
    present = ray.cluster_resources()
    possible = state.get_max_resources_from_cluster_config() or {}
    cpus, gpus = (int(max(present.get(name, 0), min(possible.get(name, 0), _MOST))) for name in ("CPU", "GPU"))

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if config := state.get_cluster_config():
        nodes += [dict(group.resources) for group in config.node_group_configs if group.max_count]
    workers = [node for node in nodes if node.get("CPU")]
    node_cpus, node_memory = (
        int(max((node.get(name, 0) for node in workers), default=0)) for name in ("CPU", "memory")
    )
    return Capacity(cpus, gpus, node_cpus, node_memory)
