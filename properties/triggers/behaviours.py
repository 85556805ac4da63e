"""Decide which conditions are taken to show one bug."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokspec.properties.cases import Case
from tokspec.properties.triggers.effects import Effect
from tokspec.properties.triggers.generalizing import Tested
from tokspec.properties.triggers.patterns import SymbolPattern
from tokspec.properties.triggers.symbols import Symbol


@dataclass(frozen=True)
class Observed:
    """A condition that has held, with its smallest case and what the engine does under it."""

    tested: Tested
    case: Case
    symbols: Sequence[Symbol]
    """Those of the case."""
    effect: Effect
    """What the fresh inputs have in common, which other bugs in them can blur."""
    effect_on_case: Effect

    @property
    def kind(self) -> str:
        return self.effect.kind or self.effect_on_case.kind

    def describe(self) -> str:
        """Return the words that follow "Fails"."""
        condition, effect = self.tested.condition, self.effect.exact or self.effect.general
        if isinstance(condition, SymbolPattern) and condition.edge:
            effect = f"{effect or 'splits it otherwise'}, wherever that changes the tokens"
        said = f"; the engine {effect}"
        if not effect:
            effect = self.effect_on_case.exact or self.effect_on_case.general
            said = f"; on the smallest such input, the engine {effect}"
        return condition.describe() + said * bool(effect) + "."

    def needs_a_symbol_of(self, other: "Observed") -> bool:
        """Say whether the other's case has a symbol that this names, as opposed to any letter."""
        if not isinstance(pattern := self.tested.condition, SymbolPattern):
            return False
        ordinary = pattern.alphabet.ordinary[:2]
        narrow = (p.choice for p in pattern.parts if not all(one in p.choice for one in ordinary))
        return any(symbol in choice for choice in narrow for symbol in other.symbols)


def _are_one_bug(one: Observed, other: Observed) -> bool:
    """Two are taken for one unless both the inputs and the effects tell them apart."""
    if one.needs_a_symbol_of(other) and other.needs_a_symbol_of(one):
        return True
    if one.effect.exact and other.effect.exact:
        return one.effect.exact == other.effect.exact
    kinds = {one.kind, other.kind}
    return len(kinds) == 1 or "" in kinds


def by_behaviour(found: Sequence[Observed]) -> list[list[Observed]]:
    """Return the conditions in groups of one bug each, in the order in which they were found."""
    groups: list[list[Observed]] = []
    for one in found:
        joined = [group for group in groups if any(_are_one_bug(one, old) for old in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(old for group in joined for old in group), one])
    ordered = (sorted(group, key=found.index) for group in groups)
    return sorted(ordered, key=lambda group: found.index(group[0]))
