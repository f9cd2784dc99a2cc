"""Where training runs, and what makes it repeat."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from steadyrec.errors import InputError


def resolve_device(device: str | torch.device | None) -> torch.device:
    """The device of that name; by default CUDA where there is one."""
    name = str(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    visible = ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    known = ["cpu", *(visible if torch.cuda.is_available() else [])]
    if name not in known:
        raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(known)}.")
    return torch.device(name)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again on the next step.

    It keeps twice the size of the largest block, below 32 MiB, that it has seen freed.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
