"""How much the connected cluster can run."""

from dataclasses import dataclass

import ray
from ray._private.state import state

# An autoscaler may have no limit; plans need a number.
_MOST = 4096


@dataclass(frozen=True)
class Capacity:
    cpus: int
    gpus: int


def capacity() -> Capacity:
    """The cluster at its largest. Workers that the autoscaler has yet to start count, or nothing would ask for them."""
    present = ray.cluster_resources()
    possible = state.get_max_resources_from_cluster_config() or {}
    cpus, gpus = (int(max(present.get(name, 0), min(possible.get(name, 0), _MOST))) for name in ("CPU", "GPU"))
    return Capacity(cpus, gpus)
