"""Running what follows the search as Ray tasks, the most important first, for as long as there is time."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ray

from steadyrec.cluster.resources import keep_to_reservation
from steadyrec.sweeping.trial import RETRIES, describe_error


@dataclass(frozen=True)
class Task:
    key: str
    function: Callable[..., Any]  # is called with what all tasks share, and then its own arguments
    arguments: Callable[[], tuple[Any, ...]]  # deferred, because they may hold models
    keep: Callable[[Any], None]  # is given the result, on the driver
    seconds: float = 0  # expected
    required: bool = False  # runs even if that breaks the deadline


class TaskRunner:
    def __init__(self, shared: object, resources: Mapping[str, float], slots: int, deadline: float) -> None:
        self._shared, self._slots, self._deadline = shared, slots, deadline
        self._threads = int(resources["cpu"])
        # max_calls=0 keeps a worker for the next task, which Ray would not do with a GPU.
        remote = ray.remote(num_cpus=resources["cpu"], num_gpus=resources["gpu"], max_retries=RETRIES, max_calls=0)
        self._remote: Any = remote(_attempt)
        self.failed: dict[str, str] = {}  # a task's key, and why
        self.left_undone = False

    def run(self, ready: Callable[[], Iterator[Task]]) -> None:
        """`ready` yields the tasks that are not done and could start now. It is asked again after every result."""
        running: dict[ray.ObjectRef, Task] = {}
        shared = None
        try:
            while True:
                while len(running) < self._slots and (task := self._next(ready(), running)):
                    shared = shared or ray.put(self._shared)
                    running[self._remote.remote(task.function, self._threads, shared, *task.arguments())] = task
                if not running:
                    self.left_undone = any(task.key not in self.failed for task in ready())
                    return
                self._collect(running, ready)
        finally:
            for reference in running:
                ray.cancel(reference, force=True)

    def _next(self, tasks: Iterator[Task], running: Mapping[ray.ObjectRef, Task]) -> Task | None:
        taken = {task.key for task in running.values()} | self.failed.keys()
        left = self._deadline - time.time()
        return next((task for task in tasks if task.key not in taken and (task.required or task.seconds < left)), None)

    def _collect(self, running: dict[ray.ObjectRef, Task], ready: Callable[[], Iterator[Task]]) -> None:
        """Wait for one result, or for the deadline."""
        left = self._deadline - time.time()
        if left <= 0:
            # A task may have become required since it started.
            required = {task.key for task in ready() if task.required}
            for reference in [each for each, task in running.items() if task.key not in required]:
                ray.cancel(reference, force=True)
                del running[reference]
        for reference in ray.wait(list(running), timeout=left if 0 < left < math.inf else None)[0]:
            task = running.pop(reference)
            try:
                result, error = ray.get(reference)
            except ray.exceptions.RayError as death:
                result, error = None, describe_error(death)
            if error:
                self.failed[task.key] = error
            else:
                task.keep(result)


def _attempt(function: Callable[..., Any], threads: int, *arguments: Any) -> tuple[Any, str | None]:
    keep_to_reservation(threads)
    try:
        return function(*arguments), None
    except Exception as error:
        return None, describe_error(error)
