"""The one kind of model that every method ends as."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from steadyrec.data.dataset import Log, TrainingSet
from steadyrec.data.vocabulary import UNKNOWN, Vocabulary
from steadyrec.ops.topk import masked_top_k
from steadyrec.ranking.parts import Audience, Part, VectorPart

if TYPE_CHECKING:
    from steadyrec.ranking.queries import Answer

_SCORES_PER_CHUNK = 1 << 21  # stays in a CPU's last cache
_CHUNK_ROWS = 32, 256


@dataclass(frozen=True, eq=False)
class Recommender:
    """A weighted sum of parts, with the ids and histories that they are scored from."""

    users: Vocabulary
    items: Vocabulary
    history: csr_array  # users x items: the positives that the parts score from
    seen: csr_array  # users x items: hidden from that user's recommendations by default
    parts: tuple[Part, ...]
    titles: pa.Array | None = None
    metadata: dict[str, Any] = field(default_factory=dict)  # JSON

    @classmethod
    def of(cls, train: TrainingSet, parts: Iterable[Part]) -> "Recommender":
        titles = train.item_text.attributes.get("title")
        return cls(train.users, train.items, train.matrix, train.matrix, tuple(parts), titles)

    def with_log(self, log: Log) -> "Recommender":
        """The model to hand out: it hides all that each user has in the log, and folds in the users that it lacks."""
        newcomers = np.flatnonzero(log.users.numbers_in(self.users) == UNKNOWN)
        users = Vocabulary(pa.concat_arrays([self.users.ids, log.users.ids.take(newcomers).cast(self.users.ids.type)]))
        liked = csr_array(log.liked[newcomers], dtype=np.float32)
        parts = tuple(
            replace(part, user_vectors=torch.cat([part.user_vectors, part.fold_in(liked)]))
            if isinstance(part, VectorPart)
            else part
            for part in self.parts
        )
        seen = rows_of(log.seen, users.numbers_in(log.users))
        return replace(self, users=users, history=vstack([self.history, liked], format="csr"), seen=seen, parts=parts)

    @cached_property
    def popularity(self) -> Tensor:
        """The share of users who have each item."""
        counts = np.bincount(self.history.indices, minlength=len(self.items))
        return torch.from_numpy((counts / len(self.users)).astype(np.float32))

    def audience(self, users: np.ndarray, fresh: csr_array | None = None) -> Audience:
        return Audience(users, rows_of(self.history, users), fresh if fresh is not None and fresh.nnz else None)

    def scores(self, audience: Audience) -> Tensor:
        """Audience x items. Someone with no history gets the items' popularity."""
        strangers = np.flatnonzero(np.diff(audience.histories.indptr) == 0)
        if len(strangers) == len(audience.users):
            return self.popularity.repeat(len(strangers), 1)
        scores = self.parts[0].score(audience)
        for part in self.parts[1:]:
            scores += part.score(audience)
        if len(strangers):
            scores[strangers] = self.popularity.to(scores.device)
        return scores

    def top_k(
        self,
        users: np.ndarray,
        k: int,
        *,
        hidden: csr_array | None = None,
        fresh: csr_array | None = None,
        allowed: Sequence[np.ndarray | None] | None = None,
        chunk: int | None = None,
        bulk: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each user's best items and their scores, padded with NO_ITEM. Memory follows the chunk.

        The other arguments have a row for each of `users`: the items to leave out, the items that they have had
        since training (all of an UNKNOWN user's history), and the only items that they may get.
        `bulk` is faster for many users, after a pause to load a kernel that no request should wait for.
        """
        chunk = chunk or int(np.clip(_SCORES_PER_CHUNK // len(self.items), *_CHUNK_ROWS))
        shape = len(users), min(k, len(self.items))
        items, best = np.empty(shape, np.int64), np.empty(shape, np.float32)
        for start in range(0, len(users), chunk):
            rows = slice(start, start + chunk)
            scores = self.scores(self.audience(users[rows], _sliced(fresh, rows)))
            for row, only in enumerate(() if allowed is None else allowed[rows]):
                if only is not None:
                    kept = scores[row, only]
                    scores[row].fill_(-torch.inf)[only] = kept
            items[rows], best[rows] = masked_top_k(scores, k, _sliced(hidden, rows), bulk)
        return items, best

    def recommend(self, user: str | int | None = None, **request: Any) -> "Answer":
        """Answer one request, with the fields and the reply of `POST /recommend`."""
        from steadyrec.ranking.answers import answer
        from steadyrec.ranking.queries import Query

        return answer(self, [Query.parse({"user": user, **request})])[0]

    def save(self, folder: str | os.PathLike[str]) -> None:
        from steadyrec.ranking.storage import save

        save(self, folder)

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Recommender":
        from steadyrec.ranking.storage import load

        return load(folder)


def rows_of(matrix: csr_array, rows: np.ndarray) -> csr_array:
    """Those rows of a matrix of ones; an UNKNOWN row is empty."""
    starts = matrix.indptr[rows]
    lengths = np.where(rows == UNKNOWN, 0, matrix.indptr[rows + 1] - starts)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    columns = matrix.indices[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
    return csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=(len(rows), matrix.shape[1]))


def _sliced(matrix: csr_array | None, rows: slice) -> csr_array | None:
    return matrix if matrix is None or rows.stop - rows.start >= matrix.shape[0] else matrix[rows]
