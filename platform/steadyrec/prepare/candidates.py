"""The pairs that go before the judge: the union, over the stage-1 settings, of their candidates at the largest K."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.evidence import CausalEvidence
from steadyrec.models.invgcllm.candidates import candidate_edges
from steadyrec.models.invgcllm.scores import CausalScores
from steadyrec.models.invgcllm.views import ViewSettings
from steadyrec.ops.topk import masked_top_k

BOTTOM, TOP, PROPOSED = "bottom", "top", "proposed"

_PROPOSALS_PER_ADDITION = 2
_USERS_PER_PRODUCT = 256
# When not all can be judged, the kinds advance at these relative speeds: only bottom edges can be removed.
_SHARES = {BOTTOM: 4, TOP: 1, PROPOSED: 2}


class Candidate(NamedTuple):
    user: int
    item: int
    kind: str


@dataclass(frozen=True, eq=False)
class Shortlist:
    """One stage-1 setting's candidates, most extreme first, each with its edge or the edge that seeded it."""

    logits: np.ndarray
    edges: dict[str, dict[Candidate, int]]  # by kind

    @classmethod
    def of(cls, train: TrainingSet, scores: CausalScores, views: Collection[ViewSettings]) -> Self:
        ends = (candidate_edges(train, scores.logits, size) for size in {each.candidates for each in views})
        top, bottom = max(ends, key=lambda both: len(both[0]))
        users, items = train.edge_users, train.edge_items
        edges = {
            kind: {Candidate(int(users[edge]), int(items[edge]), kind): edge for edge in chosen.tolist()}
            for kind, chosen in ((BOTTOM, bottom), (TOP, top))
        }
        wanted = _PROPOSALS_PER_ADDITION * max(each.additions for each in views)
        return cls(scores.logits, edges | {PROPOSED: _proposals(train, scores, top, wanted)})

    def evidence(self, suits: Mapping[Candidate, bool]) -> CausalEvidence:
        """The edits that the verdicts make. A candidate without a verdict makes none."""
        spurious = np.zeros(len(self.logits), bool)
        for kind in (BOTTOM, TOP):
            spurious[[edge for each, edge in self.edges[kind].items() if not suits.get(each, True)]] = True
        additions = [each[:2] for each, seed in self.edges[PROPOSED].items() if suits.get(each) and not spurious[seed]]
        return CausalEvidence(self.logits, spurious, np.array(additions, np.int64).reshape(-1, 2))


def union(shortlists: Iterable[Shortlist]) -> list[Candidate]:
    """Every candidate once, the most extreme of each setting first."""
    ranked = sorted(
        (rank / _SHARES[kind], candidate)
        for shortlist in shortlists
        for kind, candidates in shortlist.edges.items()
        for rank, candidate in enumerate(candidates)
    )
    return list(dict.fromkeys(candidate for _, candidate in ranked))


def _proposals(train: TrainingSet, scores: CausalScores, top: np.ndarray, count: int) -> dict[Candidate, int]:
    """Stage 1's best unseen item for each user on a top edge, then its second best, and so on."""
    seeds = top[np.sort(np.unique(train.edge_users[top], return_index=True)[1])][:count]
    if not len(seeds):
        return {}
    users, depth = train.edge_users[seeds], min(math.ceil(count / len(seeds)), len(train.items))
    best = np.concatenate(
        [
            masked_top_k(torch.tensor(scores.user_vectors[some] @ scores.item_vectors.T), depth, train.matrix[some])[0]
            for some in np.array_split(users, math.ceil(len(users) / _USERS_PER_PRODUCT))
        ]
    )
    rounds, rows = (each[:count] for each in np.nonzero(best.T >= 0))
    proposed = zip(users[rows].tolist(), best[rows, rounds].tolist(), seeds[rows].tolist(), strict=True)
    return {Candidate(user, item, PROPOSED): seed for user, item, seed in proposed}
