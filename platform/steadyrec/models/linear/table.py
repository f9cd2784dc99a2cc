"""The linear models, by name."""

from steadyrec.models.components import LinearSettings
from steadyrec.models.linear.ease import EASESettings, NormalisedEASESettings
from steadyrec.models.linear.gfcf import GFCFSettings
from steadyrec.models.linear.l3ae import L3AESettings
from steadyrec.models.linear.popularity import PopularitySettings

LINEAR_MODELS: dict[str, type[LinearSettings]] = {
    "popularity": PopularitySettings,
    "ease": EASESettings,
    "ease-normalised": NormalisedEASESettings,
    "gfcf": GFCFSettings,
    "l3ae": L3AESettings,
}
