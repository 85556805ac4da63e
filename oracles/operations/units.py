"""Convert positions in a text between code points and the units that engines count in."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

UNITS = {"char": "code points", "byte": "UTF-8 bytes", "utf16": "UTF-16 units"}
Spans = list[list[float]]
"""Starts and ends. A position inside a character is a fraction, so that none is rounded away."""


def _starts(text: str, unit: str) -> list[int]:
    """Return where each character starts in this unit, and then where the text ends."""
    if unit == "byte":
        return [0, *accumulate(len(character.encode()) for character in text)]
    return [0, *accumulate(1 + (character > "\uffff") for character in text)]


def to_code_points(text: str, spans: Iterable[Sequence[float]], unit: str) -> Spans:
    """A position outside the text stays as far outside it."""
    if unit == "char" or text.isascii():
        return [*map(list, spans)]
    starts = _starts(text, unit)

    def converted(position: float) -> float:
        at = max(bisect_right(starts, position) - 1, 0)
        rest = position - starts[at]
        if rest <= 0 or at == len(text):
            return at + rest
        return inside(at, rest, starts[at + 1] - starts[at])

    return [[*map(converted, span)] for span in spans]


def inside(index: int, units: float, size: int) -> float:
    """Return the position after some of the `size` units of a character."""
    return round(index + units / size, 2)


def from_code_points(text: str, spans: Iterable[Sequence[float]], unit: str) -> Spans:
    if unit == "char" or text.isascii():
        return [*map(list, spans)]
    starts = _starts(text, unit)

    def converted(position: float) -> float:
        at = min(max(int(position), 0), len(text))
        size = starts[at + 1] - starts[at] if 0 <= position < len(text) else 1
        return starts[at] + round((position - at) * size)

    return [[*map(converted, span)] for span in spans]
