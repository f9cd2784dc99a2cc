"""The `inspect` step."""

import os
from typing import Any

from steadyrec.data.load import FEWEST_USERS_TO_TRUST, read_and_split, too_few_users
from steadyrec.data.options import DataOptions
from steadyrec.data.summary import summarise
from steadyrec.workspace import Workspace


def inspect(data: Any, *, home: str | os.PathLike[str] | None = None, **options: Any) -> dict[str, Any]:
    """Say what was read from `data`, what was merged and dropped, and how it was split.

    Data that is too small to train on is still described, with a `warning`.
    """
    split, ledger = read_and_split(data, DataOptions.parse(options), Workspace.open(home))
    return summarise(split, ledger) | {"warning": too_few_users(split, FEWEST_USERS_TO_TRUST)}
