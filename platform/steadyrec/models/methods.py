"""The method table: every name that `--method` and the search spaces know."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from steadyrec.errors import InputError, unknown_name
from steadyrec.models.backbones import LightGCNSettings, LRGCCFSettings
from steadyrec.models.cllmr.alignment import CLLMRSettings
from steadyrec.models.components import AlignmentSettings, BackboneSettings, Component, LinearSettings, LossSettings
from steadyrec.models.contrastive import LightGCLSettings, SGLSettings, SimGCLSettings, XSimGCLSettings
from steadyrec.models.invgcllm.scores import CausalScoreSettings
from steadyrec.models.invgcllm.views import ViewSettings
from steadyrec.models.linear.table import LINEAR_MODELS
from steadyrec.models.losses import BPRSettings, DirectAUSettings, SoftmaxSettings
from steadyrec.models.recipe import Composition, CorrectionSettings, Recipe, Trained, TrainingSettings
from steadyrec.models.rlmrec import ContrastiveAlignmentSettings, GenerativeAlignmentSettings
from steadyrec.models.robust.table import ROBUST_BACKBONES, ROBUST_LOSSES, ROBUST_METHODS
from steadyrec.settings import check_names

BACKBONES: dict[str, type[BackboneSettings]] = {
    "lightgcn": LightGCNSettings,
    "lrgccf": LRGCCFSettings,
    "sgl": SGLSettings,
    "simgcl": SimGCLSettings,
    "xsimgcl": XSimGCLSettings,
    "lightgcl": LightGCLSettings,
    **ROBUST_BACKBONES,
}
LOSSES: dict[str, type[LossSettings]] = {
    "bpr": BPRSettings,
    "softmax": SoftmaxSettings,
    "directau": DirectAUSettings,
    **ROBUST_LOSSES,
}
ALIGNMENTS: dict[str, type[AlignmentSettings] | None] = {
    "none": None,
    "rlmrec-con": ContrastiveAlignmentSettings,
    "rlmrec-gen": GenerativeAlignmentSettings,
    "cllmr": CLLMRSettings,
}

_INVGCLLM, _CLLMR = {"views": "invgcllm"}, {"alignment": "cllmr"}

# A method is a linear model, or the settings that compose a trained one.
METHODS: dict[str, type[LinearSettings] | Mapping[str, Any]] = {
    **LINEAR_MODELS,
    "mf": {"layers": 0},
    **{name: {"backbone": name} for name in ("lightgcn", "lrgccf", "sgl", "simgcl", "xsimgcl", "lightgcl")},
    "directau": {"loss": "directau"},
    "rlmrec-con": {"alignment": "rlmrec-con"},
    "rlmrec-gen": {"alignment": "rlmrec-gen"},
    **ROBUST_METHODS,
    "invgcllm": _INVGCLLM,
    "cllmr": _CLLMR,
    "invgcllm-cllmr": _INVGCLLM | _CLLMR,
    # The papers' literal settings
    "invgcllm-paper": _INVGCLLM
    | {
        "bpr_weight": 0.05,
        "layers": 3,
        "batch_size": 256,
        "learning_rate": 1e-4,
        "epochs": 100,
        "self_negative": "all",
        "score_label": "score",
    },
    "cllmr-paper": _CLLMR
    | {"batch_size": 4096, "learning_rate": 1e-3, "epochs": 3000, "check_every": 3, "patience": 5}
    | {"alignment_temperature": 1.0, "alignment_size": 4096, "text_dimensions": 0, "unit_noise": False},
    # The papers' ablations
    "invgcn": {"graph": "invariant"},
    "invgcl": {"graph": "invariant", "backbone": "sgl"},
    "gcllm": _INVGCLLM | {"scorer": "random"},
    "cllmr-no-counterfactual": _CLLMR | {"counterfactual": False},
    "cllmr-no-gate": _CLLMR | {"gate": "none"},
    "cllmr-no-encoder": _CLLMR | {"encoder": "plain"},
    "cllmr-no-sign": _CLLMR | {"signed_noise": False},
    "cllmr-no-noise": _CLLMR | {"spectrum_noise": 0.0},
}

Entry = TypeVar("Entry")


def recipe_for(method: str, settings: Mapping[str, Any] | None = None) -> Recipe:
    """A method's defaults under the given settings. A setting that it does not have is an error."""
    settings = dict(settings or {})
    entry = _look_up("method", method, METHODS, LinearSettings)
    if isinstance(entry, type):
        _check_settings(method, settings, entry)
        return Recipe(method, entry.pick(settings), CorrectionSettings.pick(settings))

    composition = Composition.pick({**entry, **settings})
    has_views = composition.views != "none"
    slots: dict[str, type[Component] | None] = {
        "composition": Composition,
        "training": TrainingSettings,
        "backbone": _look_up("backbone", composition.backbone, BACKBONES, BackboneSettings),
        "loss": _look_up("loss", composition.loss, LOSSES, LossSettings),
        "alignment": _look_up("alignment", composition.alignment, ALIGNMENTS, AlignmentSettings),
        "views": ViewSettings if has_views else None,
        "causal": CausalScoreSettings if has_views or composition.graph == "invariant" else None,
    }
    filled = {slot: kind for slot, kind in slots.items() if kind}
    _check_settings(method, settings, *filled.values())
    suggested = {name: value for kind in filled.values() for name, value in kind.suggests.items()}
    values = {**suggested, **entry, **settings}
    components: dict[str, Any] = {slot: kind.pick(values) for slot, kind in filled.items()}
    return Recipe(method, Trained(**components), CorrectionSettings.pick(values))


def _look_up(kind: str, name: str, table: Mapping[str, Entry], base: type[Component]) -> Entry:
    """The table's entry, or the user's own subclass of `base` for a name like MODULE:CLASS."""
    if name in table:
        return table[name]
    if ":" not in name:
        raise unknown_name(kind, name, table)
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {kind} {name}: {error}. Install it, or set PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The {kind} {name} must be a subclass of {base.__name__}.")
    return cast(Entry, found)


def _check_settings(method: str, settings: Mapping[str, Any], *components: type[Component]) -> None:
    try:
        check_names(settings, *components, CorrectionSettings)
    except InputError as error:
        raise InputError(f"{method}: {error}") from None
