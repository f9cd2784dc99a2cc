"""Fills the templates with facts, within the token budgets."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from steadyrec.llm.chat import Conversation
from steadyrec.llm.engines.base import Engine
from steadyrec.llm.prompts import Prompts
from steadyrec.prepare.facts import NOTHING, Facts
from steadyrec.prepare.options import Sizes

_FINAL_BRACKET = re.compile(r"(?<=\S) \([^()]*\)$")


class Conversations:
    def __init__(self, facts: Facts, prompts: Prompts, sizes: Sizes, engine: Engine) -> None:
        self.facts, self.prompts, self.sizes = facts, prompts, sizes
        self.fields = ("summary", "reasoning") if sizes.full and engine.structured else ()
        # The same few titles and labels come up in prompt after prompt.
        self._count, self._cut = cache(engine.count), cache(engine.cut)
        self._entry_tokens = sizes.history_tokens * (1 if sizes.full else 3) // 8
        self._profile_values = {"noun": facts.noun, "words": sizes.profile_tokens // 2, "json": bool(self.fields)}

    def for_item(self, item: int) -> Conversation | None:
        """None when nothing is known about the item."""
        budget = self.sizes.item_tokens
        reviewed = any(self.facts.reviews(item))
        if not (reviewed or self.facts.described[item]):
            return None
        shown = self._item(item, budget * 2 // 3 if reviewed else budget)
        left = budget - sum(map(self._count, shown.values()))
        reviews = self._fit((self._cut(review, budget // 4) for review in self.facts.reviews(item)), left)
        return self.prompts.render("item", **self._profile_values, **shown, reviews=reviews)

    def for_user(self, user: int, summaries: Sequence[str]) -> Conversation | None:
        """`summaries` has each item's profile, or nothing. None when nothing is known about the user's items."""
        entries = (
            self._entry(item, summaries[item] or self.facts.item(item, self.sizes.full), self.facts.review(edge))
            for edge, item in self.facts.history(user)
        )
        shown = self._user(user, entries, NOTHING)
        return self.prompts.render("user", **self._profile_values, **shown) if any(shown.values()) else None

    def for_verdict(self, user: int, item: int, score: str, without: int) -> Conversation:
        """No review is shown, since the user's own would give the answer away."""
        full, titles = self.sizes.full, self.facts.titles
        entries = (
            self._entry(other, self.facts.item(other, full) if full or not titles[other] else "")
            for _, other in self.facts.history(user, without)
        )
        shown = self._user(user, entries, without) | self._item(item, self.sizes.item_tokens)
        return self.prompts.render("judge", noun=self.facts.noun, score=score, **shown)

    def _item(self, item: int, budget: int) -> dict[str, str]:
        title = self._cut(self.facts.titles[item], budget // 2)
        facts = self._cut(self.facts.item(item, self.sizes.full), budget - self._count(title))
        return {"title": title, "facts": facts}

    def _user(self, user: int, entries: Iterable[str], without: int) -> dict[str, Any]:
        budget = self.sizes.history_tokens
        about = self._cut(self.facts.user(user), budget // 4)
        tastes = self._fit(self.facts.tastes(user, 10 if self.sizes.full else 3, without), budget // 3)
        left = budget - sum(map(self._count, [about, *tastes])) - len(tastes)
        return {"about": about, "tastes": tastes, "history": self._fit(filter(None, entries), left)}

    def _entry(self, item: int, description: str, review: str = "") -> str:
        """One line of a history."""
        title, budget = self.facts.titles[item], self._entry_tokens
        if not self.sizes.full:
            title, review = _FINAL_BRACKET.sub("", title), ""  # a year in brackets can cost more than the title
        entry = self._cut(": ".join(filter(None, [title, description])), budget * 2 // 3 if review else budget)
        return f"{entry} The user wrote: {self._cut(review, budget // 3)}" if review else entry

    def _fit(self, texts: Iterable[str], budget: int) -> list[str]:
        """The first texts, as many as fit with a separator each. The rest are never computed."""
        fitting = []
        for text in texts:
            budget -= self._count(text) + 1
            if budget < 0:
                break
            fitting.append(text)
        return fitting
