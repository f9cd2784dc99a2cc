"""Compiles a kernel once for each machine, and runs it on torch's threads."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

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
        elif threads == _pool_size():
            self._together(threads, turns, *arrays)
        else:
            numba.set_num_threads(threads)
            self._together(threads, turns, *arrays)
            numba.set_num_threads(_pool_size())


def thread_count() -> int:
    wanted = torch.get_num_threads()
    return min(wanted, _pool_size()) if wanted > 1 else 1


@cache
def _pool_size() -> int:
    before, size = torch.get_num_threads(), numba.get_num_threads()
    torch.set_num_threads(before)  # Numba's pool is torch's OpenMP pool, and starting it resets the count.
    return size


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
