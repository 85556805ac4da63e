"""Fast versions of the normalizers that take most time, as plain functions of text.

Each is used only for a step of exactly its class, so that a subclass keeps its behaviour.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import compress, count, pairwise
from operator import eq, methodcaller

from tokspec.impl.fast.memo import Memo, TextMemo
from tokspec.impl.stages import normalizers
from tokspec.impl.stages.alignment import Span
from tokspec.impl.stages.charsmap import Charsmap, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.steps import Rewrite
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet

Change = Callable[[str], str]

# What these make of an ASCII character is ASCII, and does not depend on its neighbours.
_BY_CHARACTER = (
    normalizers.BertCleanup,
    normalizers.Lowercase,
    normalizers.Nmt,
    normalizers.NormalForm,
    normalizers.PadIdeographs,
    normalizers.StripMarks,
)
IN_ORDER = (
    *_BY_CHARACTER,
    normalizers.Prepend,
    normalizers.Replace,
    normalizers.SpellBytes,
    normalizers.Strip,
    Precompiled,
    SentencePieceNormalizer,
)
"""The classes whose `sources` never go backwards in the text, unless they are to be exact."""


def chain_of(steps: Sequence[Rewrite]) -> Change | None:
    """Return a function that applies `steps` in turn to text that is not empty, or None."""
    changes = [apply_of(step) for step in steps]
    if len(changes) < 2:
        return changes[0] if changes else None

    def in_turn(text: str) -> str:
        for change in changes:
            text = text and change(text)
        return text

    if not all(type(step) in _BY_CHARACTER for step in steps):
        return in_turn
    table = Memo[int, str | None](lambda point: in_turn(chr(point)) or None)
    return lambda text: text.translate(table) if text.isascii() else in_turn(text)


def apply_of(step: Rewrite) -> Change:
    """Return a function equal to `step.apply` on text that is not empty."""
    if type(step) is normalizers.Prepend:
        return step.prefix.__add__
    if type(step) is normalizers.Replace and step.pattern.literal:
        return methodcaller("replace", step.pattern.literal, step.content)
    if type(step) is Precompiled:
        return _precompiled(step)
    if type(step) is SentencePieceNormalizer and not step.protected:
        return _sentencepiece(step)
    return step.apply


def sources_of(step: Rewrite) -> Callable[[str, str], list[Span] | None]:
    """Return a function equal to `step.sources`, but for None where each character stays put."""
    stays_put = _stays_put(step)
    return lambda text, result: (
        None if stays_put(text, result) else step.sources(text, result, exact=False)
    )


def _stays_put(step: Rewrite) -> Callable[[str, str], bool]:
    if type(step) is normalizers.NormalForm:
        return eq
    if type(step) is Precompiled:
        sizes = Memo[str, int](lambda character: len(step.charsmap.alone(character)))
        return lambda text, _: not _has_cluster(text) and {*map(sizes.__getitem__, text)} == {1}
    is_one_for_one = (
        type(step) is normalizers.Replace
        and len(step.pattern.literal or "") == len(step.content) == 1
    )
    if is_one_for_one or type(step) in _BY_CHARACTER:  # none of them both adds and deletes
        return lambda text, result: len(text) == len(result)
    return lambda text, result: False


def _has_cluster(text: str) -> bool:
    return "\r\n" in text if text.isascii() else bool(_clusters().search(text))


@cache
def _clusters() -> re.Pattern[str]:
    """Match the characters without which no grapheme cluster of under 6 bytes has two."""
    classes = ucd.grapheme_classes()
    names = ("Extend", "ZWJ", "SpacingMark", "Prepend", "CR", "L", "V", "T")
    return CharSet.union(classes[name] for name in names).scanner


@lru_cache(maxsize=8)
def _precompiled(step: Precompiled) -> Change:
    """Rewrite character by character, but for stretches in which a short cluster may be."""
    alone = Memo[int, str](lambda point: step.charsmap.alone(chr(point)))
    stretches, clusters = TextMemo(step.apply), _clusters()

    def apply(text: str) -> str:
        if not _has_cluster(text):
            return text.translate(alone)
        out: list[str] = []
        start = end = 0
        for found in clusters.finditer(text):
            at = found.start()  # a stretch takes in the characters on either side
            if at > end:
                out += stretches[text[start:end]], text[end : at - 1].translate(alone)
                start = at - 1
            end = at + 2
        return "".join([*out, stretches[text[start:end]], text[end:].translate(alone)])

    return apply


class _Rules:
    """Tells the places where a rule of several characters may begin from the rest."""

    def __init__(self, charsmap: Charsmap) -> None:
        self.charsmap = charsmap
        self.alone = Memo[str, str](charsmap.alone)
        self.continues = Memo[tuple[str, str], bool](charsmap.begins_a_key)

    def segments(self, text: str) -> list[str]:
        found: list[str] = []
        done = 0
        for at in compress(count(), map(self.continues.__getitem__, pairwise(text))):
            if at >= done and (rules := list(self.charsmap.rules_at(text, at))):
                found += map(self.alone.__getitem__, text[done:at])
                done, replacement = rules[-1]
                found.append(replacement)
        return [*found, *map(self.alone.__getitem__, text[done:])]


_rules = lru_cache(maxsize=8)(_Rules)


def _sentencepiece(step: SentencePieceNormalizer) -> Change:
    segments = _rules(step.charsmap).segments if step.charsmap else list[str]
    return lambda text: step.with_spaces(text, segments)
