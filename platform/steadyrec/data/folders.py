"""Which file of a folder holds what."""

import re
from dataclasses import dataclass, field

from steadyrec.data.columns import listed
from steadyrec.data.files import Source
from steadyrec.data.rows import PART_NAMES, TEST, TRAIN, VALIDATION
from steadyrec.data.tables import PARQUET, SUFFIXES
from steadyrec.errors import InputError

_ENDING = r"([._-]?(set|data|df)|-0+-of-0+1)?(\.\w+)?"  # as in test_set.csv, and Hugging Face's single shard
_YELP = "(yelp_academic_dataset_)?"
# Tried in this order, on names in lower case. RecBole's files are told by their suffix, Amazon's metadata by meta_.
_ROLES = {
    "items": rf"(items?|movies|products|books|games|articles|{_YELP}business|meta_.*)(\.\w+)?|.*\.item",
    "users": r"(users?|customers)(\.\w+)?|.*\.user",
    "tags": r"tags\.(csv|dat)",
    "train": rf"(.*[._=-])?train(ing)?{_ENDING}",
    "validation": rf"(.*[._=-])?(val|valid|validation|dev){_ENDING}",
    "test": rf"(.*[._=-])?test(ing)?{_ENDING}",
    "log": rf"(interactions|ratings|events|transactions|log|{_YELP}reviews?)(\.\w+)?|u\.data|.*\.inter",
}
_HELD_OUT = r"(?<![a-z])(test|val|valid|validation)(?![a-z])"
_NOT_DATA = r"(readme|licen[cs]e).*"


@dataclass
class Contents:
    parts: dict[int, Source]
    companions: dict[str, Source] = field(default_factory=dict)  # items, users and tags
    layout: str = "table"


def folder_contents(folder: Source, notes: list[str]) -> Contents:
    children = [child for child in folder.children() if not re.fullmatch(_NOT_DATA, child.name.lower())]
    tables = [child for child in children if child.is_folder or child.plain_name.suffix in SUFFIXES]
    by_role: dict[str, list[Source]] = {}
    names = {str(table.plain_name) for table in tables}
    for table in tables:
        role = next((role for role, form in _ROLES.items() if re.fullmatch(form, str(table.plain_name))), "other")
        if f"meta_{table.plain_name}" in names:
            role = "log"  # Amazon names its reviews after their category, which may be Books.
        by_role.setdefault(role, []).append(table)
    others = by_role.pop("other", [])
    for role, rivals in by_role.items():
        if len(rivals) > 1:
            raise InputError(f"{folder.name} has more than one {role} file: {listed(_names(rivals))}. Keep one.")
    found = {role: table for role, [table] in by_role.items()}

    parts = {part: found[name] for part, name in enumerate(PART_NAMES) if name in found}
    if parts and not {TRAIN, TEST} <= parts.keys() and parts.keys() != {TRAIN}:
        raise InputError(
            f"{folder.name} has no {'test' if TRAIN in parts else 'train'} file. Give train and test, with or without "
            f"{PART_NAMES[VALIDATION]}, or one log."
        )
    if not parts and "log" in found:
        parts = {TRAIN: found["log"]}
    elif not parts and len(others) > 1 and not found and all(map(_is_part, others)):
        if held_out := [name for name in _names(others) if re.search(_HELD_OUT, name.lower())]:
            raise InputError(
                f"{listed(held_out)} looks held out. Name the files or folders train, validation and test."
            )
        return Contents({TRAIN: folder}, layout="folder of parts")
    elif not parts and len(others) == 1:
        parts = {TRAIN: folder if "=" in others[0].name else others[0]}
    elif not parts:
        raise InputError(
            f"Cannot tell which file in {folder.name} holds the interactions. Give that file, or name it interactions, "
            f"or train and test. Found: {listed(_names(children)) or 'nothing'}."
        )

    layout = _layout(parts, found)
    roles = ["items", "users", *(["tags"] if layout == "MovieLens" else [])]
    companions = {role: found[role] for role in roles if role in found}
    used = _names([*parts.values(), *companions.values()])
    if unused := [name for name in _names(tables) if name not in used]:
        notes.append(f"Not read: {listed(unused)}.")
    return Contents(parts, companions, layout)


def part_files(source: Source, partition: tuple[tuple[str, str], ...] = ()) -> list[tuple[Source, dict[str, str]]]:
    """The files of one table, each with the columns that folders such as day=2024-01-31 stand for."""
    if not source.is_folder:
        return [(source, dict(partition))]
    files = []
    for child in source.children():
        name, is_partition, value = child.name.partition("=")
        if child.is_folder or child.plain_name.suffix in SUFFIXES:
            files += part_files(child, (*partition, (name, value)) if is_partition and child.is_folder else partition)
    return files


def _is_part(source: Source) -> bool:
    name = source.plain_name
    return (
        "=" in source.name if source.is_folder else name.suffix in PARQUET or bool(re.match(r"part[-_.]?\d", name.stem))
    )


def _layout(parts: dict[int, Source], found: dict[str, Source]) -> str:
    log = str(parts[TRAIN].plain_name)
    has_movies = "items" in found and found["items"].plain_name.stem == "movies"
    if log in ("u.data", "ratings.dat") or (log == "ratings.csv" and has_movies):
        return "MovieLens"
    return "RecBole" if log.endswith(".inter") else "given parts" if TEST in parts else "table"


def _names(sources: list[Source]) -> list[str]:
    return [source.name for source in sources]
