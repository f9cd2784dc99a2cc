import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyrec.llm.questions import read_text


@pytest.mark.parametrize(
    ("written", "fields", "expected"),
    [
        (" Likes westerns and \n", (), "Likes westerns and"),
        ("<think>hm</think>\nLikes westerns", (), "Likes westerns"),
        ("```\nLikes westerns\n```", (), "Likes westerns"),
        ('<think></think>```json\n{"why": " é ", "more": 1}\n``` Done!', ("why",), '{"why": "é"}'),
        ('{"why": "half a pair \\ud83d"}', ("why",), '{"why": "half a pair ?"}'),
    ],
)
def test_an_answer_is_found_inside_its_wrapping(written, fields, expected):
    assert read_text(written, fields) == expected


@pytest.mark.parametrize(
    ("written", "fields", "reason"),
    [
        (" \n", (), "empty"),
        ("<think>hm</think>", (), "empty"),
        ("<think>Let me see", (), "still thinking"),
        ("```json\n{", (), "never ended"),
        ('{"why": "it was cut o', (), "cut-off JSON"),
        ("Likes westerns", ("why",), "broken"),
        ("[" * 100_000, ("why",), "broken"),
        ('["why"]', ("why",), "no why"),
        ('{"why": ""}', ("why",), "no why"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_no_answer_says_why(written, fields, reason):
    with pytest.raises(ValueError, match=reason):
        read_text(written, fields)


@given(st.text(min_size=1).filter(str.strip), st.data())
def test_json_is_taken_whole_or_not_at_all(text, data):
    written = json.dumps({"why": text})
    assert json.loads(read_text(written, ["why"])) == {"why": text.strip()}
    with pytest.raises(ValueError, match="the answer"):
        read_text(written[: data.draw(st.integers(0, len(written) - 1))], ["why"])
