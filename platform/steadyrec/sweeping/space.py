"""A search space: the methods to try, in order, and what may vary in each."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from steadyrec.console import say
from steadyrec.models.methods import recipe_for
from steadyrec.models.recipe import Recipe

Spread = CategoricalDistribution | IntDistribution | FloatDistribution
Obstacle = Callable[[Recipe], str | None]


@dataclass(frozen=True)
class Entry:
    """One method's part of the space. Its name is the method's, unless the file gave it another."""

    name: str
    method: str
    first: dict[str, Any]  # the first trial: the fixed settings, and the default of each searched one
    searched: dict[str, Spread]

    def recipe(self, settings: Mapping[str, Any] | None = None) -> Recipe:
        return recipe_for(self.method, {**self.first, **(settings or {})})

    def evidence_recipes(self) -> list[Recipe]:
        """Recipes whose evidence covers every trial that this entry can give, and their controls."""
        usual = needs(self.recipe())
        varying = {
            key: extremes(spread)
            for key, spread in self.searched.items()
            if any(needs(self.recipe({key: value})) != usual for value in extremes(spread))
        }
        recipes = [self.recipe(dict(zip(varying, each, strict=True))) for each in itertools.product(*varying.values())]
        return recipes + [control for recipe in recipes if recipe.uses_llm for control in recipe.controls().values()]

    def narrowed(self, obstacle: Obstacle) -> Self | str:
        """The entry without the choices that cannot run, or the reason why none of it can."""
        first, searched = dict(self.first), dict(self.searched)
        for key, spread in self.searched.items():
            if not isinstance(spread, CategoricalDistribution):
                continue
            choices = [choice for choice in spread.choices if not obstacle(self.recipe(first | {key: choice}))]
            if choices:
                searched[key] = CategoricalDistribution(choices)
                first[key] = first[key] if first[key] in choices else choices[0]
        return obstacle(self.recipe(first)) or replace(self, first=first, searched=searched)


@dataclass(frozen=True)
class Space:
    name: str
    entries: dict[str, Entry]
    objective: str
    trials: int
    seeds: int
    obstacle: Obstacle | None = None  # once narrowed; it may still rule out a control

    def narrowed(self, obstacle: Obstacle) -> tuple[Self, dict[str, str]]:
        """The part that can run, and the reason for each method that is left out."""
        found = {name: entry.narrowed(obstacle) for name, entry in self.entries.items()}
        entries = {name: each for name, each in found.items() if isinstance(each, Entry)}
        left_out = {name: each for name, each in found.items() if isinstance(each, str)}
        return replace(self, entries=entries, obstacle=obstacle), left_out

    def within(self, trials: int) -> Self:
        """The methods that this many trials reach. An LLM is not paid for the others."""
        return replace(self, entries=dict(itertools.islice(self.entries.items(), trials)))

    def evidence_recipes(self) -> list[Recipe]:
        recipes = (recipe for entry in self.entries.values() for recipe in entry.evidence_recipes())
        distinct = {needs(recipe): recipe for recipe in recipes}.values()
        return [recipe for recipe in distinct if not (self.obstacle and self.obstacle(recipe))]

    def identity(self) -> object:
        """All that decides the trials, as JSON. Defaults count: a release that changes them starts a new sweep."""
        return self.objective, [
            (name, entry.method, entry.recipe().values(), {key: repr(each) for key, each in entry.searched.items()})
            for name, entry in self.entries.items()
        ]


def say_left_out(reasons: Mapping[str, str]) -> None:
    """A line for each reason."""
    for reason in dict.fromkeys(reasons.values()):
        say(f"Left out {', '.join(name for name in reasons if reasons[name] == reason)}: {reason.rstrip('.')}.")


def needs(recipe: Recipe) -> tuple[object, ...]:
    """Recipes that agree in this read the same evidence."""
    return recipe.text_source, recipe.causal, judged(recipe)


def judged(recipe: Recipe) -> tuple[float, int] | None:
    """How many edges and additions the recipe puts before the LLM, if it puts any."""
    views = recipe.views
    return (views.candidates, views.additions) if views and views.edits == "llm" else None


def extremes(spread: Spread) -> Iterable[Any]:
    """Every choice of a list, or the two ends of a range."""
    return spread.choices if isinstance(spread, CategoricalDistribution) else (spread.low, spread.high)
