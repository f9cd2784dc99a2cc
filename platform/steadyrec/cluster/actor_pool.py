"""A Ray Data actor pool that outlives a step.

Ray Data starts new actors for each dataset, and a model takes seconds to minutes to load. So the whole LLM stage is
one streaming dataset, whose source is a queue that each step feeds.
"""

import asyncio
import os
import sys
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray
from ray import cloudpickle
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from steadyrec.cluster.placement import Placement
from steadyrec.cluster.ray_data import quiet_context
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
        self._queue: Any = ray.remote(_BatchQueue).options(num_cpus=0, label_selector=here).remote()
        context = quiet_context()
        context.target_max_block_size = 1  # each batch is a block, which moves on at once
        context.execution_no_progress_timeout_s = _LONGEST_SILENCE_SECONDS
        with DataContext.current(context):
            source = ray.data.read_datasource(_QueueSource(self._queue), num_cpus=0, override_num_blocks=1)
            outcomes = source.map_batches(
                _Worker,
                fn_constructor_args=[self._queue, placement.cpus],
                compute=ActorPoolStrategy(size=placement.workers, max_tasks_in_flight_per_actor=1),
                batch_size=None,
                batch_format="pyarrow",
                num_cpus=placement.cpus,
                num_gpus=placement.gpus,
            )
        self._outcomes: Any = iter(outcomes.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))

    def answer(self, batches: Sequence[Batch]) -> Iterator[Outcome]:
        """Each batch's outcome as it arrives. Unless all are taken, the pool must be closed."""
        ray.get(self._queue.put.remote([ray.put(_block((uuid.uuid4().hex, batch))) for batch in batches]))
        for _ in batches:
            try:
                outcome = _unpack(next(self._outcomes))
            except (RayError, ExecutionTimeoutError) as error:
                cause = " ".join(str(error).split())[-400:]
                raise SteadyrecError(f"The LLM workers failed: {cause}") from error
            if isinstance(outcome, SteadyrecError):
                raise outcome
            yield outcome

    def close(self) -> None:
        """End the actors, busy or not, which frees their CPUs and GPUs."""
        self._outcomes.close()
        ray.kill(self._queue)


class _BatchQueue:
    def __init__(self) -> None:
        self._waiting: asyncio.Queue[ray.ObjectRef] = asyncio.Queue()
        self._starts = Counter[str]()

    async def put(self, blocks: list[ray.ObjectRef]) -> None:
        for block in blocks:
            self._waiting.put_nowait(block)

    async def take(self) -> ray.ObjectRef:
        return await self._waiting.get()

    async def note_start(self, batch_id: str) -> int:
        """How many workers began this batch before, and died."""
        self._starts[batch_id] += 1
        return self._starts[batch_id] - 1


class _QueueSource(Datasource):
    def __init__(self, queue: Any) -> None:
        super().__init__()
        self._queue = queue

    @property
    def supports_distributed_reads(self) -> bool:
        return False

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ReadTask]:
        queue = self._queue

        def read() -> Iterator[pa.Table]:
            while True:
                yield ray.get(ray.get(queue.take.remote()))

        return [ReadTask(read, BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None))]


class _Worker:
    def __init__(self, queue: Any, cpus: int) -> None:
        # More threads than Ray reserved would have the workers fight over cores.
        for library in ("OMP", "MKL", "RAYON"):
            os.environ[f"{library}_NUM_THREADS"] = str(cpus)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(cpus)
        self._queue = queue
        self._models: dict[str, Model] = {}

    def __call__(self, block: pa.Table) -> pa.Table:
        batch_id, batch = _unpack(block)
        try:
            if (deaths := ray.get(self._queue.note_start.remote(batch_id))) >= _DEATHS_PER_BATCH:
                raise SteadyrecError(
                    f"{deaths} workers in a row died on one batch for {batch.model.name}, most likely for want of "
                    "memory. Try fewer --llm-workers or a smaller model. The answers so far are stored."
                )
            return _block(batch.with_loaded(self._models).answer())
        except SteadyrecError as error:
            return _block(error)  # raised, it would reach the user wrapped in a page of traceback


def _block(value: object) -> pa.Table:
    return pa.table({"value": pa.array([cloudpickle.dumps(value)], pa.large_binary())})


def _unpack(block: pa.Table) -> Any:
    return cloudpickle.loads(block["value"][0].as_py())
