from types import SimpleNamespace

import pytest

from steadyrec.cluster.placement import Placement, place
from steadyrec.cluster.resources import Capacity
from steadyrec.errors import InputError

GB = 1 << 30
LAPTOP = Capacity(cpus=8, gpus=0, node_cpus=8, node_memory=16 * GB)
GPU_NODES = Capacity(cpus=64, gpus=8, node_cpus=32, node_memory=200 * GB)


def model(gpus=0, memory=GB):
    return SimpleNamespace(gpus=gpus, memory=memory, startup_seconds=10)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((model(), LAPTOP, 1e4, None), (8, 1, 0)),
        ((model(), LAPTOP, 25, None), (3, 1, 0)),
        ((model(), LAPTOP, 0, None), (1, 1, 0)),
        ((model(memory=7 * GB), LAPTOP, 1e4, None), (2, 4, 0)),
        ((model(memory=32 * GB), LAPTOP, 1e4, None), (1, 8, 0)),
        ((model(), LAPTOP, 1, 2), (2, 4, 0)),
        ((model(), GPU_NODES, 1, 3), (3, 16, 0)),
        ((model(gpus=1), GPU_NODES, None, None), (8, 1, 1)),
        ((model(gpus=4), GPU_NODES, 1e4, None), (2, 4, 4)),
    ],
)
def test_the_pool_fits_the_work_the_memory_and_the_cluster(given, expected):
    assert place(*given) == Placement(*expected)


def test_more_workers_than_could_ever_start_are_refused():
    with pytest.raises(InputError, match="room for 2 LLM workers, not 3"):
        place(model(gpus=4), GPU_NODES, 1e4, 3)
