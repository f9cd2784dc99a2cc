"""The options that every step which takes DATA shares."""

import codecs
from typing import Any, Literal

from pydantic import Field, field_validator

from steadyrec.settings import Settings

SplitKind = Literal["random", "temporal", "timeline", "popularity", "exposure"]


class DataOptions(Settings):
    """Data.

    From Python, `items` and `users` may be data frames.
    """

    items: Any = Field(None, description="A table of item text: an id column and any text columns.")
    users: Any = Field(None, description="A table of user text: an id column and any text columns.")
    split: SplitKind | None = Field(
        None,
        description="random, temporal, timeline, popularity or exposure. For a given train and test, how validation "
        "is carved. Default: the benchmark's own, else timeline if there are times, else random.",
    )
    min_rating: float | Literal["none"] | None = Field(
        None, description="The lowest rating that counts, or none. Default: above half of the highest rating."
    )
    core: int | None = Field(None, ge=1, description="Keep the users and items that have this many interactions.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the split and everything after it.")
    name: str | None = Field(None, min_length=1, description="Names the registered model. Default: after the data.")
    user_column: str | None = Field(None, description="The column of user ids: its name, or its number from 1.")
    item_column: str | None = Field(None, description="The column of item ids.")
    rating_column: str | None = Field(None, description="The column of ratings, or none.")
    time_column: str | None = Field(None, description="The column of times, or none.")
    review_column: str | None = Field(None, description="The column of review text, or none.")
    time_format: str | None = Field(None, description="day-first, month-first, year-first or a strptime pattern.")
    encoding: str | None = Field(None, description="The encoding of text files. Default: UTF-8.")
    noun: str | None = Field(None, min_length=1, max_length=40, description="What prompts call an item, such as book.")

    @field_validator("min_rating", "split", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("use an encoding that Python knows, such as latin-1, cp1252 or utf-16") from None
        return encoding and codecs.lookup(encoding).name
