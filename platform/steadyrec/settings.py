"""The base of every group of options and settings."""

import reprlib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from steadyrec.errors import InputError, unknown_name


class Settings(BaseModel):
    """Immutable and strict: an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate what a user gave, and name the first mistake in one line."""
        check_names(values, cls)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").rstrip(".")
            if not first["loc"]:
                raise InputError(f"{reason}.") from None
            raise InputError(f"Invalid {first['loc'][0]} {reprlib.repr(first['input'])}: {reason}.") from None

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Parse this group's share of keywords that are meant for several groups."""
        return cls.parse({name: value for name, value in values.items() if name in cls.model_fields})


def check_names(values: Mapping[str, Any], *groups: type[Settings]) -> None:
    """Refuse a key that belongs to none of the groups."""
    known = {name for group in groups for name in group.model_fields}
    for name in values:
        if name not in known:
            raise unknown_name("setting", name, known)
