"""What the rest of the product gets from the data: a training set, held-out rows and the whole log."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from steadyrec.data.rows import Rows
from steadyrec.data.vocabulary import UNKNOWN, Vocabulary
from steadyrec.workspace import content_hash


@dataclass(frozen=True, eq=False)
class NodeText:
    """What is known about each user, or each item, in the order of its vocabulary. A gap is a null."""

    attributes: dict[str, pa.Array] = field(default_factory=dict)  # strings; "title" comes first when there is one
    profiles: pa.Array | None = None  # supplied by the user, in place of the LLM's
    vectors: np.ndarray | None = None  # supplied by the user; a gap is a row of NaN

    def take(self, numbers: np.ndarray) -> "NodeText":
        """The text at these positions, with a gap for UNKNOWN."""
        gaps = numbers == UNKNOWN
        positions = pa.array(numbers, mask=gaps)
        return NodeText(
            {name: column.take(positions) for name, column in self.attributes.items()},
            None if self.profiles is None else self.profiles.take(positions),
            None if self.vectors is None else np.where(gaps[:, None], np.float32("nan"), self.vectors[numbers]),
        )


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A table of users or of items. It is joined to interactions by id, never by position."""

    vocabulary: Vocabulary
    text: NodeText

    def text_of(self, wanted: Vocabulary) -> NodeText:
        return self.text.take(wanted.numbers_in(self.vocabulary))


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a method may see. Every user and item in it has an interaction.

    An edge's number is its position in `matrix.indices`.
    """

    users: Vocabulary
    items: Vocabulary
    matrix: csr_array  # users x items, float32 ones, indices sorted
    times: np.ndarray | None = None  # for each edge, int64 microseconds
    reviews: pa.Array | None = None  # for each edge: review text or tags, or null
    user_text: NodeText = field(default_factory=NodeText)
    item_text: NodeText = field(default_factory=NodeText)
    noun: str = "item"  # what the prompts call an item

    @cached_property
    def edge_users(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.user_degrees)

    @property
    def edge_items(self) -> np.ndarray:
        return self.matrix.indices

    @cached_property
    def user_degrees(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    @cached_property
    def item_degrees(self) -> np.ndarray:
        return np.bincount(self.edge_items, minlength=len(self.items))

    @cached_property
    def graph_hash(self) -> str:
        """Names anything that is computed from the edges alone."""
        return content_hash(self.matrix.shape, self.edge_users, self.edge_items.astype(np.int32))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows to rank, in the numbers of the training set that they go with."""

    relevant: csr_array  # users x items
    counts: np.ndarray  # each user's held-out rows; those on items that training never saw count too, as misses
    hidden: csr_array  # users x items, left out of the ranking


@dataclass(frozen=True, eq=False)
class Log:
    """Every user in the input, filtered out or not, with their rows on the items of one training set."""

    users: Vocabulary
    seen: csr_array  # any row: held-out and low-rated ones too
    liked: csr_array  # the positives among them


@dataclass(frozen=True, eq=False)
class Dataset:
    """The whole input, merged and filtered but not yet cut."""

    users: Vocabulary  # sorted, as every vocabulary taken from it then is
    items: Vocabulary
    rows: Rows  # one for each pair and given part
    liked: np.ndarray  # for each row: is it a positive?
    kept: np.ndarray  # for each row: is it a positive that passed the filters?
    user_catalogue: Catalogue | None
    item_catalogue: Catalogue | None
    noun: str

    def training_set(self, rows: Rows) -> TrainingSet:
        """These rows, in vocabularies of their own. They must be distinct pairs, in order of user and item."""
        users, items = self.users.subset(rows.users), self.items.subset(rows.items)
        return TrainingSet(
            users,
            items,
            self.matrix(rows, users, items),
            rows.times if rows.dated.all() else None,
            rows.reviews,
            self.user_catalogue.text_of(users) if self.user_catalogue else NodeText(),
            self.item_catalogue.text_of(items) if self.item_catalogue else NodeText(),
            self.noun,
        )

    def matrix(self, rows: Rows, users: Vocabulary, items: Vocabulary) -> csr_array:
        """Ones for those of the rows whose user and item are in these vocabularies."""
        row_users = self.users.numbers_in(users).astype(np.int32)[rows.users]
        row_items = self.items.numbers_in(items).astype(np.int32)[rows.items]
        known = (row_users != UNKNOWN) & (row_items != UNKNOWN)
        ones = np.ones(np.count_nonzero(known), dtype=np.float32)
        matrix = csr_array((ones, (row_users[known], row_items[known])), shape=(len(users), len(items)))
        matrix.data[:] = 1  # given parts can share a pair
        return matrix


@dataclass(frozen=True, eq=False)
class Split:
    """One dataset, cut by one protocol."""

    name: str  # also the default name of the registered model
    synthetic: bool
    kind: str  # random, temporal, timeline, popularity, exposure or given
    protocol: str  # one sentence, which goes with every result
    fingerprint: str  # of the content, not its spelling, and not of the cut
    train: TrainingSet
    validation: HeldOut  # goes with `train`
    validation_supplied: bool
    final_train: TrainingSet  # `train` itself, unless validation was carved from a given train: then all of that
    test: HeldOut  # goes with `final_train`
    dataset: Dataset  # holds the test rows: hand methods `train`, never the Split
    parts: np.ndarray  # for each kept row of the dataset: TRAIN, VALIDATION or TEST

    @property
    def cut_hash(self) -> str:
        """Names the content together with its cut."""
        return content_hash(self.fingerprint, self.parts)

    @property
    def validation_hash(self) -> str:
        """Two validation scores can be compared only if this is the same."""
        relevant = self.validation.relevant
        return content_hash(self.train.graph_hash, self.validation.counts, relevant.indptr, relevant.indices)

    def everything(self) -> TrainingSet:
        """All three parts as one training set, for the champion's refit."""
        rows = self.dataset.rows.take(self.dataset.kept)
        return self.dataset.training_set(rows.take(np.unique(rows.pairs, return_index=True)[1]))

    def log(self, items: Vocabulary) -> Log:
        """The whole input, on the items that a model knows."""
        dataset = self.dataset
        seen = dataset.matrix(dataset.rows, dataset.users, items)
        return Log(dataset.users, seen, dataset.matrix(dataset.rows.take(dataset.liked), dataset.users, items))
