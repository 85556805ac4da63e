"""Make fresh inputs that meet a pattern, amid ordinary symbols."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from tokspec.oracles.operations import Input
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.triggers.choices import Choice
from tokspec.properties.triggers.patterns import FREE, Side, SymbolPattern
from tokspec.properties.triggers.symbols import Alphabet, Symbol

_MOST_RARE = 300
_TRIES_FOR_AN_EDGE = 30
"""Most inputs that have a pattern have no token across its edge."""


class Instance(NamedTuple):
    """Where a pattern stands in a fresh input."""

    start: int
    text: str


class Instances:
    """Draws from `alphabet`'s symbols, and from those that were `tried` in finding the pattern."""

    def __init__(self, alphabet: Alphabet, tried: Sequence[Symbol]) -> None:
        self._alphabet, self._random = alphabet, Random(0)
        self._every = distinct([*alphabet.many, *tried])
        self._drawn: dict[Choice, list[Symbol]] = {}

    def of(self, pattern: SymbolPattern, wanted: int) -> dict[Input, Instance]:
        alphabet, made = self._alphabet, dict[Input, Instance]()
        for _ in range(
            wanted * (_TRIES_FOR_AN_EDGE if pattern.edge else 2 + 6 * pattern.needs_known_words)
        ):
            before, core = self._side(pattern.before)[::-1], [*self._core(pattern)]
            input = alphabet.join([*before, *core, *self._side(pattern.after, is_after=True)])
            start = len(alphabet.join(before))
            if input in made or (pattern.edge and not pattern.edge.can_show(input, start)):
                continue
            if pattern.matches(input):
                made[input] = Instance(start, alphabet.text_of(core))
            if len(made) == wanted:
                break
        return made

    def _core(self, pattern: SymbolPattern) -> Iterator[Symbol]:
        if tied := next((part.choice for part in pattern.parts if part.is_tied), None):
            pattern = pattern.tied_to(*self._some(tied, 1))
        for part in pattern.parts:
            yield from self._some(part.choice, part.count)
            yield from self._some(part.more, self._random.randrange(5))

    def _side(self, side: Side, *, is_after: bool = False) -> list[Symbol]:
        """Return the symbols on one side, the nearest first."""
        skipped = self._some(side.skipped, self._random.randrange(5))
        if not side.next or self._random.random() < 0.15:
            return skipped
        scrap = self._alphabet.scrap(self._random)
        return [*skipped, *self._some(side.next, side != FREE), *scrap[:: 1 if is_after else -1]]

    def _some(self, choice: Choice, count: int) -> list[Symbol]:
        if choice not in self._drawn:
            self._drawn[choice] = self._members(choice)
        return self._random.choices(members, k=count) if (members := self._drawn[choice]) else []

    def _members(self, choice: Choice) -> list[Symbol]:
        """Return some of them, of which about half are common ones if it has any."""
        rare = (
            [one for one in self._every if one in choice]
            if choice.classes or choice.is_negated
            else []
        )
        common = [one for one in (*self._alphabet.many[:128], *choice.also) if one in choice]
        return [*self._random.sample(rare, min(len(rare), _MOST_RARE)), *common * 3]
