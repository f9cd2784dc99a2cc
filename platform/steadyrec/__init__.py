"""Finds the recommender that holds up best under distribution shift, and serves it."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Without it, each step on a large graph faults its tensors in 4 KB at a time. torch reads this at its first tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# Handed on lazily, so that importing one part never pays for torch, Ray or MLflow.
_HOMES = {
    "InputError": "errors",
    "Recommender": "ranking.recommender",
    "inspect": "api.inspect",
    "datasets": "api.datasets",
    "train": "api.train",
    "prepare_evidence": "api.prepare",
    "export": "api.export",
    "sweep": "api.sweep",
    "recommend": "api.recommend",
    "serve": "api.serve",
    "report": "api.report",
    "ui": "api.ui",
    "promote": "api.promote",
    "rollback": "api.promote",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from steadyrec.errors import InputError as InputError


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'steadyrec' has no attribute {name!r}")
    return getattr(import_module(f"steadyrec.{_HOMES[name]}"), name)
