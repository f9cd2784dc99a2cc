"""A method with all of its settings."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from steadyrec.data.dataset import TrainingSet
from steadyrec.models.components import (
    AlignmentSettings,
    BackboneSettings,
    Component,
    LinearSettings,
    LossSettings,
    TextSettings,
)
from steadyrec.models.evidence import Edits, Evidence, Inputs, TextSource
from steadyrec.models.invgcllm.scores import CausalScoreSettings, top_ratio
from steadyrec.models.invgcllm.views import ViewSettings


class Composition(Component):
    """Which component fills each slot."""

    backbone: str = "lightgcn"
    loss: str = "bpr"
    alignment: str = "none"
    views: Literal["none", "invgcllm"] = "none"
    graph: Literal["full", "invariant"] = Field("full", description="Propagate over every edge, or over Top-τ alone.")


class TrainingSettings(Component):
    dimensions: int = Field(32, ge=1, le=4096)
    batch_size: NonNegativeInt = Field(0, description="0 makes an epoch 30 steps, of at least 256 triples.")
    learning_rate: PositiveFloat = 0.004
    weight_decay: NonNegativeFloat = Field(2e-6, description="Adam's, on every parameter.")
    epochs: PositiveInt = Field(300, description="The most epochs.")
    check_every: PositiveInt = Field(4, description="Epochs between checks on validation.")
    patience: PositiveInt = Field(4, description="Checks without a better score before training stops.")


class CorrectionSettings(Component):
    correct_popularity: bool = Field(False, description="Choose a popularity correction on validation.")


@dataclass(frozen=True)
class Trained:
    """The settings of a method that is trained by gradient steps."""

    composition: Composition
    training: TrainingSettings
    backbone: BackboneSettings
    loss: LossSettings
    alignment: AlignmentSettings | None = None
    views: ViewSettings | None = None
    causal: CausalScoreSettings | None = None


@dataclass(frozen=True)
class Recipe:
    method: str
    model: Trained | LinearSettings
    correction: CorrectionSettings

    @property
    def trained(self) -> bool:
        return isinstance(self.model, Trained)

    @property
    def views(self) -> ViewSettings | None:
        return self.model.views if isinstance(self.model, Trained) else None

    @property
    def causal(self) -> CausalScoreSettings | None:
        """The settings of stage 1, if this recipe reads its scores."""
        if not isinstance(self.model, Trained):
            return None
        edits = self.views is not None and self.views.edits != "none"
        return self.model.causal if edits or self.model.composition.graph == "invariant" else None

    @property
    def text_source(self) -> TextSource | None:
        return self._text.text if self._text else None

    @property
    def uses_llm(self) -> bool:
        return self.text_source == "profiles" or (self.views is not None and self.views.edits == "llm")

    def values(self) -> dict[str, Any]:
        """Every setting, by the name that `--set` and the search spaces use."""
        return {name: value for each in self._components for name, value in each.model_dump().items()}

    def obstacle(self, train: TrainingSet) -> str | None:
        """Why it cannot run on this data, if it cannot."""
        return self.model.obstacle(train) if isinstance(self.model, LinearSettings) else None

    def controls(self, raw_text: bool = True) -> dict[str, Self]:
        """The same recipe with what the text or the LLM contributes taken out, in each way that applies.

        `raw_text` says that the items have text besides their profiles, which might have done as well alone.
        """
        controls = {}
        if self.views and self.views.edits == "llm":
            controls["no edits"] = self.changed(edits="none")
            controls["random edits"] = self.changed(edits="random")
            controls["score edits"] = self.changed(edits="score")
        if self._text and not self._text.shuffle_text:
            controls["shuffled text"] = self.changed(shuffle_text=True)
            if raw_text and self.text_source == "profiles":
                controls["raw text"] = self.changed(text="raw")
            if isinstance(self.model, Trained):
                composition = self.model.composition.model_copy(update={"alignment": "none"})
                controls["no text"] = replace(self, model=replace(self.model, composition=composition, alignment=None))
        return controls

    def inputs(self, train: TrainingSet, evidence: Evidence, seed: int) -> Inputs:
        text = evidence.text[self._text.text] if self._text else None
        if text and self._text and self._text.shuffle_text:
            text = text.shuffled(seed)
        causal = evidence.causal[self.causal.key] if self.causal else None
        pruning = None
        if causal and self.causal and self.values()["graph"] == "invariant":
            invariant = top_ratio(torch.tensor(causal.logits), self.causal.invariant_ratio).numpy()
            pruning = Edits.of(train, np.flatnonzero(~invariant))
        return Inputs(text, self.views.choose_edits(train, causal, seed) if self.views else None, pruning)

    @property
    def _components(self) -> list[Component]:
        model = self.model
        slots = [getattr(model, slot.name) for slot in fields(model)] if isinstance(model, Trained) else [model]
        return [*filter(None, slots), self.correction]

    @property
    def _text(self) -> TextSettings | None:
        return next((each for each in self._components if isinstance(each, TextSettings)), None)

    def changed(self, **changes: Any) -> Self:
        def change(component: Any) -> Any:
            return component and component.pick(component.model_dump() | changes)

        if isinstance(self.model, Trained):
            slots = {slot.name: change(getattr(self.model, slot.name)) for slot in fields(self.model)}
            return replace(self, model=Trained(**slots))
        return replace(self, model=change(self.model))
