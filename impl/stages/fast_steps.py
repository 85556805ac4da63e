"""Twins of the steps that take most time, as plain functions of text.

A twin stands in only for a step of exactly its class, so that a subclass keeps its behaviour.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import compress, count, pairwise

from tokspec.impl.memo import Memo, TextMemo
from tokspec.impl.patterns.tame import tame
from tokspec.impl.stages.added import AddedToken, Cutter
from tokspec.impl.stages.charsmap import Charsmap, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.splitters import Metaspace, Split
from tokspec.impl.stages.steps import Rewrite, Step
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet

_Cut = tuple[int, int, AddedToken | None]
Change = Callable[[str], str]


def screen_of(cutter: Cutter) -> Callable[[str], object]:
    """Return a test that is false only of text from which `cutter` cuts nothing."""
    if type(cutter) is not Cutter:
        return bool
    return cutter.finder.opening.search if cutter.tokens else lambda text: False


def cut_of(cutter: Cutter) -> Callable[[str, bool], Iterable[_Cut]]:
    """Return a function equal to `cutter.cut`."""
    flagged = any(t.lstrip or t.rstrip or t.single_word for t in cutter.tokens.values())
    if flagged or type(cutter) is not Cutter:
        return lambda text, parse_special: cutter.cut(text, parse_special=parse_special)
    return partial(_cut_as_found, cutter)


def _cut_as_found(cutter: Cutter, text: str, parse_special: bool) -> Iterator[_Cut]:
    search, tokens = cutter.finder.search, cutter.tokens
    done = end = 0
    while hit := search(text, end):
        start, found = hit
        token, end = tokens[found], start + len(found)
        if parse_special or not token.special:
            if done < start:
                yield done, start, None
            yield start, end, token
            done = end
    if done < len(text):
        yield done, len(text), None


def texts_of(step: Step) -> Callable[[str], list[str]]:
    """Return a function equal to `step.texts`."""
    if type(step) is Metaspace:
        return partial(_mark, step.marker, step.marker if step.scheme == "always" else "")
    if type(step) is not Split:
        return step.texts
    literal = step.pattern.literal
    if literal and step.behavior == "MergedWithNext" and not step.invert:
        return partial(_cut_before, literal)
    if step.behavior not in ("Isolated", "Removed") or not (twin := tame(step.pattern.matcher)):
        return step.texts
    kept = slice(None) if step.behavior == "Isolated" else slice(step.invert, None, 2)

    def texts(text: str) -> list[str]:
        parts = twin.split(text, kept)
        return step.texts(text) if parts is None else parts

    return texts


def _mark(marker: str, prefix: str, text: str) -> list[str]:
    text = text.replace(" ", marker)
    return [text if text.startswith(prefix) else prefix + text]


def _cut_before(marker: str, text: str) -> list[str]:
    first, *others = text.split(marker)
    marked = [marker + other for other in others]
    return [first, *marked] if first else marked


def apply_of(step: Rewrite) -> Change:
    """Return a function equal to `step.apply`."""
    if type(step) is Precompiled:
        return _precompiled(step)
    if type(step) is SentencePieceNormalizer and not step.protected:
        return _sentencepiece(step)
    return step.apply


@cache
def _clusters() -> re.Pattern[str]:
    """Match the characters without which no grapheme cluster of under 6 bytes has two."""
    classes = ucd.grapheme_classes()
    names = ("Extend", "ZWJ", "SpacingMark", "Prepend", "CR", "L", "V", "T")
    return CharSet.union(classes[name] for name in names).scanner


@lru_cache(maxsize=8)
def _precompiled(step: Precompiled) -> Change:
    """Rewrite character by character, but for stretches in which a short cluster may be."""
    alone = Memo[int, str](
        lambda point: next(step.charsmap.rules_at(chr(point), 0), (0, chr(point)))[1]
    )
    stretches = TextMemo(step.apply)

    def apply(text: str) -> str:
        found = _clusters().finditer(text) if "\r" in text or not text.isascii() else ()
        out: list[str] = []
        start = end = 0
        for at in map(re.Match.start, found):  # each takes in the characters on either side
            if at > end:
                out += stretches[text[start:end]], text[end : at - 1].translate(alone)
                start = at - 1
            end = at + 2
        return "".join([*out, stretches[text[start:end]], text[end:].translate(alone)])

    return apply


class _Rules:
    """Tells the places where a rule of several characters may begin from the rest."""

    def __init__(self, step: SentencePieceNormalizer, charsmap: Charsmap) -> None:
        self.step, self.charsmap = step, charsmap
        self.alone = Memo[str, str](lambda character: next(step.segments(character)))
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
    segments = _rules(step, step.charsmap).segments if step.charsmap else list[str]
    return lambda text: step.with_spaces(text, segments)
