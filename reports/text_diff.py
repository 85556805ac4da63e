"""Cut two texts, such as two prompts, into the spans that they share and those that differ."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from tokspec.reports.alignment import common_prefix

# A mark that starts inside a word or a special token is hard to read.
_WORDS = re.compile(r"<[^<>\s]{1,40}>|[A-Za-z0-9_]{1,24}|.", re.DOTALL)
_MOST_WORDS_MATCHED = 500
_SHORTEST_SHARED = 4
_SHARED_AT_AN_END = 80
_DIFFERING_AT_AN_END = 300


@dataclass(frozen=True)
class Span:
    """A part of one text. A long one has `omitted` characters between its `head` and `tail`."""

    differs: bool
    head: str
    omitted: int = 0
    tail: str = ""


def spans(left: str, right: str) -> tuple[list[Span], list[Span]]:
    """Return as many spans for each text. One is empty where only the other text has something."""
    pairs = [pair for pair in _pairs(_WORDS.findall(left), _WORDS.findall(right)) if any(pair)]
    return (
        [_shortened(own, differs=own != other) for own, other in pairs],
        [_shortened(own, differs=own != other) for other, own in pairs],
    )


def _pairs(left: list[str], right: list[str]) -> list[tuple[str, str]]:
    start = common_prefix(left, right)
    shared_end = common_prefix(left[start:][::-1], right[start:][::-1])
    before, after = "".join(left[:start]), "".join(left[len(left) - shared_end :])
    middles = (words[start : len(words) - shared_end] for words in (left, right))
    return [(before, before), *_matched(*middles), (after, after)]


def _matched(left: list[str], right: list[str]) -> list[tuple[str, str]]:
    """Pair up what lies between the first difference and the last. Matching is quadratic."""
    pairs, done_left, done_right = [], 0, 0
    if max(len(left), len(right)) <= _MOST_WORDS_MATCHED:
        for a, b, size in SequenceMatcher(None, left, right, False).get_matching_blocks():
            # Unrelated texts share spaces and short words by chance.
            if len(shared := "".join(left[a : a + size])) >= _SHORTEST_SHARED:
                pairs.append(("".join(left[done_left:a]), "".join(right[done_right:b])))
                pairs.append((shared, shared))
                done_left, done_right = a + size, b + size
    return [*pairs, ("".join(left[done_left:]), "".join(right[done_right:]))]


def _shortened(text: str, *, differs: bool) -> Span:
    kept = _DIFFERING_AT_AN_END if differs else _SHARED_AT_AN_END
    if len(text) <= 3 * kept:
        return Span(differs, text)
    return Span(differs, text[:kept], len(text) - 2 * kept, text[-kept:])
