"""The errors that users see as one line, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class SteadyrecError(Exception):
    """Work that could not be done, for a reason that the message gives."""

    exit_code = 1


class InputError(SteadyrecError, ValueError):
    """A mistake in what the user gave."""

    exit_code = 2


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return without_password(str(error).strip().partition("\n")[0])[:300]


def without_password(text: str) -> str:
    """Without the user, password or keys that a URI in it may carry."""
    return re.sub(r"(?<=://)([^:/@\s]*:(?!\d+(/|\s|$))\S*|[^/@\s]*)@", "", text)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = sorted(known)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices) or 'nothing'}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse something stored whose format version this release cannot read."""
    if type(found) is not int or found < 1:
        raise InputError(f"{what} is damaged: it has no valid format version.")
    if found > supported:
        raise InputError(f"{what} has format version {found}; this release reads up to {supported}. Upgrade steadyrec.")
