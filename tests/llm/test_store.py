from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyrec.errors import InputError
from steadyrec.llm.adapters import Adapter, save_adapter
from steadyrec.llm.model import Reply
from steadyrec.llm.questions import Embedding, Judging, Writing
from steadyrec.llm.store import AnswerStore, key_of
from steadyrec.workspace import Workspace

QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Amélie?"}]


def read_all(store, keys):
    return store.read(keys, store.parts())


def test_answers_stored_in_format_1_are_still_found():
    workspace = Workspace.open(Path(__file__).with_name("format_1"))
    for question, prompt, expected in [
        (Writing(48), QUESTION, "A film."),
        (Writing(48, ("summary",)), QUESTION, '{"summary": "A film."}'),
        (Judging(), QUESTION, 0.25),
        (Embedding(), "Amélie", [0.0, 1.0]),
    ]:
        found = read_all(AnswerStore(workspace, "model@commit", question), [key_of(prompt), key_of("failed")])
        np.testing.assert_equal(found, {key_of(prompt): expected})


def test_whatever_could_change_an_answer_changes_its_scope(tmp_path):
    workspace, adapters = Workspace.open(tmp_path), []
    (tmp_path / "adapter_config.json").write_text("{}")
    for weights in ("first", "trained again"):
        (tmp_path / "adapter_model.safetensors").write_text(weights)
        save_adapter(workspace, "judge", tmp_path)
        adapters.append(Adapter(workspace, "judge"))
    questions = [Writing(8), Writing(9), Writing(8, ("why",)), Judging(), *map(Judging, adapters), Embedding()]
    assert len({AnswerStore(workspace, model, each).folder for each in questions for model in ("m@1", "m@2")}) == 14


@given(st.lists(st.lists(st.tuples(st.sampled_from("abcd"), st.none() | st.text()), min_size=1), max_size=4))
def test_the_oldest_answer_counts_and_a_failure_is_none(tmp_path_factory, parts):
    store, expected = AnswerStore(Workspace.open(tmp_path_factory.mktemp("store")), "m", Writing(8)), {}
    for part in map(dict, parts):
        store.append(list(part), [Reply(text, error="no" if text is None else None) for text in part.values()])
        expected = {key: text for key, text in part.items() if text is not None and key != "d"} | expected
    assert read_all(store, "abc") == expected


def test_a_damaged_or_newer_part_is_refused_by_name(tmp_path):
    store = AnswerStore(Workspace.open(tmp_path), "m", Writing(8))
    store.append(["key"], [Reply("an answer")])
    (path,) = tmp_path.rglob("*.parquet")
    whole, table = path.read_bytes(), pq.read_table(path)
    for damaged in (b"", whole[:-9], whole.replace(b"an answer", b"an unswer")):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            read_all(store, ["key"])
    pq.write_table(table.replace_schema_metadata({"format_version": "2"}), path)
    with pytest.raises(InputError, match="Upgrade steadyrec"):
        read_all(store, ["key"])
