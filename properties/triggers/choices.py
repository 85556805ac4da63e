"""The symbols that may stand at one place of a pattern, fitted to those that were tried there."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tokspec.properties.triggers.character_classes import SymbolClass
from tokspec.properties.triggers.conditions import listed
from tokspec.properties.triggers.symbols import Alphabet, Symbol

_MOST_CLASSES = 4
_MOST_NAMED = 10
_MOST_EXCEPTIONS = 4
_LEAST_MEMBERS = 3
_STRAYS = 0.03
"""Beside a class, so small a share of the symbols is not worth naming, unless they are ASCII."""


@dataclass(frozen=True)
class Choice:
    """Classes and single symbols, with exceptions."""

    classes: tuple[SymbolClass, ...] = ()
    also: tuple[Symbol, ...] = ()
    but: tuple[Symbol, ...] = ()
    is_negated: bool = False
    """Whether it is all the other symbols."""
    is_vague: bool = field(default=False, compare=False)
    """Whether more symbols belong in it than it names, as no class takes them in."""
    _members: dict[Symbol, bool] = field(default_factory=dict, init=False, compare=False)

    def __contains__(self, symbol: Symbol) -> bool:
        if (found := self._members.get(symbol)) is None:
            in_class = symbol not in self.but and any(c.contains(symbol) for c in self.classes)
            found = self._members[symbol] = (symbol in self.also or in_class) != self.is_negated
        return found

    def __bool__(self) -> bool:
        return bool(self.classes or self.also or self.is_negated)

    def describe(self, alphabet: Alphabet) -> str:
        names = [*(one.name for one in self.classes), *map(alphabet.name, self.also)]
        if not names:
            return "anything"
        but = f" other than {listed([*map(alphabet.name, self.but)])}" * bool(self.but)
        has_its_own_or = any(" or " in name for name in names[:-1])
        said = (", or ".join(names) if has_its_own_or else listed(names)) + but
        is_long = has_its_own_or or len(names) > 2 or (self.is_negated and (len(names) > 1 or but))
        return "anything but " * self.is_negated + (f"({said})" if is_long else said)


ANYTHING, NOTHING = Choice(is_negated=True), Choice()


def fitting(fails: dict[Symbol, bool], classes: Sequence[SymbolClass]) -> Choice:
    """Return few classes and symbols that take in what fails, and nothing that does not."""
    direct = _taking_in(fails, classes)
    is_short = len(direct.classes) + len(direct.also) <= _MOST_CLASSES or not direct.classes
    if sum(fails.values()) <= max(len(fails) / 2 * is_short, _LEAST_MEMBERS):
        return direct
    passes = {symbol: not failed for symbol, failed in fails.items()}
    negated = replace(_taking_in(passes, classes), is_negated=True)

    def cost(one: Choice) -> float:
        errors = sum((symbol in one) != failed for symbol, failed in fails.items())
        return errors + len(one.classes) + len(one.also) + len(one.but)

    return min(direct, negated, key=cost)


def narrowest(fails: dict[Symbol, bool], classes: Sequence[SymbolClass]) -> Choice | None:
    """Return the first class that has all that fail and none that passes, however few they are."""
    fits = (c for c in classes if all(bool(c.contains(s)) == failed for s, failed in fails.items()))
    return next((Choice((one,)) for one in fits), None)


def _taking_in(fails: dict[Symbol, bool], classes: Sequence[SymbolClass]) -> Choice:
    failing = [symbol for symbol in fails if fails[symbol]]
    left, options = {*failing}, []
    for one in classes if len(left) >= _LEAST_MEMBERS else ():
        members = [*filter(one.contains, fails)]
        passing = [symbol for symbol in members if not fails[symbol]]
        if len(passing) <= min(_MOST_EXCEPTIONS, len(members) // 10):
            options.append((one, {*members}, passing))
    chosen, but = list[SymbolClass](), list[Symbol]()
    while len(chosen) < _MOST_CLASSES and options:
        one, taken, passing = max(options, key=lambda o: len(o[1] & left) - len(o[2]))
        if len(taken & left) < _LEAST_MEMBERS or len({*but, *passing}) > _MOST_EXCEPTIONS:
            break
        chosen.append(one)
        but += [symbol for symbol in passing if symbol not in but]
        left -= taken
    named = [symbol for symbol in failing if symbol in left]
    if chosen and len(named) <= _STRAYS * len(failing):
        named = [one for one in named if one == failing[0] or str(one).isascii()]
    if len(but) <= _STRAYS * len(failing):
        but = [one for one in but if str(one).isascii()]
    return Choice(
        tuple(chosen), tuple(named[:_MOST_NAMED]), tuple(but), is_vague=len(named) > _MOST_NAMED
    )
