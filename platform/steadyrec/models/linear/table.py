"""The linear models, by name."""

from steadyrec.models.components import LinearSettings
from steadyrec.models.linear.ease import EASESettings
from steadyrec.models.linear.popularity import PopularitySettings

LINEAR_MODELS: dict[str, type[LinearSettings]] = {"popularity": PopularitySettings, "ease": EASESettings}
