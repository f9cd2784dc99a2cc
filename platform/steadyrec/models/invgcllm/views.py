"""Stage 3 of InvGCLLM: the causal and spurious views, and the contrastive loss between them (Eqs. 12 to 19)."""

import math
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch import Tensor

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import Backbone, Context, ContrastSettings
from steadyrec.models.evidence import CausalEvidence, Edits
from steadyrec.models.invgcllm.candidates import candidate_edges, removable
from steadyrec.ops.contrast import mean_log_partition, row_dots
from steadyrec.ops.sampling import Batch
from steadyrec.ops.units import of_length


class ViewSettings(ContrastSettings):
    suggests = {"learning_rate": 0.002, "weight_decay": 1e-5}

    bpr_weight: PositiveFloat = Field(40.0, description="λ of Eq. 19.")
    candidates: PositiveFloat = Field(100, description="Top-K and bottom-K: a count, or a share of the edges below 1.")
    edits: Literal["llm", "score", "random", "none"] = Field("llm", description="Who picks the edges to remove.")
    additions: NonNegativeInt = Field(0, description="The most edges that the judge may add.")
    self_negative: Literal["edited", "all"] = Field(
        "edited", description="Which nodes are pushed from their spurious view."
    )
    rank_from: Literal["main", "causal"] = "main"

    def choose_edits(self, train: TrainingSet, evidence: CausalEvidence | None, seed: int) -> Edits:
        """E_remove (Eq. 12) and E_add, or a control's stand-in for them."""
        if self.edits == "none" or evidence is None:
            return Edits.of(train, np.empty(0, np.int64))
        _, bottom = candidate_edges(train, evidence.logits, self.candidates)
        if self.edits == "score":
            return Edits.of(train, bottom)
        confirmed = bottom if evidence.spurious is None else bottom[evidence.spurious[bottom]]
        if self.edits == "random":
            shuffled = np.random.default_rng(seed).permutation(train.matrix.nnz)
            return Edits.of(train, removable(train, shuffled)[: len(confirmed)])
        return Edits.of(train, confirmed, None if evidence.additions is None else evidence.additions[: self.additions])


def causal_contrast(
    main: Tensor, causal: Tensor, spurious: Tensor, repelled: Tensor, temperature: float, sizes: list[int]
) -> Tensor:
    """Eqs. 17 and 18, as a mean over the users plus one over the items. Only `repelled` nodes have a self-negative."""
    units = of_length(main)
    anchors = units / temperature
    positive = row_dots(anchors, of_length(causal))
    self_negative = row_dots(anchors, of_length(spurious)).masked_fill(~repelled, -math.inf)
    own_terms = torch.logaddexp(positive, self_negative)
    return mean_log_partition(anchors, units, own_terms, skip_own=True, less=positive, groups=sizes)


class CausalViews:
    def __init__(self, context: Context, backbone: Backbone, settings: ViewSettings) -> None:
        edits = context.inputs.edits
        assert edits is not None
        self.backbone, self.settings = backbone, settings
        self.edited = len(edits.removed) + len(edits.added) > 0
        self.causal = context.graph_of(*edits.edited_pairs(context.train).T) if self.edited else backbone.graph
        self.spurious = context.graph_of(*edits.removed.T)
        # A node without a spurious edge would only be pushed from its own id embedding.
        self.repelled = (self.spurious.degrees > 0) | (settings.self_negative == "all")
        self.any_repelled = bool(self.repelled.any())

    def loss(self, table: Tensor, vectors: Tensor, batch: Batch) -> Tensor:
        """The contrastive loss over λ. Adam ignores the scale of Eq. 19, and the other weights keep their meaning."""
        nodes, sizes = batch.distinct_nodes(self.settings.contrast_size)
        main = vectors.index_select(0, nodes)
        causal = self.backbone.encode_at(table, self.causal, nodes) if self.edited else main
        spurious = self.backbone.encode_at(table, self.spurious, nodes) if self.any_repelled else main
        repelled = self.repelled.index_select(0, nodes)
        return (
            causal_contrast(main, causal, spurious, repelled, self.settings.temperature, sizes)
            / self.settings.bpr_weight
        )
