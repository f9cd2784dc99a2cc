"""What is computed before training, from the training set alone, for the methods that need it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from steadyrec.data.dataset import TrainingSet
from steadyrec.data.vocabulary import UNKNOWN

TextSource = Literal["profiles", "raw"]


@dataclass(frozen=True, eq=False)
class TextVectors:
    users: np.ndarray
    items: np.ndarray

    def shuffled(self, seed: int) -> "TextVectors":
        """The control: the same vectors, dealt to the wrong users and items."""
        generator = np.random.default_rng(seed)
        return TextVectors(generator.permutation(self.users), generator.permutation(self.items))

    def carried(self, old: TrainingSet, new: TrainingSet) -> "TextVectors":
        """The vectors by id. A new user or item gets the mean of its known neighbours', or else of its own side."""
        user_rows, item_rows = new.users.numbers_in(old.users), new.items.numbers_in(old.items)
        users, items = _rows_or_mean(self.users, user_rows), _rows_or_mean(self.items, item_rows)
        new_users, new_items = np.flatnonzero(user_rows == UNKNOWN), np.flatnonzero(item_rows == UNKNOWN)
        for_users = new.matrix[new_users] @ items / new.user_degrees[new_users, None]
        items[new_items] = new.matrix[:, new_items].T @ users / new.item_degrees[new_items, None]
        users[new_users] = for_users
        return TextVectors(users, items)


@dataclass(frozen=True, eq=False)
class CausalEvidence:
    logits: np.ndarray  # for each training edge: its causal score before the sigmoid
    spurious: np.ndarray | None = None  # for each training edge: whether the judge would remove it; None if not asked
    additions: np.ndarray | None = None  # n x 2: users and items that the judge would link, best first


@dataclass(frozen=True, eq=False)
class Evidence:
    text: dict[TextSource, TextVectors] = field(default_factory=dict)
    causal: dict[str, CausalEvidence] = field(default_factory=dict)  # by CausalScoreSettings.key


@dataclass(frozen=True, eq=False)
class Edits:
    """Changes to the training graph, as n x 2 arrays of users and items."""

    removed: np.ndarray
    added: np.ndarray

    @classmethod
    def of(cls, train: TrainingSet, removed_edges: np.ndarray, added: np.ndarray | None = None) -> "Edits":
        removed = np.column_stack([train.edge_users[removed_edges], train.edge_items[removed_edges]])
        return cls(removed, removed[:0] if added is None else added.reshape(-1, 2))

    def carried(self, old: TrainingSet, new: TrainingSet) -> "Edits":
        """The same edits by id. The new edges were never judged, and stay."""
        users, items = old.users.numbers_in(new.users), old.items.numbers_in(new.items)
        removed, added = (
            np.column_stack([users[pairs[:, 0]], items[pairs[:, 1]]]) for pairs in (self.removed, self.added)
        )
        return Edits(removed, added)

    def edited_pairs(self, train: TrainingSet) -> np.ndarray:
        """(E without the removed edges) and the added ones, each pair once."""
        shape = train.matrix.shape
        keys = np.ravel_multi_index((train.edge_users, train.edge_items), shape)
        removed, added = (np.ravel_multi_index(tuple(pairs.T), shape) for pairs in (self.removed, self.added))
        edited = np.concatenate([keys[~np.isin(keys, removed)], added[~np.isin(added, keys)]])
        return np.column_stack(np.unravel_index(edited, shape))


@dataclass(frozen=True, eq=False)
class Inputs:
    """One recipe's share of the evidence."""

    text: TextVectors | None = None
    edits: Edits | None = None  # make the causal and spurious views
    pruning: Edits | None = None  # makes the graph that the backbone runs on

    def carried(self, old: TrainingSet, new: TrainingSet) -> "Inputs":
        return Inputs(
            self.text and self.text.carried(old, new),
            self.edits and self.edits.carried(old, new),
            self.pruning and self.pruning.carried(old, new),
        )


def _rows_or_mean(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.where((rows == UNKNOWN)[:, None], vectors.mean(0), vectors[rows])
