"""An approximate index, for catalogues so large that scoring every item would make requests wait."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.ops.topk import NO_ITEM, masked_top_k
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender, rows_of

FEWEST_ITEMS = 200_000
TARGET_RECALL = 0.99
_RECALL_CUTOFF = 10
_SAMPLE_USERS = 200
_TRAINING_ITEMS_PER_CELL = 50
_SPARE_CANDIDATES = 180  # beyond k and the hidden items, to make up for the codes' rounding


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedRecommender(Recommender):
    """The index proposes items and the model scores them, so an item may be missed but no score is approximate."""

    index: Any
    recall: float = 0.0  # the share of the exact top 10 that it finds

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
        """Rows that the index cannot fill, and those with an allow list or no history, are ranked exactly."""
        hidden = rows_of(self.seen, np.full(len(users), UNKNOWN)) if hidden is None else hidden
        allowed = allowed or [None] * len(users)
        audience = self.audience(users, fresh)
        searched = (np.diff(audience.histories.indptr) > 0) & [only is None for only in allowed]
        shape = len(users), min(k, len(self.items))
        items, scores = np.full(shape, NO_ITEM), np.empty(shape, np.float32)
        vectors = _only_part(self).vectors_of(audience)
        # A search costs more the deeper it goes, so one long history must not set the depth for the others.
        depths = 2 ** np.ceil(np.log2(2 * k + _SPARE_CANDIDATES + np.diff(hidden.indptr))).astype(int)
        for depth in set(depths[searched].tolist()):
            rows = np.flatnonzero(searched & (depths == depth))
            items[rows], scores[rows] = self._search(vectors[rows], rows_of(hidden, rows), depth, shape[1])
        if len(rest := np.flatnonzero(items[:, -1] == NO_ITEM)):
            items[rest], scores[rest] = super().top_k(
                users[rest],
                k,
                hidden=rows_of(hidden, rest),
                fresh=None if fresh is None else rows_of(fresh, rest),
                allowed=[allowed[row] for row in rest.tolist()],
                chunk=chunk,
            )
        return items, scores

    def _search(self, vectors: torch.Tensor, hidden: csr_array, depth: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        part = _only_part(self)
        if part.item_bias is not None:
            vectors = torch.nn.functional.pad(vectors, (0, 1), value=1)
        candidates = self.index.search(vectors.numpy(), depth)[1]
        scores = (_item_points(part, candidates) @ vectors[:, :, None]).squeeze(2) * part.weight
        offsets = np.arange(len(vectors)) * len(self.items)
        is_hidden = np.isin(candidates + offsets[:, None], hidden.indices + np.repeat(offsets, np.diff(hidden.indptr)))
        scores.numpy()[is_hidden | (candidates < 0)] = -np.inf
        places, best = masked_top_k(scores, k)
        return np.where(places == NO_ITEM, NO_ITEM, np.take_along_axis(candidates, places, 1)), best


def with_index(model: Recommender, fewest_items: int = FEWEST_ITEMS) -> Recommender:
    """The model with an index, if it needs one and the index reaches the target recall. Otherwise, the model itself."""
    part = model.parts[0]
    is_one_product = len(model.parts) == 1 and isinstance(part, VectorPart) and not part.standardise and part.weight > 0
    if len(model.items) < fewest_items or not is_one_product or not find_spec("faiss"):
        return model

    index = _build(_item_points(_only_part(model), slice(None)).numpy())
    indexed = IndexedRecommender(**{each.name: getattr(model, each.name) for each in fields(model)}, index=index)
    # One sample chooses how many cells to search, and another measures that choice.
    users = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(model.history.indptr)))[: 2 * _SAMPLE_USERS]
    tuning, checking = ((some, _top(model, some)) for some in (users[::2], users[1::2]))
    for cells in np.unique(np.geomspace(1, index.nlist, 21).round().astype(int)).tolist():
        index.nprobe = cells
        if _recall(indexed, *tuning) >= TARGET_RECALL:
            return replace(indexed, recall=_recall(indexed, *checking))
    return model


def _build(points: np.ndarray) -> Any:
    """Cells by k-means, and 4 bits a dimension, which a CPU compares 32 items at a time."""
    import faiss

    cells = int(len(points) ** 0.5)
    index: Any = faiss.index_factory(points.shape[1], f"IVF{cells},PQ{points.shape[1]}x4fs", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.train(points[np.random.default_rng(0).permutation(len(points))[: cells * _TRAINING_ITEMS_PER_CELL]])
    index.add(points)
    return index


def _item_points(part: VectorPart, items: np.ndarray | slice) -> torch.Tensor:
    """Item vectors with the scale folded in, and the bias as a last dimension."""
    points = part.item_vectors[items]
    if part.item_scale is not None:
        points = points * part.item_scale[items][..., None]
    return points if part.item_bias is None else torch.cat([points, part.item_bias[items][..., None]], dim=-1)


def _only_part(model: Recommender) -> VectorPart:
    [part] = model.parts
    assert isinstance(part, VectorPart)
    return part


def _top(model: Recommender, users: np.ndarray) -> np.ndarray:
    return model.top_k(users, _RECALL_CUTOFF, hidden=rows_of(model.seen, users))[0]


def _recall(model: Recommender, users: np.ndarray, exact: np.ndarray) -> float:
    return float((_top(model, users)[:, :, None] == exact[:, None, :]).any(1).mean())
