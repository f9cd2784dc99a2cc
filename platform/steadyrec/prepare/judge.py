"""InvGCLLM's stage 2: tune the judge, measure it and, if it beats chance, let it decide on the candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from steadyrec.cluster.asking import Asker
from steadyrec.console import say
from steadyrec.llm.chat import Conversation
from steadyrec.models.evidence import CausalEvidence
from steadyrec.prepare.adapter import Tuning
from steadyrec.prepare.audit import VerdictRow
from steadyrec.prepare.calibration import calibrate
from steadyrec.prepare.candidates import BOTTOM, PROPOSED, TOP, Candidate, Shortlist, union
from steadyrec.prepare.conversations import Conversations
from steadyrec.prepare.examples import Examples, draw_swaps

# A coarse band in place of the score itself lets every stage-1 setting share the answers.
_BANDS = {BOTTOM: "low", TOP: "high", PROPOSED: "high"}
_HIDDEN = "unknown"
# Calibration and tuning each take at most this share of the edges, which can then be no candidates.
_LARGEST_SHARE = 0.1
# What a Yes and a No mean. A top edge that is doubted stays, but seeds no addition.
_DECISIONS = {BOTTOM: ("keep", "remove"), TOP: ("keep", "doubt"), PROPOSED: ("add", "reject")}


@dataclass(frozen=True, eq=False)
class Judgement:
    evidence: dict[str, CausalEvidence]  # by stage-1 setting
    summary: dict[str, Any]
    rows: list[VerdictRow]


class Judge:
    """The edges that tune it, those that measure it and those that it judges are disjoint."""

    def __init__(
        self, asker: Asker, conversations: Conversations, shortlists: Mapping[str, Shortlist], lora: str, seed: int
    ) -> None:
        self._asker, self._conversations, self._shortlists = asker, conversations, shortlists
        self._train = train = conversations.facts.train
        if lora != "none" and asker.engine.checkpoint is None:
            say(f"The {asker.engine.kind} engine has no weights to fine-tune, so the judge is used as it is.")
            lora = "none"
        self._lora, sizes, described = lora, conversations.sizes, conversations.facts.described

        # Drawn before the candidates are known, so that every sweep of this data shares one adapter and its answers.
        usable = described[train.edge_items] & (train.user_degrees[train.edge_users] > 1)
        most = int(_LARGEST_SHARE * train.matrix.nnz) // 2
        counts = min(sizes.calibration_edges // 2, most), min(sizes.lora_examples // 4, most) * (lora == "interactions")
        self.checks, self.lessons = (
            Examples.from_swaps(train, each) for each in draw_swaps(train, usable, seed, *counts)
        )

        reserved = {*self._pairs(self.checks), *self._pairs(self.lessons)}
        free = [
            each
            for each in union(shortlists.values())
            if described[each.item] and train.user_degrees[each.user] > 1 and each[:2] not in reserved
        ]
        self.candidates, self._left_over = free[: sizes.max_verdicts], max(0, len(free) - sizes.max_verdicts)
        if lora == "scores":
            self.lessons = self._score_lessons(usable)

        # The checks show the band under which the threshold will remove edges. The lessons show none to learn from.
        self._check_prompts = self._example_prompts(self.checks, _BANDS[BOTTOM])
        self._prompts = [conversations.for_verdict(*each[:2], _BANDS[each.kind], each.item) for each in self.candidates]
        self._tuning = None
        if len(self.lessons) and len(self.checks):
            prompts = self._example_prompts(self.lessons, _HIDDEN)
            self._tuning = Tuning(asker, prompts, self.lessons.labels.tolist(), seed)
        self._adapter = self._tuning.name if self._tuning else None

    def plan(self) -> None:
        if self._tuning:
            self._tuning.plan()
        stored = self._asker.plan_judge("calibration", self._check_prompts, self._adapter)
        if np.isnan(stored).any() or calibrate(stored).trusted:
            self._asker.plan_judge("verdicts", self._prompts, self._adapter)

    def run(self) -> Judgement:
        lora = self._tuning and {"labels": self._lora} | self._tuning.run()
        checked = self._asker.judge("calibration", self._check_prompts, self._adapter)
        calibration = calibrate(checked)
        say(str(calibration))
        kinds = np.where(self.checks.labels, "calibration edge", "calibration non-edge").tolist()
        checks = zip(self._pairs(self.checks), kinds, checked.tolist(), self._check_prompts, strict=True)
        rows = [VerdictRow(*pair, kind, probability, None, prompt) for pair, kind, probability, prompt in checks]

        suits: dict[Candidate, bool] = {}
        if calibration.trusted:
            probabilities = self._asker.judge("verdicts", self._prompts, self._adapter)
            for candidate, probability, prompt in zip(self.candidates, probabilities, self._prompts, strict=True):
                decision = "failed"
                if not np.isnan(probability):
                    suits[candidate] = bool(probability >= calibration.threshold)
                    decision = _DECISIONS[candidate.kind][not suits[candidate]]
                rows.append(VerdictRow(*candidate, probability, decision, prompt))

        counts = self._counts(rows[len(self.checks) :])
        summary = asdict(calibration) | {"trusted": calibration.trusted, "sentence": str(calibration), "lora": lora}
        evidence = {key: shortlist.evidence(suits) for key, shortlist in self._shortlists.items()}
        return Judgement(evidence, summary | counts, rows)

    def _counts(self, verdicts: Sequence[VerdictRow]) -> dict[str, int]:
        kinds, decisions = [row.candidate for row in verdicts], [row.decision for row in verdicts]
        counts = {f"{kind}_judged": kinds.count(kind) for kind in _DECISIONS}
        counts |= {"removed": decisions.count("remove"), "doubted": decisions.count("doubt")}
        counts |= {"added": decisions.count("add"), "failed": decisions.count("failed"), "over_limit": self._left_over}
        if verdicts:
            added = f", and add {counts['added']:,} of {kinds.count(PROPOSED):,}" if PROPOSED in kinds else ""
            over = f" {self._left_over:,} candidates past --max-verdicts stay unjudged." if self._left_over else ""
            say(f"It would remove {counts['removed']:,} of {kinds.count(BOTTOM):,} low-scoring edges{added}.{over}")
        return counts

    def _score_lessons(self, usable: np.ndarray) -> Examples:
        """The paper's pseudo-labels, from the most extreme edges that are not judged, by their mean rank."""
        allowed = usable.copy()
        allowed[self.checks.edges] = False
        for shortlist in self._shortlists.values():
            edges = shortlist.edges[BOTTOM] | shortlist.edges[TOP]
            allowed[[edges[each] for each in self.candidates if each in edges]] = False
        ranks = sum(each.logits.argsort(kind="stable").argsort() for each in self._shortlists.values())
        count = min(self._conversations.sizes.lora_examples, int(allowed.sum()) // 2)
        return Examples.from_scores(self._train, np.asarray(ranks), allowed, count)

    def _pairs(self, examples: Examples) -> list[tuple[int, int]]:
        return list(zip(self._train.edge_users[examples.edges].tolist(), examples.items.tolist(), strict=True))

    def _example_prompts(self, examples: Examples, band: str) -> list[Conversation]:
        shown = zip(self._pairs(examples), self._train.edge_items[examples.edges], strict=True)
        return [self._conversations.for_verdict(*pair, band, without) for pair, without in shown]
