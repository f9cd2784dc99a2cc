"""The robust baselines, by name."""

from typing import Any

from steadyrec.models.components import BackboneSettings, LossSettings

ROBUST_BACKBONES: dict[str, type[BackboneSettings]] = {}
ROBUST_LOSSES: dict[str, type[LossSettings]] = {}
ROBUST_METHODS: dict[str, dict[str, Any]] = {}
