"""Prompt templates: Jinja files that a user can replace, one for each kind of prompt."""

import re
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from steadyrec.errors import InputError, unknown_name
from steadyrec.llm.chat import Conversation
from steadyrec.workspace import content_hash

TEMPLATES = Path(__file__).with_name("templates")
VARIABLES = {
    "item": {"noun", "words", "json", "title", "facts", "reviews"},
    "user": {"noun", "words", "json", "about", "tastes", "history"},
    "judge": {"noun", "score", "about", "tastes", "history", "title", "facts"},
}

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    """Text that can neither start a line nor close a quote. The engines defuse the chat template's own tokens."""
    return _BREAKS.sub(" ", text).replace('"', "'").strip()


class Prompts:
    """The built-in templates of one size, less those that `folder` replaces. A mistake in one is refused here."""

    def __init__(self, size: str, folder: Path | None = None) -> None:
        self._files = {kind: TEMPLATES / size / f"{kind}.jinja" for kind in VARIABLES} | replacements(folder)
        sources = {kind: _read(file) for kind, file in self._files.items()}
        self.hash = content_hash(sources)
        self._messages = {kind: _compile(source, kind, self._files[kind]) for kind, source in sources.items()}

    def render(self, kind: str, **values: Any) -> Conversation:
        try:
            return [{"role": role, "content": part.render(values).strip()} for role, part in self._messages[kind]]
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"The prompt template {self._files[kind]} fails: {error}") from None


def replacements(folder: Path | None) -> dict[str, Path]:
    if folder is None:
        return {}
    files = {file.stem: file for file in folder.expanduser().glob("[!.]*.jinja")}
    if not files:
        raise InputError(f"--prompts {folder} is not a folder with item.jinja, user.jinja or judge.jinja in it.")
    for kind in files.keys() - VARIABLES.keys():
        raise unknown_name("prompt template", f"{kind}.jinja", (f"{known}.jinja" for known in VARIABLES))
    return files


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the prompt template {file} as UTF-8: {error}") from None


def _compile(source: str, kind: str, file: Path) -> list[tuple[str, Template]]:
    # Cut before rendering, so that no value can pose as a divider.
    parts = re.split(r"^---[ \t]*$", source, flags=re.MULTILINE)
    roles = ["system", *["user", "assistant"] * (len(parts) // 2 - 1), "user"] if len(parts) > 1 else ["user"]
    if len(roles) != len(parts):
        raise InputError(
            f"The prompt template {file} has {len(parts)} parts. Lines of --- divide the instructions, "
            "any examples with an answer each, and the question."
        )
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    try:
        trees = [environment.parse(part) for part in parts]
        used = set().union(*map(meta.find_undeclared_variables, trees))
        templates = [environment.from_string(tree) for tree in trees]
    except TemplateError as error:
        raise InputError(f"The prompt template {file} is not valid Jinja: {error}") from None
    for name in sorted(used - VARIABLES[kind]):
        raise InputError(f"In {file}: {unknown_name('variable', name, VARIABLES[kind])}")
    if not used - {"noun", "words", "json", "score"}:
        raise InputError(f"The prompt template {file} shows no user or item, so every prompt would be the same.")
    return list(zip(roles, templates, strict=True))
