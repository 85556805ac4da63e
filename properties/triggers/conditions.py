"""Conditions on an input, each as a test and as words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Protocol

from tokspec.impl.errors import brief
from tokspec.oracles.operations import Input
from tokspec.properties.triggers.symbols import Alphabet, Symbol, SymbolClass

_SHORTEST_LITERAL = 3
_MOST_CLASSES = 4
_MOST_NAMED = 10
_MOST_EXCEPTIONS = 4


class Condition(Protocol):
    """What is true of the inputs on which an engine fails."""

    def matches(self, input: Input) -> bool: ...

    def describe(self) -> str:
        """Return the words that follow "Fails when"."""


def listed(names: Sequence[str], last: str = "or") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Choice:
    """The symbols that may stand at one place."""

    classes: tuple[SymbolClass, ...] = ()
    also: tuple[Symbol, ...] = ()
    but: tuple[Symbol, ...] = ()
    is_negated: bool = False
    """Whether it is all the other symbols."""

    def __contains__(self, symbol: Symbol) -> bool:
        in_class = any(one.contains(symbol) for one in self.classes)
        return (symbol in self.also or (in_class and symbol not in self.but)) != self.is_negated

    def __bool__(self) -> bool:
        return bool(self.classes or self.also)

    def describe(self, alphabet: Alphabet) -> str:
        names = [*(one.name for one in self.classes), *map(alphabet.name, self.also)]
        but = f" other than {listed([*map(alphabet.name, self.but)])}" * bool(self.but)
        said = f"({listed(names)}{but})" if len(names) > 2 else listed(names) + but
        return "anything but " * self.is_negated + said

    @classmethod
    def fitting(cls, fails: dict[Symbol, bool], classes: Sequence[SymbolClass]) -> "Choice":
        """Return few classes and symbols that take in what fails, and nothing that does not."""
        direct = cls._taking_in(fails, classes)
        passes = {symbol: not failed for symbol, failed in fails.items()}
        if sum(fails.values()) <= len(fails) / 2 or not any(passes.values()):
            return direct
        negated = replace(cls._taking_in(passes, classes), is_negated=True)

        def cost(one: Choice) -> tuple[int, int]:
            errors = sum((symbol in one) != failed for symbol, failed in fails.items())
            return errors, len(one.classes) + len(one.also) + len(one.but)

        return min(direct, negated, key=cost)

    @classmethod
    def _taking_in(cls, fails: dict[Symbol, bool], classes: Sequence[SymbolClass]) -> "Choice":
        left = [symbol for symbol in fails if fails[symbol]]
        options = []
        for one in classes:
            members = [*filter(one.contains, fails)]
            passing = [symbol for symbol in members if not fails[symbol]]
            if len(passing) <= min(_MOST_EXCEPTIONS, len(members) // 10):
                options.append((one, {*members}, passing))
        chosen, but = list[SymbolClass](), list[Symbol]()
        while len(chosen) < _MOST_CLASSES and options:
            # Of classes that take in as many, the one with the fewest exceptions, then the first.
            one, taken, passing = max(options, key=lambda o: (len(o[1] & {*left}), -len(o[2])))
            if len(taken & {*left}) < 3 or len({*but, *passing}) > _MOST_EXCEPTIONS:
                break
            chosen.append(one)
            but += [symbol for symbol in passing if symbol not in but]
            left = [symbol for symbol in left if symbol not in taken]
        return cls(tuple(chosen), tuple(left[:_MOST_NAMED]), tuple(but))


@dataclass(frozen=True)
class Part:
    """One symbol of a pattern, or a run of them."""

    choice: Choice
    count: int = 1

    def is_one_character(self) -> bool:
        only = self.choice.also[:1]
        return self.count == 1 and self.choice == Choice(also=only) and isinstance(only[0], str)


@dataclass(frozen=True)
class Pattern:
    """Parts that follow each other in an input."""

    alphabet: Alphabet = field(compare=False)
    parts: tuple[Part, ...]
    before: Choice | None = None
    """What may come directly before them, unless nothing does. None is anything."""
    after: Choice | None = None

    def matches(self, input: Input) -> bool:
        symbols = self.alphabet.split(input)
        starts = {
            at for at in range(len(symbols) + 1) if self._allows(self.before, symbols, at - 1)
        }
        for part in self.parts:
            members = {symbol for symbol in {*symbols} if symbol in part.choice}
            ends, run = set(), 0
            for at, symbol in enumerate(symbols, 1):
                run = run + 1 if symbol in members else 0
                if run >= part.count and at - part.count in starts:
                    ends.add(at)
            starts = ends
        return any(self._allows(self.after, symbols, at) for at in starts)

    def _allows(self, choice: Choice | None, symbols: list[Symbol], at: int) -> bool:
        return choice is None or not 0 <= at < len(symbols) or symbols[at] in choice

    def describe(self) -> str:
        whole = f"the {self.alphabet.whole}"
        if not self.parts:
            return f"{whole} is empty"
        parts = ", then ".join(self._parts())
        is_first, is_last = (one is not None and not one for one in (self.before, self.after))
        verb = "is just" if is_first and is_last else "begins with" if is_first else "has"
        said = f"{whole} {'ends with' if is_last and not is_first else verb} {parts}"
        if self.before:
            said += f", at the start or after {self.before.describe(self.alphabet)}"
        if self.after:
            said += f"{', and' if self.before else ','} at the end or before "
            said += self.after.describe(self.alphabet)
        return said

    def _parts(self) -> Iterator[str]:
        """Characters that follow each other and can be no others are shown as one text."""
        for is_literal, same in groupby(self.parts, key=Part.is_one_character):
            parts = [*same]
            if is_literal and len(parts) >= _SHORTEST_LITERAL:
                yield brief("".join(part.choice.also[0] for part in parts))
            else:
                yield from map(self._part, parts)

    def _part(self, part: Part) -> str:
        one = part.choice.describe(self.alphabet)
        return one if part.count == 1 else f"{part.count:,} in a row that are each {one}"


@dataclass(frozen=True)
class Feature:
    """Something that is true of an input as a whole."""

    words: str
    matches: Callable[[Input], bool] = field(compare=False)

    def describe(self) -> str:
        return self.words
