"""What can be said about each user and item without an LLM. All of it comes from the training set."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from steadyrec.data.dataset import NodeText, TrainingSet
from steadyrec.llm.prompts import one_line

NOTHING = -1  # in place of the item to leave out of a history

_LONGEST_VALUE = 8_000  # characters; no budget reaches further, so the rest need not be cleaned or counted
_LONGEST_LABEL = 30  # characters; an attribute whose pieces average more is prose


class Facts:
    """Every string that it gives is one clean line, and empty where nothing is known."""

    def __init__(self, train: TrainingSet) -> None:
        self.train = train
        self.noun = one_line(train.noun)
        self._attributes = _columns(train.item_text)
        self._user_attributes = _columns(train.user_text)
        self.titles = self._attributes.pop("title", [""] * len(train.items))
        self.supplied_profiles = lines(train.item_text.profiles, len(train.items))

    def item(self, item: int, named: bool) -> str:
        """An item's attributes. Without their names, and without repeats, they take fewer tokens."""
        if named:
            return _named(self._attributes, item) or self.supplied_profiles[item]
        pieces = (piece for values in self._attributes.values() for piece in values[item].split(", ") if piece)
        return ", ".join(dict.fromkeys(pieces)) or self.supplied_profiles[item]

    def user(self, user: int) -> str:
        return _named(self._user_attributes, user)

    @cached_property
    def described(self) -> np.ndarray:
        """For each item: is there text about it, other than reviews?"""
        columns = self.titles, self.supplied_profiles, *self._attributes.values()
        return np.array([any(values) for values in zip(*columns, strict=True)])

    def history(self, user: int, without: int = NOTHING) -> Iterator[tuple[int, int]]:
        """A user's edges and their items, newest first."""
        start, end = self.train.matrix.indptr[user : user + 2]
        items = self.train.edge_items
        return ((edge, items[edge]) for edge in self._newest_first[start:end] if items[edge] != without)

    def review(self, edge: int) -> str:
        reviews = self.train.reviews
        return "" if reviews is None else _line(reviews[edge].as_py())

    def reviews(self, item: int) -> Iterator[str]:
        """An item's reviews, newest first."""
        edges, starts = self._reviewed_edges
        return filter(None, map(self.review, edges[starts[item] : starts[item + 1]]))

    def tastes(self, user: int, most: int, without: int = NOTHING) -> list[str]:
        """The labels, such as genres, that a user has clearly more often than the average user, strongest first.

        They sum up a whole history in a few tokens.
        """
        names, item_labels, shares = self._labels
        start, end = self.train.matrix.indptr[user : user + 2]
        items = self.train.edge_items[start:end]
        items = items[items != without]
        labels, counts = np.unique(item_labels[items].indices, return_counts=True)
        excess = counts - len(items) * shares[labels]
        strongest = np.argsort(-excess, kind="stable")[:most]
        least = excess.max(initial=0) / 5
        return [names[labels[place]] for place in strongest if excess[place] > least]

    @cached_property
    def _ages(self) -> np.ndarray:
        # Without times, any fixed order will do but that of the ids, which would favour the same few items.
        times = self.train.times
        return np.random.default_rng(0).permutation(self.train.matrix.nnz) if times is None else -times

    @cached_property
    def _newest_first(self) -> np.ndarray:
        return np.lexsort((self._ages, self.train.edge_users))

    @cached_property
    def _reviewed_edges(self) -> tuple[np.ndarray, np.ndarray]:
        reviews, items = self.train.reviews, self.train.edge_items
        edges = np.flatnonzero([] if reviews is None else pc.is_valid(reviews).to_numpy(zero_copy_only=False))
        edges = edges[np.lexsort((self._ages[edges], items[edges]))]
        return edges, np.searchsorted(items[edges], np.arange(len(self.train.items) + 1))

    @cached_property
    def _labels(self) -> tuple[list[str], csr_array, np.ndarray]:
        """Short values that several items share: their names, each item's, and the share of edges that has each."""
        holders: dict[str, set[int]] = {}
        for values in self._attributes.values():
            pieces = [(item, piece) for item, value in enumerate(values) for piece in value.split(", ") if piece]
            if sum(len(piece) for _, piece in pieces) <= _LONGEST_LABEL * len(pieces):
                for item, piece in pieces:
                    holders.setdefault(piece, set()).add(item)
        names = sorted(
            name
            for name, items in holders.items()
            if len(items) > 1 and len(name) <= _LONGEST_LABEL and any(map(str.isalpha, name))
        )
        cells = np.array([(item, label) for label, name in enumerate(names) for item in holders[name]], np.int64)
        shape = len(self.train.items), len(names)
        item_labels = csr_array((np.ones(len(cells)), tuple(cells.reshape(-1, 2).T)), shape=shape)
        return names, item_labels, self.train.item_degrees @ item_labels / self.train.matrix.nnz


def lines(values: pa.Array | None, count: int) -> list[str]:
    return [""] * count if values is None else [_line(value) for value in values.to_pylist()]


def _line(text: str | None) -> str:
    return one_line((text or "")[:_LONGEST_VALUE])


def _columns(text: NodeText) -> dict[str, list[str]]:
    return {one_line(name): lines(values, len(values)) for name, values in text.attributes.items()}


def _named(columns: dict[str, list[str]], row: int) -> str:
    return "; ".join(f"{name}: {values[row]}" for name, values in columns.items() if values[row])
