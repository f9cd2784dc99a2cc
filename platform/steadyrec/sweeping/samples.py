"""What the report shows of the data and the models, besides their scores."""

from collections.abc import Sequence

import numpy as np

from steadyrec.data.dataset import Split, TrainingSet
from steadyrec.ops.topk import NO_ITEM
from steadyrec.ranking.parts import VectorPart
from steadyrec.ranking.recommender import Recommender
from steadyrec.reporting.results import DataSummary, ItemMap, SampleRecommendation
from steadyrec.sweeping.contenders import Single
from steadyrec.sweeping.state import SweepState

_MAPPED_ITEMS = 300
_SAMPLE_USERS = 4
_SAMPLE_ITEMS = 5


def summarise(split: Split) -> DataSummary:
    return DataSummary(
        name=split.name,
        synthetic=split.synthetic,
        split=split.kind,
        protocol=split.protocol,
        fingerprint=split.fingerprint,
        users=len(split.train.users),
        items=len(split.train.items),
        train=split.train.matrix.nnz,
        validation=int(split.validation.counts.sum()),
        test=int(split.test.counts.sum()),
        test_users=int(np.count_nonzero(split.test.counts)),
    )


def item_maps(singles: Sequence[Single], state: SweepState, train: TrainingSet) -> list[ItemMap]:
    """The same items in the best trained model without InvGCLLM's views, and in the best with them."""
    if train.times is None:
        return []
    first_seen = np.full(len(train.items), np.iinfo(np.int64).max)
    np.minimum.at(first_seen, train.edge_items, train.times)
    items = np.random.default_rng(0).permutation(len(train.items))[:_MAPPED_ITEMS]
    recent = (first_seen[items] > np.median(first_seen)).tolist()
    best = {bool(each.recipe.views): each for each in reversed(singles) if each.recipe.trained}
    parts = {best[views].name: state.model(best[views].key).parts[0] for views in sorted(best)}
    return [
        ItemMap(name=name, vectors=part.item_vectors[items].double().round(decimals=4).tolist(), recent=recent)
        for name, part in parts.items()
        if isinstance(part, VectorPart)
    ]


def recommendations(model: Recommender) -> list[SampleRecommendation]:
    known = np.flatnonzero(np.diff(model.history.indptr))
    users = np.random.default_rng(0).permutation(known)[:_SAMPLE_USERS]
    top_items, _ = model.top_k(users, _SAMPLE_ITEMS, hidden=model.seen[users])

    def titles(items: np.ndarray) -> list[str]:
        shown = model.items.ids if model.titles is None else model.titles
        return [shown[item].as_py() or model.items.ids[item].as_py() for item in items[items != NO_ITEM].tolist()]

    return [
        SampleRecommendation(
            user=model.users.ids[user].as_py(),
            history=titles(model.history[[user]].indices[:_SAMPLE_ITEMS]),
            recommended=titles(items),
        )
        for user, items in zip(users.tolist(), top_items, strict=True)
    ]
