"""Cut added tokens out of the text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from tokspec.impl.unicode import ucd
from tokspec.spec import implements


@dataclass(frozen=True)
class AddedToken:
    """A token that stands for its own text, outside the model's rules."""

    id: int
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False
    matched: bool = True
    """False when this stage never looks for the token, as in a SentencePiece model (ADD-7)."""


class Cut(NamedTuple):
    """`text[start:end]` is `token`, or ordinary text if `token` is None."""

    start: int
    end: int
    token: AddedToken | None


class Finder:
    """Find fixed strings: the leftmost occurrence, and there the longest."""

    def __init__(self, strings: Iterable[str]) -> None:
        self.strings = frozenset(strings) - {""}
        lengths: dict[str, set[int]] = defaultdict(set)
        for string in self.strings:
            lengths[string[0]].add(len(string))
        self.lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}
        openings = sorted({re.escape(string[:2]) for string in self.strings})
        self.opening = re.compile("|".join(openings) or r"\A(?!)")

    def at(self, text: str, start: int) -> str | None:
        """Return the longest string that begins at `start`."""
        for length in self.lengths.get(text[start], ()):
            if (found := text[start : start + length]) in self.strings:
                return found
        return None

    def search(self, text: str, start: int = 0) -> tuple[int, str] | None:
        while self.strings and (opening := self.opening.search(text, start)):
            if found := self.at(text, opening.start()):
                return opening.start(), found
            start = opening.start() + 1
        return None

    def split(self, text: str) -> Iterator[tuple[str, bool]]:
        """Yield the strings found and the text between them, each with whether it was found."""
        done = 0
        while hit := self.search(text, done):
            start, found = hit
            if start > done:
                yield text[done:start], False
            yield found, True
            done = start + len(found)
        if done < len(text):
            yield text[done:], False


@dataclass(frozen=True)
class Cutter:
    """One pass of the added-token stage, over raw text or over normalized text."""

    tokens: Mapping[str, AddedToken]
    """Each token under the text that it matches in this pass."""
    rescans: bool = False
    """The two rules of ADD-8, for tokenizer.json 2.0."""

    def over(self, tokens: Mapping[str, AddedToken]) -> Self:
        return replace(self, tokens=tokens)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.tokens)

    @implements("ADD-1", "ADD-2", "ADD-3", "ADD-8")
    def cut(self, text: str, *, parse_special: bool) -> list[Cut]:
        cuts: list[Cut] = []
        done = resume = 0
        while hit := self.finder.search(text, resume):
            start, found = hit
            token, end = self.tokens[found], start + len(found)
            resume = end
            if token.special and not parse_special:
                continue
            if token.single_word and self.touches_word(text, start, end):
                resume = start + 1 if self.rescans else end
                continue
            start, end = self.widen(token, text, start, end, done)
            if done < start:
                cuts.append(Cut(done, start, None))
            if start < end:
                cuts.append(Cut(start, end, token))
            done = end
            resume = end if self.rescans else resume
        if done < len(text):
            cuts.append(Cut(done, len(text), None))
        return cuts

    @implements("ADD-5")
    def touches_word(self, text: str, start: int, end: int) -> bool:
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        return any(character in ucd.word_characters() for character in neighbours)

    @implements("ADD-4")
    def widen(
        self, token: AddedToken, text: str, start: int, end: int, done: int
    ) -> tuple[int, int]:
        if token.lstrip:
            while start > done and self.is_space(text[start - 1]):
                start -= 1
            start = max(start, done)
        if token.rstrip:
            end = max(end, done)  # an earlier token has already crossed this much whitespace
            while end < len(text) and self.is_space(text[end]):
                end += 1
        return start, end

    def is_space(self, character: str) -> bool:
        return character in ucd.WHITE_SPACE
