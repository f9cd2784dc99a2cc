"""What every reader returns: the rows as the input has them, before any is merged or dropped."""

from dataclasses import dataclass, field

import pyarrow as pa

from steadyrec.data.dataset import Catalogue
from steadyrec.data.options import SplitKind


@dataclass(frozen=True, eq=False)
class RawData:
    """An input, with the defaults that its layout brings.

    Each table of `parts` has the strings `user` and `item`, and may have `rating` (float64), `time` (int64
    microseconds) and `review` (string). A blank is a null.
    """

    name: str
    layout: str
    parts: dict[int, pa.Table]  # by TRAIN, VALIDATION and TEST; TRAIN alone if the input comes unsplit
    user_catalogue: Catalogue | None = None
    item_catalogue: Catalogue | None = None
    split: SplitKind | None = None
    min_rating: float | None = None
    noun: str = "item"
    synthetic: bool = False
    notes: list[str] = field(default_factory=list)  # what the readers decided or left out
