"""The docs' commands and examples run, on small files, with few trials and a fake LLM."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steadyrec
from fake_engine import fake_options
from steadyrec.llm.prompts import Prompts
from steadyrec.sweeping.space_file import load_space

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These have tests of their own, or need hardware, servers or datasets. Their options are still checked.
NOT_RUN = r"^(serve|ui)\b|--llm-gpus|--llm-url|my_package|DATASETS/"


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ")
    found = re.findall(r"^\s*(?:steadyrec |ray job submit .*?python jobs/(\w+)\.py)(.*)", lines, re.MULTILINE)
    return [f"{job}{rest}" for job, rest in found]


@pytest.fixture(scope="module")
def folder(ray_session, tmp_path_factory):
    """A user's folder, with a champion in the workspace."""
    folder, random = tmp_path_factory.mktemp("docs"), np.random.default_rng(0)
    users = random.integers(60, size=1500)
    items = users % 2 + 2 * random.integers(30, size=len(users))
    events = pd.DataFrame({"user_id": users, "item_id": items, "timestamp": 1_700_000_000 + np.arange(len(users))})
    events.to_csv(folder / "events.csv", index=False)
    events.set_axis(["buyer_no", "code", "timestamp"], axis=1).to_csv(folder / "orders.csv", index=False)
    titles = {"item_id": range(60), "title": [f"Film {item}" for item in range(60)], "genres": ["War", "Comedy"] * 30}
    pd.DataFrame(titles).to_csv(folder / "catalogue.csv", index=False)
    steadyrec.sweep(folder / "events.csv", trials=2, llm="none", home=folder / "home")
    steadyrec.train(folder / "events.csv", "ease", out=folder / "saved", home=folder / "home")
    return folder


@pytest.fixture
def as_a_user(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("STEADYREC_HOME", str(folder / "home"))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, folder, as_a_user, run_command):
    fake = fake_options(folder).model_dump(exclude_defaults=True)
    for command in commands(page):
        name, *arguments = shlex.split(re.sub(r"\bDATA\b", "events.csv --items catalogue.csv", command), comments=True)
        if re.search(NOT_RUN, command) or "://" in command or not arguments:
            arguments.append("--help")
        elif name in ("sweep", "prepare"):
            arguments = [*(f"--{key.replace('_', '-')}={value}" for key, value in fake.items()), *arguments]
            arguments += ["--trials=2"] if name == "sweep" else ["--space=demo"]
        code, _, errors = run_command(name, *arguments)
        assert code == 0, f"{command}\n{errors}"


def test_python_examples(folder, as_a_user, capsys):
    import mlflow

    try:
        # The README goes last, since its second model makes `--name` necessary.
        for page in ("docs/serving.md", "docs/tracking.md", "README.md"):
            for example in blocks(ROOT / page, "python"):
                exec(example.replace("/path/to/workspace", str(folder / "home")), {})
    finally:
        mlflow.set_tracking_uri(None)  # The example's call also set MLFLOW_TRACKING_URI, and this unsets it.
    assert re.search(r"won on validation.*report\.html\n.*Film \d+", capsys.readouterr().out, re.DOTALL)


def test_the_example_space_and_template_are_valid(tmp_path):
    (tmp_path / "space.yaml").write_text(*blocks(ROOT / "docs/sweeps.md", "yaml"), encoding="utf-8")
    assert load_space(tmp_path / "space.yaml").entries["wide-softmax"].recipe().values()["loss"] == "softmax"
    (tmp_path / "judge.jinja").write_text(*blocks(ROOT / "docs/prompts-and-judge.md", "jinja"), encoding="utf-8")
    prompt = Prompts("brief", tmp_path).render("judge", noun="book", history=["Emma"], title="Ulysses", facts="long")
    assert "Would they enjoy Ulysses" in prompt[-1]["content"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
