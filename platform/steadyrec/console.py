"""Notes and progress bars. They go to standard error, which leaves standard output to results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

# Markup is off because ids and titles are users' text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LOG_LINES = 20


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A log, such as a Ray job's, gets a line now and then instead."""
    if not console.is_terminal:
        yield _log_lines(label, total)
        return

    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)


def _log_lines(label: str, total: int) -> Callable[[int], None]:
    done, last_line = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last_line
        done += steps
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            say(f"{label}: {done:,} of {total:,}")

    return advance
