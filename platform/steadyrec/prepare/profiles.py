"""CLLMR's profiles: first the items', and from those the users'."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyrec.cluster.asking import Asker
from steadyrec.llm.chat import Conversation
from steadyrec.llm.prompts import one_line
from steadyrec.prepare.conversations import Conversations
from steadyrec.prepare.stored import has_arrays, read_arrays, write_arrays
from steadyrec.workspace import content_hash

Prompts = Sequence[Conversation | None]


@dataclass(frozen=True, eq=False)
class Written:
    """One side's profiles. A text is empty where the answer failed, or where there was nothing to ask about."""

    prompts: Prompts
    texts: list[str]
    summaries: list[str]  # the texts without their reasoning


class ProfileWriter:
    """Writes the profiles of each side, "items" and "users", for which none were supplied."""

    def __init__(self, asker: Asker, conversations: Conversations) -> None:
        self._asker, self._conversations = asker, conversations
        self._train = train = conversations.facts.train
        self._item_prompts: Prompts = []
        if train.item_text.profiles is None:
            self._item_prompts = [conversations.for_item(item) for item in range(len(train.items))]
        self._gaps_folder = asker.workspace / "gaps"
        self._gaps_name = content_hash(asker.engine.identity, conversations.sizes.profile_tokens, self._item_prompts)

    def plan(self) -> None:
        self._write(self._asker.plan_generate)

    def run(self) -> dict[str, Written]:
        return self._write(self._asker.generate)

    def _write(self, generate: Callable[..., Sequence[str | None]]) -> dict[str, Written]:
        written, summaries = {}, self._conversations.facts.supplied_profiles
        if self._item_prompts:
            written["items"] = self._ask(generate, "item profiles", self._item_prompts)
            summaries = self._as_first_seen(written["items"])
        if self._train.user_text.profiles is None:
            prompts = [self._conversations.for_user(user, summaries) for user in range(len(self._train.users))]
            written["users"] = self._ask(generate, "user profiles", prompts)
        return written

    def _ask(self, generate: Callable[..., Sequence[str | None]], label: str, prompts: Prompts) -> Written:
        fields, tokens = self._conversations.fields, self._conversations.sizes.profile_tokens
        answers = iter(generate(label, [prompt for prompt in prompts if prompt], tokens, fields))
        parts = [_parts(next(answers) if prompt else None, fields) for prompt in prompts]
        return Written(prompts, [" ".join(each) for each in parts], [each[0] for each in parts])

    def _as_first_seen(self, items: Written) -> list[str]:
        """The summaries, less those that had failed when the users were first asked about.

        Or mending one item on a rerun would change the prompt of every user who has it, and all would be paid again.
        """
        failed = [item for item, prompt in enumerate(items.prompts) if prompt and not items.texts[item]]
        if has_arrays(self._gaps_folder, self._gaps_name):
            failed = read_arrays(self._gaps_folder, self._gaps_name, "items")[0].tolist()
        elif failed:
            write_arrays(self._gaps_folder, self._gaps_name, {"items": np.array(failed)})
        gaps = set(failed)
        return ["" if item in gaps else summary for item, summary in enumerate(items.summaries)]


def _parts(answer: Any, fields: Sequence[str]) -> list[str]:
    parts = json.loads(answer).values() if answer and fields else [answer or ""]
    return [one_line(part) for part in parts]
