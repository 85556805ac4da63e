"""Immutable sets of code points."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

CODE_SPACE = 0x110000


@dataclass(frozen=True)
class CharSet:
    """A set stored as its edges: membership flips at each one, starting outside."""

    edges: tuple[int, ...] = ()

    @classmethod
    def from_ranges(cls, ranges: Iterable[tuple[int, int]]) -> CharSet:
        """Build a set from inclusive ranges, which may overlap and come in any order."""
        edges: list[int] = []
        for low, high in sorted(ranges):
            if edges and low <= edges[-1]:
                edges[-1] = max(edges[-1], high + 1)
            else:
                edges += [low, high + 1]
        return cls(tuple(edges))

    @classmethod
    def of(cls, characters: Iterable[str]) -> CharSet:
        return cls.from_ranges((ord(c), ord(c)) for c in characters)

    @classmethod
    def parse(cls, spelling: str) -> CharSet:
        """Read hexadecimal ranges such as `41-5A 5F`."""
        ends = (item.split("-") for item in spelling.split())
        return cls.from_ranges((int(end[0], 16), int(end[-1], 16)) for end in ends)

    @classmethod
    def union(cls, sets: Iterable[CharSet]) -> CharSet:
        return cls.from_ranges(span for one in sets for span in one.ranges())

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Yield the inclusive ranges in order."""
        for start, end in zip(self.edges[::2], self.edges[1::2], strict=True):
            yield start, end - 1

    def as_regex(self) -> str:
        """Spell the set as a character class for Python's regex engines."""
        ends = (dict.fromkeys(map(chr, span)) for span in self.ranges())
        body = "".join("-".join(map(re.escape, both)) for both in ends)
        return f"[{body}]" if body else "(?!)"

    @cached_property
    def scanner(self) -> re.Pattern[str]:
        """A pattern that matches one member, for searching long text.

        Beyond the BMP the engine tries a class's ranges in turn. So it is first given one range
        for all of those, and the exact ones only for a character that has passed that test.
        """
        astral = ~BMP
        if len((self & astral).edges) <= 8:
            return re.compile(self.as_regex())
        return re.compile(f"{(self | astral).as_regex()}(?<!{(astral - self).as_regex()})")

    def __contains__(self, character: str) -> bool:
        return bisect_right(self.edges, ord(character)) % 2 == 1

    def __iter__(self) -> Iterator[str]:
        for low, high in self.ranges():
            yield from map(chr, range(low, high + 1))

    def __len__(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2])

    def __invert__(self) -> CharSet:
        edges = self.edges[1:] if self.edges[:1] == (0,) else (0, *self.edges)
        return CharSet(edges[:-1] if edges[-1] == CODE_SPACE else (*edges, CODE_SPACE))

    def __and__(self, other: CharSet) -> CharSet:
        few, many = sorted((self.edges, other.edges), key=len)
        edges: list[int] = []
        for start, end in zip(few[::2], few[1::2], strict=True):
            first, last = bisect_right(many, start), bisect_left(many, end)
            # An odd count of edges before a place means that the place is inside.
            edges += [start] * (first % 2) + [*many[first:last]] + [end] * (last % 2)
        return CharSet(tuple(edges))

    def __or__(self, other: CharSet) -> CharSet:
        return ~(~self & ~other)

    def __sub__(self, other: CharSet) -> CharSet:
        return self & ~other

    def __repr__(self) -> str:
        return f"<CharSet of {len(self)}>"


ANY = CharSet((0, CODE_SPACE))
ASCII = CharSet((0, 0x80))
BMP = CharSet((0, 0x10000))
SURROGATES = CharSet((0xD800, 0xE000))
SCALARS = ANY - SURROGATES
