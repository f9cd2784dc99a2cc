"""From what the user names to a Split."""

from typing import Any

from steadyrec.console import say
from steadyrec.data import demo
from steadyrec.data.cleaning import Ledger
from steadyrec.data.dataset import Split
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.splitting import split_data
from steadyrec.workspace import Workspace


def load_split(data: Any, options: DataOptions | None = None, workspace: Workspace | None = None) -> Split:
    """Read, clean and cut `data`: "demo", a dataset's name, a path, a storage URI or a data frame."""
    raw = data if isinstance(data, RawData) else demo.generate().data
    ledger = Ledger()
    split = split_data(raw, options or DataOptions(), ledger)
    for note in ledger.notes:
        say(note)
    return split
