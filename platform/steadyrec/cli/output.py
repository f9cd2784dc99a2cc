"""Results, on standard output."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
if not stdout.is_terminal:
    stdout.width = 200  # a log has no right edge to cut a table at

Result = dict[str, Any]


def run_and_print(step: Callable[[], Result], show: Callable[[Result], None], as_json: bool) -> None:
    """Run a step and print its result. Whatever libraries print meanwhile goes to standard error."""
    with _stdout_to_stderr():
        result = step()
    if as_json:
        print(json.dumps(result, allow_nan=False))
    else:
        show(result)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row))
    stdout.print(table, soft_wrap=False)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    # By descriptor, because Ray's child processes inherit it.
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
