"""Compiles a kernel once for each machine, and runs it on torch's threads."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from steadyrec.errors import InputError

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise InputError("Training and evaluation need Numba's compiler. Unset NUMBA_DISABLE_JIT.")

# Numba notices a change in a kernel's own file alone, so the cached code is also named after the files that it calls.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:8]


class Share(NamedTuple):
    """Which part of a kernel's work to do."""

    thread: int
    threads: int
    turn: int


@numba.njit(inline="always")
def portion(count: int, share: Share) -> tuple[int, int]:
    """Where this thread's part of `count` things starts and ends."""
    return count * share.thread // share.threads, count * (share.thread + 1) // share.threads


class Kernel:
    """Decorates `work(share, *arguments)`, and is called with the arguments alone. Tensors arrive as arrays.

    Give a kernel the same types every time: processes that cache different versions at once can mix them up.
    """

    def __init__(self, work: Callable[..., None]) -> None:
        name = f"{work.__name__}_{_SOURCES}"
        self._alone = _compiled(work, name)
        # A closure would give the cache a new key in each process.
        spread = FunctionType(_on_threads.__code__, globals() | {"_work": self._alone})
        self._together = _compiled(spread, f"{name}_threads", parallel=True)

    def __call__(self, *arguments: Any, turns: int = 1) -> None:
        """Each of the turns starts when every thread has finished the one before."""
        arrays = [np.ascontiguousarray(each.numpy()) if isinstance(each, Tensor) else each for each in arguments]
        if (threads := thread_count()) == 1:
            for turn in range(turns):
                self._alone(Share(0, 1, turn), *arrays)
        else:
            _POOL.run(self._together, threads, turns, *arrays)


class _Pool:
    """Numba's threads. Where it finds OpenMP they are torch's own. Its other pools are slower beside torch's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # Without OpenMP, two launches at once abort the process.

    @cached_property
    def size(self) -> int:
        before, size = torch.get_num_threads(), numba.get_num_threads()
        torch.set_num_threads(before)  # Starting the pool resets OpenMP's count.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "size", 1))  # No thread survives a fork.
        return size

    def run(self, function: Callable[..., None], threads: int, *arguments: Any) -> None:
        with self._lock:
            if threads == self.size:
                return function(threads, *arguments)
            numba.set_num_threads(threads)
            function(threads, *arguments)
            return numba.set_num_threads(self.size)


_POOL = _Pool()


def thread_count() -> int:
    wanted = torch.get_num_threads()
    return min(wanted, _POOL.size) if wanted > 1 else 1


def _compiled(function: Any, name: str, parallel: bool = False) -> Any:
    function.__qualname__ = name
    compiled = numba.njit(function, error_model="numpy", parallel=parallel)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return compiled


def _on_threads(threads: int, turns: int, *arguments: Any) -> None:
    for turn in range(turns):
        for thread in numba.prange(threads):
            _work(Share(numba.int64(thread), threads, turn), *arguments)  # type: ignore  # noqa: F821
