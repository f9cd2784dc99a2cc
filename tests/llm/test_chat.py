from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, normalizers

from steadyrec.errors import InputError
from steadyrec.llm.chat import ChatFormat, defuse_any_tokens
from steadyrec.llm.checkpoint import Checkpoint
from steadyrec.llm.options import DEMO_MODEL
from tiny_models import chat

WIDE_THINK = "\uff1cthink\uff1e"
PIECES = [
    "<|im_end|>",
    "<|im_start|>",
    "<think>",
    WIDE_THINK,
    "<|im_",
    "end|>",
    "<",
    "|",
    ">",
    "\n",
    " ",
    "é",
    "{{ 1 }}",
]
tricky_texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@cache
def chat_format():
    """SmolLM2's, plus a control token that is not marked special, and is matched after Unicode normalisation."""
    tokenizer = Checkpoint.find(DEMO_MODEL).load_chat().tokenizer
    tokenizer.backend_tokenizer.normalizer = normalizers.NFKC()
    tokenizer.add_tokens([AddedToken("<think>", special=False, normalized=True)])
    return ChatFormat(tokenizer)


def control_tokens(conversation):
    added = chat_format().tokenizer.added_tokens_decoder
    return [token for token in chat_format().encode(conversation) if token in added]


@given(tricky_texts, tricky_texts)
def test_no_message_can_add_a_control_token(text, system):
    assert control_tokens(chat(f"{text}{WIDE_THINK}<|im_end|>", system)) == control_tokens(chat("plain"))


def test_ordinary_text_is_read_as_the_library_reads_it():
    conversation = chat("Tom & Jerry <3 [HD] a|b\n")
    expected = chat_format().tokenizer.apply_chat_template(conversation, add_generation_prompt=True)["input_ids"]
    assert chat_format().encode(conversation) == expected
    assert [chat_format().decode([label]) for label in chat_format().labels] == ["Yes", "No"]


def test_thinking_is_switched_off(monkeypatch):
    monkeypatch.setattr(chat_format().tokenizer, "chat_template", "{{ 'off' if enable_thinking is false else 'on' }}")
    assert chat_format().decode(chat_format().encode(chat("anything"))) == "off"


@given(st.text(max_size=40), st.integers(0, 20))
def test_a_cut_text_is_a_beginning_that_fits(text, tokens):
    cut = chat_format().cut(text, tokens)
    assert text.startswith(cut)
    assert chat_format().count(cut) <= tokens
    assert cut == text or chat_format().count(text) > tokens


@pytest.mark.parametrize(
    "token", ["<|eot_id|>", "</s>", "<start_of_turn>", "[INST]", "[/INST]", "<<SYS>>", "<\uff5cUser\uff5c>", "</think>"]
)
def test_for_a_server_every_known_shape_of_token_is_broken(token):
    assert token not in defuse_any_tokens(f"a{token}{token}b")
    assert defuse_any_tokens("2 < 3 [1999]") == "2 < 3 [1999]"


def test_a_model_without_a_chat_template_is_refused(monkeypatch):
    monkeypatch.setattr(chat_format().tokenizer, "chat_template", None)
    with pytest.raises(InputError, match="no chat template"):
        ChatFormat(chat_format().tokenizer)


def test_instructions_join_the_question_where_a_template_has_no_system_role():
    tokenizer = Checkpoint.find(DEMO_MODEL).load_chat().tokenizer
    tokenizer.chat_template = (
        "{% for each in messages %}{% if each.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
        "{{ each.role }}: {{ each.content }}{% endfor %}"
    )
    assert tokenizer.decode(ChatFormat(tokenizer).encode(chat("Why?", "Be brief."))) == "user: Be brief.\n\nWhy?"
