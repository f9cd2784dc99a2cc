"""From what the user names to a Split."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from steadyrec.console import say
from steadyrec.data import demo
from steadyrec.data.cleaning import Ledger
from steadyrec.data.cuts import SHORTEST_HISTORY
from steadyrec.data.dataset import Split
from steadyrec.data.download import fetch
from steadyrec.data.files import Source
from steadyrec.data.named import DATASETS
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.reading import read_memory, read_source, with_catalogues
from steadyrec.data.splitting import split_data
from steadyrec.errors import InputError, unknown_name, without_password
from steadyrec.workspace import Workspace

FEWEST_USERS = 3
FEWEST_USERS_TO_TRUST = 50


def load_split(data: Any, options: DataOptions | None = None, workspace: Workspace | None = None) -> Split:
    """Read, clean and cut `data`: "demo", a dataset's name, a path, a storage URI, a data frame or a HeteroData."""
    split, ledger = read_and_split(data, options or DataOptions(), workspace)
    if problem := too_few_users(split, FEWEST_USERS):
        raise InputError(problem)
    for note in filter(None, [*ledger.notes, too_few_users(split, FEWEST_USERS_TO_TRUST)]):
        say(note)
    return split


def read_and_split(data: Any, options: DataOptions, workspace: Workspace | None) -> tuple[Split, Ledger]:
    """The split, however small, and the account of how it came about."""
    for table in options.items, options.users:
        if isinstance(table, str | os.PathLike):
            Source.at(table)  # a mistyped path should not wait for a long read
    if isinstance(data, str) and data in DATASETS and not Source.find(data):
        named = DATASETS[data]
        options = DataOptions.parse(named.defaults | {name: value for name, value in options if value is not None})
        raw = read_source(Source.at(fetch(named, workspace or Workspace.open())), options, named.inside)
        raw = replace(raw, name=data, notes=[f"Terms of use: {named.terms}.", *raw.notes])
    else:
        raw = _read(data, options)
    ledger = Ledger(raw.layout, notes=list(raw.notes))
    return split_data(raw, options, ledger), ledger


def _read(data: Any, options: DataOptions) -> RawData:
    if isinstance(data, str) and data == "demo":
        data = demo.generate().data
    if isinstance(data, RawData):
        return with_catalogues(data, options)
    if not isinstance(data, str | os.PathLike):
        return read_memory(data, options)
    if source := Source.find(data):
        return read_source(source, options)
    missing = f"No such file or folder: {without_password(os.fspath(data))}"
    is_name = isinstance(data, str) and not set(data) & set("./\\")
    raise InputError(f"{missing}. {unknown_name('dataset', data, ['demo', *DATASETS])}" if is_name else missing)


def too_few_users(split: Split, fewest: int) -> str | None:
    """Why scores on this split cannot be relied on, and what to change; or None."""
    parts = {"validation": split.validation, "test": split.test}
    counts = {name: np.count_nonzero(np.diff(held_out.relevant.indptr)) for name, held_out in parts.items()}
    part, users = min(counts.items(), key=lambda each: each[1])
    if users >= fewest:
        return None
    if split.kind == "given" or (part == "test" and split.final_train is not split.train):
        remedy = f"Check that {part} has the same ids as train and other pairs, or relax --min-rating or --core."
    elif split.kind == "timeline":
        remedy = "Few users are active on both sides of the cut: try --split temporal, or give more data."
    else:
        remedy = f"Give more users with {SHORTEST_HISTORY} interactions or more, or relax --min-rating or --core."
    problem = "Too few users to evaluate" if users < FEWEST_USERS else "Scores will be noisy"
    return f"{problem}: {users} users have a {part} item that training knows. {remedy}"
