"""Each part imports only the parts before it, and only the later ones know of Ray and MLflow."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import steadyrec

ORDER = [
    *("errors", "settings", "console", "workspace", "data", "ops", "ranking", "models", "llm"),
    *("cluster", "prepare", "reporting", "tracking", "sweeping", "serving", "api", "cli"),
]
PACKAGE = Path(steadyrec.__file__).parent


def imports_of(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_a_place():
    paths = [*PACKAGE.glob("[a-z]*.py"), *(path.parent for path in PACKAGE.glob("*/__init__.py"))]
    assert {path.stem for path in paths} == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_imports_only_go_backwards(part):
    imported, place = list(imports_of(part)), ORDER.index(part)
    assert {names[1] for names in imported if names[0] == "steadyrec"} <= set(ORDER[: place + 1])
    if place < ORDER.index("cluster"):
        assert not {names[0] for names in imported} & {"ray", "mlflow"}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "steadyrec", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "sweep" in finished.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "torch", "ray", "mlflow"}


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("steadyrec.data.load, steadyrec.models.fitting", {"duckdb", "platformdirs"}),  # GPU images lack these
        ("steadyrec.ranking.answers, steadyrec.ranking.storage", {"numba"}),  # a request must not wait for it
    ],
)
def test_a_part_loads_no_library_that_it_can_do_without(modules, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert not absent & set(loaded.split())
