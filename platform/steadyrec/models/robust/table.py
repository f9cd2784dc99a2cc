"""The robust baselines, by name."""

from typing import Any

from steadyrec.models.components import BackboneSettings, LossSettings
from steadyrec.models.robust.apda import APDASettings
from steadyrec.models.robust.bod import BODSettings
from steadyrec.models.robust.drgnn import DRGNNSettings
from steadyrec.models.robust.graphda import GraphDASettings
from steadyrec.models.robust.invcf import InvCFSettings

ROBUST_BACKBONES: dict[str, type[BackboneSettings]] = {
    "apda": APDASettings,
    "graphda": GraphDASettings,
    "drgnn": DRGNNSettings,
}
ROBUST_LOSSES: dict[str, type[LossSettings]] = {"invcf": InvCFSettings, "bod": BODSettings}
ROBUST_METHODS: dict[str, dict[str, Any]] = {
    **{name: {"loss": name} for name in ROBUST_LOSSES},
    **{name: {"backbone": name} for name in ROBUST_BACKBONES},
}
