"""Say which characters of a step's input each character of its output stems from."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from tokspec.spec import implements

Span = tuple[int, int]
"""A start, and an end that is not included."""


def unchanged(start: int, end: int) -> list[Span]:
    return [(at, at + 1) for at in range(start, end)]


@implements("OFF-2")
def prefixed(text: str, result: str) -> list[Span]:
    """Align `result`, which has a character for each of `text` and may have a prefix."""
    return [(0, 1)] * (len(result) - len(text)) + unchanged(0, len(text))


@implements("OFF-3")
def in_order(uses: Iterable[int]) -> Iterator[Span]:
    """Give each character the next one of the input, and use up as many as `uses` says.

    One that uses none gets the last that was used.
    """
    at = 0
    for count in uses:
        yield (at, at + 1) if count else (max(at - 1, 0), at)
        at += count


def leading(sources: Iterable[Span], lead: int) -> int:
    """Return how many characters at the start stem from the first `lead` of the input."""
    return sum(1 for _ in takewhile(lambda source: source[0] < lead, sources))


def estimated(text: str, result: str) -> list[Span]:
    """Align the ends that the two share, for a step that does not say what it did."""
    head = _shared(text, result)
    tail = _shared(text[head:][::-1], result[head:][::-1])
    end = len(text) - tail
    start = head if head < end else max(head - 1, 0)
    changed = [(start, max(end, min(start + 1, len(text))))] * (len(result) - head - tail)
    return unchanged(0, head) + changed + unchanged(end, len(text))


def _shared(one: str, other: str) -> int:
    size = min(len(one), len(other))
    return next((at for at in range(size) if one[at] != other[at]), size)
