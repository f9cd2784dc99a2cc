"""A Ray Data actor pool that outlives a step.

Ray Data starts new actors for each dataset, and a model takes seconds to minutes to load. So the whole LLM stage is
one streaming dataset, whose source is a queue that each step feeds.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray
from ray import cloudpickle
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.util.queue import Queue

from steadyrec.cluster.placement import Placement
from steadyrec.errors import SteadyrecError
from steadyrec.llm.batches import Batch, Outcome
from steadyrec.llm.model import Model

# A batch whose worker dies goes to its replacement. One that kills every worker must not do so for ever.
_DEATHS_PER_BATCH = 3
_LONGEST_SILENCE_SECONDS = 3 * 3600


class ActorPool:
    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        # The source cannot be replayed, so it lives and dies with the driver's node.
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        self._queue = Queue(actor_options={"num_cpus": 0, "label_selector": here})
        with DataContext.current(_quiet_context()):
            source = ray.data.read_datasource(_QueueSource(self._queue), num_cpus=0, override_num_blocks=1)
            outcomes = source.map_batches(
                _Worker,
                fn_constructor_args=[placement.cpus],
                compute=ActorPoolStrategy(size=placement.workers, max_tasks_in_flight_per_actor=1),
                batch_size=None,
                batch_format="pyarrow",
                num_cpus=placement.cpus,
                num_gpus=placement.gpus,
                max_task_retries=_DEATHS_PER_BATCH,
            )
        self._outcomes: Any = iter(outcomes.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))

    def answer(self, batches: Sequence[Batch]) -> Iterator[Outcome]:
        """Each batch's outcome as it arrives. Unless all are taken, the pool must be closed."""
        self._queue.put_nowait_batch([ray.put(cloudpickle.dumps(batch)) for batch in batches])
        for _ in batches:
            try:
                outcome = _unpack(next(self._outcomes))
            except (ray.exceptions.RayError, TimeoutError) as error:
                cause = " ".join(str(error).split())[-400:]
                raise SteadyrecError(
                    f"The LLM workers failed. The answers so far are stored. Ray says: {cause}"
                ) from error
            if isinstance(outcome, SteadyrecError):
                raise outcome
            yield outcome

    def close(self) -> None:
        """End the actors, busy or not, which frees their CPUs and GPUs."""
        self._outcomes.close()
        self._queue.shutdown(force=True)


class _QueueSource(Datasource):
    def __init__(self, queue: Queue) -> None:
        super().__init__()
        self._queue = queue

    @property
    def supports_distributed_reads(self) -> bool:
        return False

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        queue = self._queue

        def read() -> Iterator[pa.Table]:
            while True:
                yield _block(ray.get(queue.get()))

        return [ReadTask(read, BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None))]


class _Worker:
    def __init__(self, cpus: int) -> None:
        # More threads than Ray reserved would have the workers fight over cores.
        for library in ("OMP", "MKL", "RAYON"):
            os.environ[f"{library}_NUM_THREADS"] = str(cpus)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(cpus)
        self._models: dict[str, Model] = {}

    def __call__(self, block: pa.Table) -> pa.Table:
        try:
            return _block(cloudpickle.dumps(_unpack(block).with_loaded(self._models).answer()))
        except SteadyrecError as error:
            return _block(cloudpickle.dumps(error))  # raised here, it would be logged with a page of traceback


def _block(content: bytes) -> pa.Table:
    return pa.table({"content": pa.array([content], pa.large_binary())})


def _unpack(block: pa.Table) -> Any:
    return cloudpickle.loads(block["content"][0].as_py())


def _quiet_context() -> DataContext:
    context = DataContext.get_current().copy()
    context.target_max_block_size = 1  # each batch is a block, which moves on at once
    context.execution_no_progress_timeout_s = _LONGEST_SILENCE_SECONDS
    context.enable_progress_bars = context.print_on_execution_start = False
    return context
