"""Steps that cut text into the pieces that the model sees one at a time."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import ClassVar, Literal

from tokspec.impl.patterns.pattern import Pattern, Span
from tokspec.impl.stages import alignment
from tokspec.impl.stages.steps import Piece, Rewrite, Step
from tokspec.impl.unicode import ucd
from tokspec.spec import implements

Behavior = Literal["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
Scheme = Literal["always", "first", "opening", "never"]

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
DIGIT = r"\p{N}"
PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"
WORDS = r"\w+|[^\w\s]+"


class Cutting(Step):
    """A step that cuts text and never changes it."""

    @abstractmethod
    def spans(self, text: str) -> list[Span]: ...

    def pieces(self, piece: Piece) -> list[Piece]:
        return [
            Piece(piece.text[start:end], max(min(piece.lead, end) - start, 0))
            for start, end in self.spans(piece.text)
            if start < end
        ]

    def texts(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.spans(text) if start < end]

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        return [source for span in self.spans(text) for source in alignment.unchanged(*span)]


@implements("SPLIT-1", "SPLIT-2")
@dataclass(frozen=True)
class Split(Cutting):
    """Cuts at the matches of a pattern."""

    clause: ClassVar[str] = "SPLIT-2"
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False

    def spans(self, text: str) -> list[Span]:
        matches = self.pattern.spans(text)
        if self.behavior == "Removed" and self.invert:
            return matches
        spans: list[tuple[Span, bool]] = []
        done = 0
        for start, end in matches:
            if done < start:
                spans.append(((done, start), self.invert))
            spans.append(((start, end), not self.invert))
            done = end
        if done < len(text):
            spans.append(((done, len(text)), self.invert))
        if self.behavior in ("Isolated", "Removed"):
            keep_delimiters = self.behavior == "Isolated"
            return [span for span, delimiter in spans if keep_delimiters or not delimiter]
        edges = [b[0] for (_, left), (b, right) in pairwise(spans) if not self._joins(left, right)]
        return list(pairwise([0, *edges, len(text)]))

    def _joins(self, left_is_delimiter: bool, right_is_delimiter: bool) -> bool:
        if self.behavior == "Contiguous":
            return left_is_delimiter == right_is_delimiter
        if self.behavior == "MergedWithPrevious":
            return right_is_delimiter and not left_is_delimiter
        return left_is_delimiter and not right_is_delimiter


@implements("SPLIT-3")
def on_whitespace() -> Split:
    return Split(Pattern(r"\s+"), "Removed")


@implements("SPLIT-3")
def on_punctuation(behavior: Behavior, pins: ucd.Pins) -> Split:
    return Split(Pattern(PUNCTUATION, unicode=pins.punctuation), behavior)


@implements("SPLIT-3")
def on_digits(*, individual: bool, pins: ucd.Pins) -> Split:
    return Split(Pattern(DIGIT, unicode=pins.digits), "Isolated" if individual else "Contiguous")


@implements("SPLIT-3")
def into_words() -> Split:
    return Split(Pattern(WORDS, "fancy_regex"), "Removed", invert=True)


@implements("SPLIT-4")
@dataclass(frozen=True)
class FixedLength(Cutting):
    """Cuts into pieces of one length."""

    clause: ClassVar[str] = "SPLIT-4"
    length: int

    def spans(self, text: str) -> list[Span]:
        return list(pairwise([*range(0, len(text), self.length), len(text)]))


@implements("SPLIT-4")
@dataclass(frozen=True)
class ByScript(Cutting):
    """Cuts where the Unicode script changes."""

    clause: ClassVar[str] = "SPLIT-4"

    def spans(self, text: str) -> list[Span]:
        starts, previous = [], None
        for at, character in enumerate(text):
            script = _script(character)
            if script is not None and script != previous:
                starts.append(at)
                previous = script
        return list(pairwise([*starts, len(text)]))


def _script(character: str) -> str | None:
    if character in " \u30fc":
        return None if character == " " else "Han"
    starts, runs = _script_runs()
    high, name = runs[bisect_right(starts, ord(character)) - 1]
    if ord(character) > high:
        return None
    return "Han" if name in ("Hiragana", "Katakana") else name


@cache
def _script_runs() -> tuple[list[int], list[tuple[int, str]]]:
    runs = sorted((*span, name) for name, s in ucd.scripts("9.0").items() for span in s.ranges())
    return [low for low, _, _ in runs], [(high, name) for _, high, name in runs]


@implements("SPLIT-5")
@dataclass(frozen=True)
class PrefixSpace(Rewrite):
    """Puts a space in front of a piece that has none."""

    clause: ClassVar[str] = "SPLIT-5"

    def apply(self, text: str) -> str:
        return text if text.startswith(" ") else " " + text

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        return alignment.prefixed(text, result)


@implements("SPLIT-6", "SPLIT-7")
@dataclass(frozen=True)
class Metaspace(Step):
    """Writes a marker for each space and in front; the cut at markers is a `Split` of its own."""

    clause: ClassVar[str] = "SPLIT-6"
    marker: str
    scheme: Scheme

    def pieces(self, piece: Piece) -> list[Piece]:
        text = piece.text.replace(" ", self.marker)
        wanted = self.scheme == "always" or (self.scheme != "never" and piece.lead > 0)
        if wanted and not text.startswith(self.marker):
            return [Piece(self.marker + text, piece.lead and piece.lead + 1)]
        return [Piece(text, piece.lead)]

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        return alignment.prefixed(text, result)


@implements("SPLIT-8")
@dataclass(frozen=True)
class MarkWords(Step):
    """tokenizer.json 2.0: drops whitespace and writes a marker before each word."""

    clause: ClassVar[str] = "SPLIT-8"
    marker: str
    scheme: Scheme

    def pieces(self, piece: Piece) -> list[Piece]:
        words = on_whitespace().texts(piece.text)
        first = Metaspace(self.marker, self.scheme)
        later = Metaspace(self.marker, "always")
        marked = [
            (later if index else first).pieces(Piece(word, piece.lead))[0].text
            for index, word in enumerate(words)
        ]
        return [Piece("".join(marked))] if marked else []

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        sources: list[Span] = []
        for start, end in on_whitespace().spans(text):
            sources += [(start, start + 1)] * (not text.startswith(self.marker, start))
            sources += alignment.unchanged(start, end)
        return sources[len(sources) - len(result) :]  # the first word may have got no marker
