"""Small training sets and splits for tests, built by the product's own code."""

import dataclasses
import functools

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, issparse

from steadyrec.data import demo
from steadyrec.data.cleaning import Ledger
from steadyrec.data.dataset import HeldOut, NodeText
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.rows import TEST, TRAIN, VALIDATION
from steadyrec.data.splitting import split_data


def table(pairs):
    """Rows from (user, item) pairs, or from a 0/1 array or sparse matrix, whose ids are u000... and i000...."""
    if issparse(pairs) or isinstance(pairs, np.ndarray):
        pairs = [(f"u{user:03}", f"i{item:03}") for user, item in zip(*pairs.nonzero(), strict=True)]
    users, items = ([str(pair[side]) for pair in pairs] for side in (0, 1))
    return pa.table({"user": pa.array(users, pa.string()), "item": pa.array(items, pa.string())})


def given_split(train, validation, test, **options):
    """A split from pairs or matrices. With `validation=None`, it is carved from train."""
    parts = {TRAIN: train, VALIDATION: validation, TEST: test}
    raw = RawData("small", "table", {part: table(pairs) for part, pairs in parts.items() if pairs is not None})
    return split_data(raw, DataOptions(**options), Ledger())


def training_set(pairs, item_attributes=None, **fields):
    """Ids are sorted as strings, and empty rows or columns are left out. Attributes are lists in that order."""
    if item_attributes:
        fields["item_text"] = NodeText({name: pa.array(text, pa.string()) for name, text in item_attributes.items()})
    return dataclasses.replace(given_split(pairs, [], []).train, **fields)


def held_out(train, matrix):
    """Held-out rows from a 0/1 matrix in the numbers of `train`, whose items are hidden."""
    relevant = csr_array(matrix, dtype=np.float32)
    return HeldOut(relevant, np.diff(relevant.indptr), train.matrix)


def random_matrix(users=30, items=20, density=0.25, seed=0):
    """A 0/1 array with no empty row or column."""
    matrix = np.random.default_rng(seed).random((users, items)) < density
    steps = np.arange(max(users, items))
    matrix[steps % users, steps % items] = True
    return matrix.astype(np.float32)


@functools.cache
def demo_split(users=150, items=120, seed=0, split=None):
    """The demo, with titles, genres and times. Its truth is `demo.spurious_edges(train, demo.generate(...))`."""
    return split_data(demo.generate(users, items, seed).data, DataOptions(split=split), Ledger())
