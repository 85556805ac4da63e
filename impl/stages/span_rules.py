"""The choices that bear on offsets alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from tokspec.impl.stages import byte_table
from tokspec.impl.stages.alignment import Span
from tokspec.impl.unicode import ucd
from tokspec.spec import implements

_SPACES = frozenset(ucd.WHITE_SPACE + byte_table.spell(b" "))


@dataclass(frozen=True)
class SpanRules:
    """Each is off in tokenizers. On, it gives the other answer that its clause allows."""

    exact_rewrites: bool = False
    """A character that is made of several covers them all (OFF-3)."""
    exact_tokens: bool = False
    """A token covers the characters that it was made of, and no others (OFF-5)."""
    exact_trimming: bool = False
    """Only whitespace of the text is trimmed (OFF-6)."""


@implements("OFF-6")
@dataclass(frozen=True)
class Trim:
    """A post-processor that takes the spaces at a token's ends out of its span."""

    add_prefix_space: bool
    after_prefix: bool = False
    """Whether an earlier post-processor has joined its prefix to the text's tokens."""

    def apply(self, span: Span, spelling: str, *, is_first: bool) -> Span:
        start, end = span
        leading, trailing = _spaces(iter(spelling)), _spaces(reversed(spelling))
        if not (self.add_prefix_space and leading == 1 and (is_first or start == 0)):
            start = min(start + leading, end)
        return start, max(end - trailing, start) if trailing <= end else end


def _spaces(characters: Iterator[str]) -> int:
    return sum(1 for _ in takewhile(_SPACES.__contains__, characters))


@implements("OFF-6")
def only_whitespace_trimmed(text: str, whole: Span, trimmed: Span) -> Span:
    """Give back to a trimmed span whatever was taken that is not whitespace."""
    covered = text[whole[0] : whole[1]]
    start = min(trimmed[0], whole[1] - len(covered.lstrip(ucd.WHITE_SPACE)))
    return start, max(trimmed[1], whole[0] + len(covered.rstrip(ucd.WHITE_SPACE)))
