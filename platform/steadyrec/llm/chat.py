"""From a conversation to the tokens that a model reads. Text in a message stays text."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

from steadyrec.errors import InputError

Conversation = Sequence[Mapping[str, str]]

YES, NO = "Yes", "No"

# The shapes of control tokens across model families: <|im_end|>, </s>, <start_of_turn>, [INST] and the like.
_CONTROL_TOKEN_START = re.compile(r"<(?=[^\s>]{1,64}>)|\[(?=/?[A-Za-z_]{3,32}\])")
_LONGEST_TOKEN = 64  # characters; it only bounds the work of cutting a huge text


def defuse_any_tokens(text: str) -> str:
    """Break whatever may be a control token to a model whose vocabulary is unknown."""
    return _CONTROL_TOKEN_START.sub(r"\g<0> ", text)


def text_of(prompt: Conversation | str) -> str:
    return prompt if isinstance(prompt, str) else "".join(f"{each['role']}: {each['content']}\n" for each in prompt)


def shared_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many tokens, or characters, two prompts begin with alike."""
    return len(commonprefix([first, second]))  # type: ignore[list-item]  # noqa: RUF071 (these are no paths)


class ChatFormat:
    """A model's tokenizer and chat template. Both local engines and LoRA training read prompts through it."""

    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise InputError(f"{tokenizer.name_or_path} has no chat template. Choose an instruction-tuned model.")
        self.tokenizer = tokenizer
        self.labels = (self._tokens(YES)[0], self._tokens(NO)[0])
        # Not only the tokens marked special: Qwen's <think> and <tool_call> are not.
        added = tokenizer.added_tokens_decoder
        self._control_tokens = {number for number, token in added.items() if len(token.content.strip()) > 1}

    def encode(self, conversation: Conversation) -> list[int]:
        """The tokens up to where the model's answer begins, with thinking off."""
        messages = [{"role": each["role"], "content": self._defuse(each["content"])} for each in conversation]
        if not self._has_system_role and messages[0]["role"] == "system":
            instructions, first, *rest = messages
            messages = [{"role": "user", "content": f"{instructions['content']}\n\n{first['content']}"}, *rest]
        return self._tokens(self._render(messages))

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True)

    def count(self, text: str) -> int:
        return len(self._tokens(text))

    def cut(self, text: str, tokens: int) -> str:
        """The start of `text` that fits in so many tokens."""
        text = text[: tokens * _LONGEST_TOKEN]
        spans = self._spans(text)
        return text if len(spans) <= tokens else text[: spans[tokens][1][0]].rstrip()

    @cached_property
    def _has_system_role(self) -> bool:
        """Some templates, such as Gemma 2's, refuse one."""
        try:
            self._render([{"role": "system", "content": "."}, {"role": "user", "content": "."}])
        except TemplateError:
            return False
        return True

    def _render(self, messages: Conversation) -> str:
        return self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _spans(self, text: str) -> list[tuple[int, tuple[int, int]]]:
        encoding = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return list(zip(encoding["input_ids"], encoding["offset_mapping"], strict=True))

    def _defuse(self, text: str) -> str:
        """Put a space inside each control token. The tokenizer finds them, so a spelling that it normalises counts."""
        while True:
            cuts = [
                end - len(text[start:end].lstrip()) + 1
                for token, (start, end) in self._spans(text)
                # One character is an unknown one, which cannot be split.
                if token in self._control_tokens and len(text[start:end].strip()) > 1
            ]
            cuts = [cut for cut in cuts if not text[cut].isspace()]
            if not cuts:
                return text
            text = " ".join(text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
