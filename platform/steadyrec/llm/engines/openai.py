"""The engine for any server with OpenAI's chat API: vLLM, llama.cpp or a hosted one."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import openai

from steadyrec.errors import InputError, SteadyrecError
from steadyrec.llm.adapters import Adapter
from steadyrec.llm.chat import NO, YES, Conversation, defuse_any_tokens
from steadyrec.llm.engines.base import Decoding, Engine
from steadyrec.llm.model import Reply
from steadyrec.llm.options import LLMOptions

# Not every server knows these. One that refuses a field by name is no longer sent it.
_OPTIONAL_FIELDS = (
    "chat_template_kwargs",
    "response_format",
    "seed",
    "top_logprobs",
    "logprobs",
    "temperature",
    "max_tokens",
)
_FAILURES_IN_AN_OUTAGE = 8
# Below this probability of Yes and No together, the model was about to say something else.
_LEAST_LABEL_MASS = 0.05


class OpenAIEngine(Engine):
    kind = "openai"
    structured = True
    on_cpu = False
    in_driver = True  # so the key never leaves this process, and the bound on open requests holds for the whole job

    def __init__(self, name: str, options: LLMOptions, gpus: int) -> None:
        super().__init__(name, options, 0)
        self._url = str(options.llm_url).rstrip("/")
        # Some servers ignore the model's name, so the name alone does not say who answers.
        self.identity = f"{name}@{options.llm_revision or self._url}"
        self.batch_size = 4 * options.llm_concurrency
        self._refused_fields: set[str] = set()
        self._failures_in_a_row: list[str] = []

    @cached_property
    def _client(self) -> openai.OpenAI:
        key = os.environ.get("OPENAI_API_KEY", "").strip() or "no-key-given"
        if not (key.isascii() and key.isprintable()):
            raise InputError("OPENAI_API_KEY holds characters that no key has.")
        # The client waits between its retries, and obeys Retry-After. A rate limit takes several to pass.
        retries = 3 * self.options.llm_retries
        return openai.OpenAI(base_url=self._url, api_key=key, timeout=self.options.llm_timeout, max_retries=retries)

    def load(self) -> None:
        _ = self._client
        if len(self._failures_in_a_row) >= _FAILURES_IN_AN_OUTAGE:
            raise SteadyrecError(f"Stopped, because {self._failures_in_a_row[-1]}. The answers so far are stored.")

    def generate(self, conversations: Sequence[Conversation], decoding: Decoding) -> list[Reply]:
        fields = {"max_tokens": decoding.max_tokens, "temperature": decoding.temperature, "seed": decoding.seed}
        shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": decoding.schema}}
        return self._ask_all(
            conversations,
            fields | {"response_format": shape} if decoding.fields else fields,
            lambda choice: self._without_key(choice.message.content or ""),
        )

    def judge(self, conversations: Sequence[Conversation], adapter: Adapter | None) -> list[Reply]:
        if adapter:
            raise InputError("A server cannot be given an adapter. Serve the tuned model, and name it in --llm.")
        fields = {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": 20}
        return self._ask_all(conversations, fields, _probability_of_yes)

    def _ask_all(
        self, conversations: Sequence[Conversation], fields: dict[str, Any], read: Callable[[Any], object]
    ) -> list[Reply]:
        with ThreadPoolExecutor(self.options.llm_concurrency) as threads:
            return list(threads.map(lambda conversation: self._ask(conversation, fields, read), conversations))

    def _ask(self, conversation: Conversation, fields: dict[str, Any], read: Callable[[Any], object]) -> Reply:
        if len(failures := self._failures_in_a_row) >= _FAILURES_IN_AN_OUTAGE:
            return Reply(error=failures[-1], final=True)
        try:
            completion = self._request(conversation, fields)
            answer, usage = read(completion.choices[0]), completion.usage
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            return Reply(error=self._describe(error), final=True)
        except (openai.APIStatusError, openai.APIConnectionError) as error:
            self._failures_in_a_row.append(reason := self._describe(error))
            return Reply(error=reason, final=True)
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            return Reply(error=f"the reply from {self._url} is no chat completion")
        self._failures_in_a_row = []
        prompt_tokens = getattr(usage, "prompt_tokens", None) or self.count_prompt(conversation)
        answer_tokens = getattr(usage, "completion_tokens", None) or (self.count(answer) if type(answer) is str else 1)
        return Reply(answer, prompt_tokens, answer_tokens)

    def _request(self, conversation: Conversation, fields: dict[str, Any]) -> Any:
        messages: Any = [{"role": each["role"], "content": defuse_any_tokens(each["content"])} for each in conversation]
        fields = fields | {"chat_template_kwargs": {"enable_thinking": False}}
        refused = set(self._refused_fields)
        while True:
            body = {name: value for name, value in fields.items() if name not in refused}
            if "max_tokens" in refused:
                body["max_completion_tokens"] = fields["max_tokens"]  # Its newer name, which not every server knows.
            try:
                completion = self._client.chat.completions.create(model=self.name, messages=messages, extra_body=body)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                named = [name for name in _OPTIONAL_FIELDS if name in body and name in error.message]
                if not named:
                    raise
                refused.add(named[0])
            else:
                # Only now, since an error about something else may quote the whole request.
                self._refused_fields |= refused
                return completion

    def _describe(self, error: openai.APIError) -> str:
        if isinstance(error, openai.APITimeoutError):
            return f"{self._url} gave no answer in {self.options.llm_timeout:g} s (--llm-timeout)"
        if not isinstance(error, openai.APIStatusError):
            return f"{self._url} cannot be reached"
        if error.status_code in (401, 403):  # such a reply may quote part of the key
            return f"{self._url} refused the key in OPENAI_API_KEY with status {error.status_code}"
        return f"{self._url} said: {' '.join(self._without_key(error.message).split())[:300]}"

    def _without_key(self, text: str) -> str:
        key = self._client.api_key
        return text.replace(key, "[key]") if len(key) >= 8 else text  # a shorter one is a word, such as EMPTY


def _probability_of_yes(choice: Any) -> float | None:
    """From the first token's likeliest alternatives or, if the server gives none, from the word that it wrote."""
    tokens = choice.logprobs.content if choice.logprobs else None
    if tokens and tokens[0].top_logprobs:
        chances = [(each.token, math.exp(each.logprob)) for each in tokens[0].top_logprobs]
    else:
        chances = [(choice.message.content or "", 1.0)]
    yes, no = (
        sum(chance for token, chance in chances if token.strip(" \n.").lower() == label.lower()) for label in (YES, NO)
    )
    if yes + no < _LEAST_LABEL_MASS:
        return None
    # A label that is not listed is at most as likely as the last one that is. Zero would tie all confident verdicts.
    listed = [chance for _, chance in chances]
    unlisted = max(0.0, min(*listed, 1 - sum(listed)))
    yes, no = yes or unlisted, no or unlisted
    return yes / (yes + no)
