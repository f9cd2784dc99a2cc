"""The LLM stage on a small demo, with the fake engine."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from fake_engine import FakeEngine, fake_options
from small_data import demo_split
from steadyrec.models.methods import recipe_for
from steadyrec.prepare.evidence import prepare
from steadyrec.prepare.options import PrepareOptions
from steadyrec.workspace import Workspace


def small_split(**train_fields):
    split = demo_split(60, 48)
    return replace(split, train=replace(split.train, **train_fields))


def with_titles(titles):
    """The small demo, with the titles of these item numbers changed."""
    text = small_split().train.item_text
    changed = [titles.get(item, title) for item, title in enumerate(text.attributes["title"].to_pylist())]
    return small_split(item_text=replace(text, attributes=text.attributes | {"title": pa.array(changed)}))


def judged(method="invgcllm", **settings):
    """A recipe with a judge, and a stage 1 of a few steps."""
    return recipe_for(method, {"candidates": 40, "warm_up_steps": 2, "score_steps": 2} | settings)


def run_stage(folder, *recipes, split=None, engine=FakeEngine, llm=None, **options):
    llm = fake_options(folder, engine, **llm or {})
    return prepare(split or small_split(), recipes, llm, PrepareOptions(**options), Workspace.open(folder))


def audited(folder, prepared, table):
    return pq.read_table(folder / "audits" / prepared.summary["audit"] / f"{table}.parquet").to_pylist()
