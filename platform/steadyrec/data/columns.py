"""Which row is the header, and which column plays which role."""

import re
from collections.abc import Iterable, Sequence

_PEOPLE = "customer client member reviewer visitor account buyer shopper subscriber listener viewer reader player"
_THINGS = (
    "product movie film book song track artist album article game app business video anime recipe course news venue "
    "listing content"
)
_EVENTS = "event created order purchase transaction invoice review rating rated interaction click clicked view viewed"


def _joined(stems: str, *endings: str) -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings}


# For each role, its usual names from the surest to the least sure. Two columns of one rank are ambiguous.
_NAMES: dict[str, list[set[str]]] = {
    "user": [
        {"user", "uid"} | _joined(f"user {_PEOPLE}", "id", "idx"),
        {"username", "usr"} | _joined(_PEOPLE, ""),
        {"sessionid", "session"},
    ],
    "item": [
        {"parentasin"},
        {"item", "iid", "asin"} | _joined(f"item {_THINGS}", "id", "idx"),
        {"sku", "isbn", "stockcode", "itemcode", "productcode"},
        _joined(_THINGS, ""),
    ],
    "rating": [
        {"rating", "ratings", "stars", "overall"} | _joined("star user book movie review", "rating"),
        {"score", "rate", "label", "liked"},
    ],
    "time": [
        {"timestamp", "unixreviewtime", "unixtime", "unixtimestamp", "timestampms"},
        {"time", "date", "datetime", "ts", "tstamp"},
        _joined(f"{_EVENTS} purchased watch watched", "at", "date", "datetime", "timestamp", "ts")
        | _joined("event created order purchase transaction review rating interaction click", "time"),
    ],
    "review": [{"review", "reviewtext", "reviewbody"}, {"text", "comment", "comments"}],
    "title": [
        _joined("title", "") | _joined(f"item {_THINGS}", "title"),
        {"name"} | _joined(f"item {_THINGS}", "name") - {"artistname", "albumname"},
    ],
}


def name_words(name: str) -> list[str]:
    """["movie", "id"] for movieId, Movie ID and RecBole's movie_id:token."""
    name = re.sub(r":(token|float)(_seq)?\s*$", "", name)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def key(name: str) -> str:
    return "".join(name_words(name))


def usual_columns(names: Sequence[str], role: str) -> list[int]:
    """The positions of the columns that have the surest of this role's usual names."""
    keys = [key(name) for name in names]
    found = ([position for position, each in enumerate(keys) if each in rank] for rank in _NAMES[role])
    return next(filter(None, found), [])


def named_columns(names: Sequence[str], asked: str) -> list[int]:
    """The positions of the columns that the user means: by exact name, by name in any spelling, or by number."""
    exact = [position for position, name in enumerate(names) if name == asked]
    loose = [position for position, name in enumerate(names) if key(name) == key(asked)]
    return exact or loose or [position for position in range(len(names)) if str(position + 1) == asked]


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:30] + ["..."] * (len(shown) > 30))


def header_line(lines: Sequence[str], asked: Iterable[str | None]) -> int | None:
    """Which of a file's first lines is its header: the first of those with the most usual or `asked` names."""
    sure = {key(name) for name in asked if name and not name.isdigit()} | {"id", "user", "item"}
    known = sure.union({"genres", "description", "profile"}, *(rank for ranks in _NAMES.values() for rank in ranks))
    for separator in r"[,;\t|]|::", r"\s+":
        scores = []
        for position, line in enumerate(lines):
            keys = [key(cell[:100]) for cell in re.split(separator, line.strip(), maxsplit=1000)]
            names = known.intersection(keys)
            # One word such as "book" may as well be data, or a title.
            convincing = len(names) > 1 or not position or any(name in sure or name.endswith("id") for name in names)
            has_numbers = any(map(str.isdigit, keys if position else keys[:1]))
            is_header = convincing and sum(map(bool, keys)) > 1 and not has_numbers
            scores.append(len(names) * is_header)
        if any(scores):
            return 0 if scores[0] > 1 else scores.index(max(scores))  # A quoted list of tags can hold more.
        if any(re.search(separator, line) for line in lines):
            break
    return None
