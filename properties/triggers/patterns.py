"""A condition on symbols that follow each other in an input, as a test and as words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from tokspec.impl.errors import brief
from tokspec.oracles.operations import Input
from tokspec.properties.triggers.choices import ANYTHING, NOTHING, Choice
from tokspec.properties.triggers.edges import Edge
from tokspec.properties.triggers.symbols import Alphabet, Symbol

_SHORTEST_LITERAL = 3
_LONGEST_LITERAL = 60
_MOST_PLACES_TRIED = 50


@dataclass(frozen=True)
class PatternItem:
    """One symbol of a pattern, or a run of them."""

    choice: Choice
    count: int = 1
    more: Choice = NOTHING
    """What may stand between it and the next part, any number of times."""
    is_tied: bool = False
    """Whether it is one symbol throughout, and the same as every other tied part."""

    @property
    def spellings(self) -> tuple[str, ...]:
        """The character that it is, in one case or in both. Empty if it may be any other."""
        only = self.choice.also
        if self != PatternItem(Choice(also=only)) or not all(isinstance(c, str) for c in only):
            return ()
        return only if len({c.lower() for c in only}) == 1 == len(only[0]) else ()


@dataclass(frozen=True)
class Side:
    """What lies before a pattern, or after it. The end of the input will always do."""

    next: Choice = ANYTHING
    skipped: Choice = NOTHING
    """What may stand in between, any number of times."""

    @property
    def is_vague(self) -> bool:
        return self.next.is_vague or self.skipped.is_vague

    def allows(self, symbols: Sequence[Symbol]) -> list[bool]:
        """Say of each place whether the symbols up to it may be this side."""
        found = [True]
        for symbol in symbols:
            found.append(found[-1] if symbol in self.skipped else symbol in self.next)
        return found


FREE, END = Side(), Side(NOTHING)


@dataclass(frozen=True)
class SymbolPattern:
    """Parts that follow each other in an input."""

    alphabet: Alphabet = field(compare=False)
    parts: tuple[PatternItem, ...]
    before: Side = FREE
    after: Side = FREE
    edge: Edge | None = None
    """If set, it is met only where this would change the ids. The parts are single characters."""
    needs_known_words: bool = False
    """Whether it is met only in a word that gives no unk token, as that would hide the fault."""

    @property
    def is_vague(self) -> bool:
        inner = (choice.is_vague for part in self.parts for choice in (part.choice, part.more))
        return self.before.is_vague or self.after.is_vague or any(inner)

    def matches(self, input: Input) -> bool:
        symbols = self.alphabet.split(input)
        ends = (end for one in self._untied(symbols) for end in one._ends(symbols))
        if self.needs_known_words:
            ends = (end for end in ends if self.alphabet.is_known_word(symbols, end - 1))
        if self.edge is None:
            return next(ends, None) is not None
        starts = sorted(end - len(self.parts) for end in ends)[:_MOST_PLACES_TRIED]
        text = "".join(symbols)
        return any(self.edge.can_show(text, len("".join(symbols[:at]))) for at in starts)

    def simpler(self) -> Iterator["SymbolPattern"]:
        """Yield it without each thing that may stand any number of times, or is unclear."""
        if self.before.is_vague:
            yield replace(self, before=FREE)
        if self.after.is_vague:
            yield replace(self, after=FREE)
        for at, part in enumerate(self.parts):
            if part.more:
                parts = (*self.parts[:at], replace(part, more=NOTHING), *self.parts[at + 1 :])
                yield replace(self, parts=parts)
        if self.before.skipped:
            yield replace(self, before=Side(self.before.next))
        if self.after.skipped:
            yield replace(self, after=Side(self.after.next))

    def tied_to(self, symbol: Symbol) -> "SymbolPattern":
        one = Choice(also=(symbol,))
        parts = (replace(p, choice=one, is_tied=False) if p.is_tied else p for p in self.parts)
        return replace(self, parts=tuple(parts))

    def _untied(self, symbols: Sequence[Symbol]) -> Iterator["SymbolPattern"]:
        if tied := next((part.choice for part in self.parts if part.is_tied), None):
            return (self.tied_to(one) for one in dict.fromkeys(symbols) if one in tied)
        return iter([self])

    def _ends(self, symbols: Sequence[Symbol]) -> set[int]:
        places = {*range(len(symbols) + 1)}
        if self.before != FREE:
            places = {at for at, allows in enumerate(self.before.allows(symbols)) if allows}
        for part in self.parts:
            members = {one for one in {*symbols} if one in part.choice}
            if not places or not members:
                return set()
            ends, run = set(), 0
            for at, symbol in enumerate(symbols, 1):
                run = run + 1 if symbol in members else 0
                is_end = run >= part.count and at - part.count in places
                if is_end or (at - 1 in ends and symbol in part.more):
                    ends.add(at)
            places = ends
        if self.after == FREE or not places:
            return places
        allowed = self.after.allows(symbols[::-1])[::-1]
        return {at for at in places if allowed[at]}

    def describe(self) -> str:
        whole, before, after = f"when the {self.alphabet.whole}", self.before, self.after
        if not self.parts:
            return f"{whole} is empty"
        if self == SymbolPattern(self.alphabet, (PatternItem(ANYTHING),)):
            return f"{whole} is not empty"
        parts = ", then ".join(self._parts())
        if before == after and before.skipped and not before.next:
            only = before.skipped.describe(self.alphabet)
            if self.parts == (PatternItem(before.skipped),):
                return f"{whole} is not empty and has nothing but {only}"
            return f"{whole} has {parts}, and besides that nothing but {only}"
        verb = {(True, True): "is just", (True, False): "begins with", (False, True): "ends with"}
        sides = [self._side(before, "start", "after"), self._side(after, "end", "before")]
        said = f"{whole} {verb.get((before == END, after == END), 'has')} {parts}"
        known = "in a word that gives no unk token" * self.needs_known_words
        return ", ".join(filter(None, [said, ", and ".join(filter(None, sides)), known]))

    def _side(self, side: Side, end: str, beside: str) -> str:
        if side in (FREE, END):
            return ""
        skipped = side.skipped.describe(self.alphabet)
        if not side.next:
            return f"with nothing {'before' if end == 'start' else 'after'} that but {skipped}"
        is_any = side.next == ANYTHING
        said = f"at the {end} or {beside} {side.next.describe(self.alphabet)}" * (not is_any)
        return said + f", not counting {skipped}" * bool(said and side.skipped)

    def _parts(self) -> Iterator[str]:
        """Characters that follow each other and can be no others are shown as one text."""
        tied = [at for at, part in enumerate(self.parts) if part.is_tied]
        for is_literal, same in groupby(enumerate(self.parts), key=lambda p: bool(p[1].spellings)):
            parts = dict(same)
            if is_literal and len(parts) >= _SHORTEST_LITERAL:
                text = "".join(part.spellings[0] for part in parts.values())
                in_any_case = any(part.spellings[1:] for part in parts.values())
                yield brief(text, _LONGEST_LITERAL) + " in either case" * in_any_case
            else:
                yield from (self._part(part, at in tied[1:]) for at, part in parts.items())

    def _part(self, part: PatternItem, is_repeated: bool) -> str:
        said = "the same again" if is_repeated else part.choice.describe(self.alphabet)
        if part.count > 1:
            same = "the same, and " * part.is_tied
            said = f"{part.count:,} in a row that are {same}each {said}"
        if part.more == part.choice and part.count == 1 and not part.is_tied:
            return f"{said}, once or more"
        if part.more == ANYTHING:
            return f"{said}, then anything or nothing"
        return said + f", then any number of {part.more.describe(self.alphabet)}" * bool(part.more)
