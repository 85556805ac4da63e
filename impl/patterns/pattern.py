"""Run a parsed pattern.

The engine never sees a Unicode class. Characters that the pattern cannot tell apart form one
*kind*; the text is rewritten to one letter per kind, and the pattern is spelled in those letters.
That pins the classes to our tables, and is much faster than classes of hundreds of ranges.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import regex

from tokspec.impl.errors import EncodeError, UnsupportedError, brief
from tokspec.impl.patterns.classes import Dialect
from tokspec.impl.patterns.syntax import Fragment, Part, parse
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CODE_SPACE, CharSet
from tokspec.spec import implements

Span = tuple[int, int]

BASE_SECONDS = 5.0
SECONDS_PER_CHARACTER = 2e-5


@dataclass(frozen=True)
class Pattern:
    """A regular expression with the meaning that it has in `dialect`."""

    source: str
    dialect: Dialect = "oniguruma"
    unicode: str = ucd.PATTERN_VERSION
    literal: str | None = None
    """The fixed text that the pattern stands for, when it was given as such."""

    def __post_init__(self) -> None:
        self.parsed  # noqa: B018 - refuse at load time, not at the first encode

    @classmethod
    def of_text(cls, text: str) -> Pattern:
        return cls("".join(f"\\x{{{ord(c):X}}}" for c in text), literal=text)

    @cached_property
    def parsed(self) -> Fragment:
        return _parse(self.source, self.dialect, self.unicode)

    @cached_property
    def matcher(self) -> Matcher:
        return _matcher(self.parsed)

    def spans(self, text: str) -> list[Span]:
        """Return where the pattern matches in `text`, left to right."""
        try:
            return self.matcher.spans(text)
        except (TimeoutError, MemoryError):
            raise EncodeError(
                f"the pattern {brief(self.source)} was stopped: it backtracks without end on "
                f"{brief(text, 30)} ({len(text):,} characters)"
            ) from None


def partition(sets: Iterable[CharSet]) -> list[CharSet]:
    """Divide all code points into the fewest kinds that no member of `sets` cuts through."""
    return list(_partition(frozenset(sets)))


@lru_cache(maxsize=64)
def _partition(distinct: frozenset[CharSet]) -> tuple[CharSet, ...]:
    edges = sorted({0, CODE_SPACE}.union(*(one.edges for one in distinct)))
    memberships = [0] * len(edges)
    for bit, one in enumerate(distinct):
        for low, high in one.ranges():
            for index in range(bisect_left(edges, low), bisect_left(edges, high + 1)):
                memberships[index] |= 1 << bit
    kinds: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for membership, (start, end) in zip(memberships, pairwise(edges), strict=False):
        kinds[membership].append((start, end - 1))
    return tuple(CharSet.from_ranges(ranges) for ranges in kinds.values())


class Matcher:
    """A compiled `Fragment`."""

    def __init__(self, fragment: Fragment) -> None:
        self.fragment, self.nullable = fragment, fragment.nullable
        self.kinds = partition(part for part in fragment.parts if isinstance(part, CharSet))
        # A back-reference compares actual characters, so it needs the text as it is.
        exact = any(isinstance(part, str) and part.startswith("\\g") for part in fragment.parts)
        self.letters = None if exact else _letters(tuple(self.kinds))
        try:
            self.compiled = regex.compile("".join(map(self.spell, fragment.parts)))
        except (regex.error, OverflowError) as error:
            raise UnsupportedError(f"a pattern is not reproduced: {error}") from None

    def spell(self, part: Part) -> str:
        if isinstance(part, str):
            return part
        if self.letters is not None:
            inside = (n for n, kind in enumerate(self.kinds) if chr(kind.edges[0]) in part)
            part = CharSet.of(map(chr, inside))
        return part.as_regex()

    @implements("PAT-1")
    def spans(self, text: str) -> list[Span]:
        subject = text if self.letters is None else text.translate(self.letters)
        seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
        if self.nullable:
            return list(self._spans_with_empty_matches(subject, seconds))
        return [found.span() for found in self.compiled.finditer(subject, timeout=seconds)]

    def _spans_with_empty_matches(self, subject: str, seconds: float) -> Iterator[Span]:
        at, last_end = 0, -1
        while at <= len(subject) and (found := self.compiled.search(subject, at, timeout=seconds)):
            start, end = found.span()
            if start == end == last_end:
                at += 1
            else:
                yield start, end
                at = last_end = end


@lru_cache(maxsize=64)
def _letters(kinds: Sequence[CharSet]) -> str:
    """Return a table for `str.translate` that gives each code point the number of its kind."""
    runs = sorted((*span, n) for n, kind in enumerate(kinds) for span in kind.ranges())
    return "".join(chr(n) * (high - low + 1) for low, high, n in runs)


_parse = lru_cache(maxsize=256)(parse)
_matcher = lru_cache(maxsize=160)(Matcher)
