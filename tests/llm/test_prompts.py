import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyrec.errors import InputError
from steadyrec.llm.prompts import Prompts, one_line

ITEM = {"noun": "book", "words": 200, "json": True, "title": "Emma", "facts": "Romance", "reviews": ["Witty"]}


def test_a_template_is_divided_into_instructions_examples_and_the_question():
    conversation = Prompts("brief").render("item", **ITEM)
    assert [message["role"] for message in conversation] == ["system", *["user", "assistant"] * 2, "user"]
    assert "book" in conversation[0]["content"]
    assert conversation[-1]["content"] == "Emma (Romance)\nReview: Witty"


@pytest.mark.parametrize("as_json", [True, False])
def test_full_profiles_ask_for_a_summary_and_reasoning(as_json):
    instructions = Prompts("full").render("item", **ITEM | {"json": as_json})[0]["content"]
    assert all(words in instructions for words in ("summary", "reasoning", "200 words"))
    assert ("JSON" in instructions) == as_json


def test_a_folder_replaces_only_the_templates_that_it_has(tmp_path):
    (tmp_path / "item.jinja").write_text("Décris {{ title }}.", encoding="utf-8")
    own, built_in = Prompts("brief", tmp_path), Prompts("brief")
    assert own.render("item", **ITEM) == [{"role": "user", "content": "Décris Emma."}]
    user = {"noun": "book", "about": "", "tastes": ["Romance"], "history": ["Emma"]}
    assert own.render("user", **user) == built_in.render("user", **user)
    assert own.hash != built_in.hash


def test_a_template_saved_on_windows_gives_the_same_prompt(tmp_path):
    (tmp_path / "item.jinja").write_bytes(b"\xef\xbb\xbfBe brief.\r\n--- \r\n{{ title }}\r\n{{ facts }}\r\n")
    contents = [message["content"] for message in Prompts("brief", tmp_path).render("item", **ITEM)]
    assert contents == ["Be brief.", "Emma\nRomance"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("item.txt", b"{{ title }}", "not a folder with item.jinja"),
        ("items.jinja", b"{{ title }}", "Did you mean 'item.jinja'"),
        ("item.jinja", b"{{ titel }}", "Did you mean 'title'"),
        ("item.jinja", b"{% if title %}", "not valid Jinja"),
        ("item.jinja", b"{{ title | shout }}", "not valid Jinja"),
        ("item.jinja", b"Describe {title}, a {{ noun }}.", "every prompt would be the same"),
        ("item.jinja", b"a\n---\nb\n---\n{{ title }}", "has 3 parts"),
        ("item.jinja", b"\xe9 {{ title }}", "UTF-8"),
        ("item.jinja", b"{{ title.year }}", "fails"),
        ("item.jinja", b"{{ title.__class__.__mro__ }}", "fails"),
    ],
)
def test_a_mistake_in_a_template_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        Prompts("brief", tmp_path).render("item", **ITEM)


def test_a_value_is_never_read_as_a_template():
    conversation = Prompts("brief").render("item", **ITEM | {"title": "{{ 6 * 7 }} %s\n---\n", "facts": "100%s"})
    assert len(conversation) == 6
    assert conversation[-1]["content"].startswith("{{ 6 * 7 }} %s\n---\n (100%s)")


@given(st.text(st.characters() | st.sampled_from('\n\r\x0b\x1c\x85\u2028\u2029"')))
def test_cleaned_text_is_one_line_without_a_double_quote(text):
    assert len(one_line(text).splitlines()) <= 1
    assert '"' not in one_line(text)
