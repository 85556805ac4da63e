"""SentencePiece's compiled rewrite rules, and the two ways in which they are applied."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import ClassVar

from tokspec.impl.errors import LoadError
from tokspec.impl.stages import alignment
from tokspec.impl.stages.added import Finder
from tokspec.impl.stages.alignment import Span
from tokspec.impl.stages.steps import Rewrite
from tokspec.impl.unicode.graphemes import graphemes
from tokspec.spec import implements

MARKER = "\u2581"
_Arrival = tuple[int, str | None]
_Rule = tuple[int, str]
"""The length of a key that was found, and its replacement."""


@dataclass(frozen=True)
class Charsmap:
    """A double-array trie from UTF-8 keys to NUL-terminated replacements."""

    blob: bytes = field(repr=False)

    def __post_init__(self) -> None:
        size = int.from_bytes(self.blob[:4], "little")
        if size < 4 or size % 4 or size + 4 > len(self.blob):
            raise LoadError(
                f"the precompiled charsmap is damaged: it declares a {size:,}-byte trie "
                f"and holds {len(self.blob):,} bytes"
            )

    @cached_property
    def _units(self) -> tuple[int, ...]:
        return struct.unpack_from(f"<{int.from_bytes(self.blob[:4], 'little') // 4}I", self.blob, 4)

    @cached_property
    def _root(self) -> int:
        return _offset(self._units[0])

    def rules_at(self, text: str, start: int) -> Iterator[tuple[int, str]]:
        """Yield (end, replacement) for each rule whose key begins at `start`, shortest first."""
        node = self._root
        for at in range(start, len(text)):
            arrival = _follow(self, node, text[at])
            if arrival is None:
                return
            node, replacement = arrival
            if replacement is not None:
                yield at + 1, replacement

    def alone(self, character: str) -> str:
        """Return what the rule for just this character makes of it, if there is one."""
        _, replacement = self.walk(self._root, character) or (0, None)
        return character if replacement is None else replacement

    def begins_a_key(self, characters: Iterable[str]) -> bool:
        node = self._root
        for character in characters:
            if (arrival := _follow(self, node, character)) is None:
                return False
            node = arrival[0]
        return True

    def walk(self, node: int, character: str) -> _Arrival | None:
        units, unit = self._units, 0
        for byte in character.encode():
            node ^= byte
            if byte == 0 or node >= len(units) or units[node] & 0x800000FF != byte:
                return None
            unit = units[node]
            node ^= _offset(unit)
        if not unit & 0x100 or node >= len(units):
            return node, None
        start = 4 + 4 * len(units) + (units[node] & 0x7FFFFFFF)
        end = self.blob.find(0, start)
        return node, self.blob[start : end if end >= 0 else None].decode(errors="replace")


def _offset(unit: int) -> int:
    return (unit >> 10) << (8 if unit & 0x200 else 0)


_follow = lru_cache(maxsize=1 << 16)(Charsmap.walk)


@implements("NORM-9")
@dataclass(frozen=True)
class Precompiled(Rewrite):
    """The rules as tokenizer.json applies them: by grapheme cluster, shortest rule first."""

    clause: ClassVar[str] = "NORM-9"
    charsmap: Charsmap

    def apply(self, text: str) -> str:
        return "".join([_rewritten(self.charsmap, cluster) for cluster in graphemes(text)])

    def carry(self, text: str, lead: int) -> int:
        return alignment.leading(alignment.in_order(_uses(self._rules(text))), lead)

    @implements("OFF-3")
    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        rules = self._rules(text)
        return _whole_keys(rules) if exact else list(alignment.in_order(_uses(rules)))

    def _rules(self, text: str) -> Iterator[_Rule]:
        for cluster in graphemes(text):
            yield from ((len(key), new) for key, new in _rewrites(self.charsmap, cluster))


def _uses(rules: Iterable[_Rule]) -> Iterator[int]:
    """Yield how many characters of the input each character of the output uses up.

    What is deleted goes to the character before it, and at the very start to none.
    """
    held = None
    for length, replacement in rules:
        for at in range(len(replacement)):
            if held is not None:
                yield held
            held = int(at < length)
        if held is not None:
            held += max(length - len(replacement), 0)
    if held is not None:
        yield held


def _whole_keys(rules: Iterable[_Rule]) -> list[Span]:
    """Give each character of a replacement the whole of its key."""
    sources, at = [], 0
    for length, replacement in rules:
        sources += [(at, at + length)] * len(replacement)
        at += length
    return sources


def _rewrites(charsmap: Charsmap, cluster: str) -> list[tuple[str, str]]:
    if len(cluster.encode()) < 6 and (rule := next(charsmap.rules_at(cluster, 0), None)):
        return [(cluster, rule[1])]
    return [(character, charsmap.alone(character)) for character in cluster]


@lru_cache(maxsize=1 << 16)
def _rewritten(charsmap: Charsmap, cluster: str) -> str:
    return "".join(replacement for _, replacement in _rewrites(charsmap, cluster))


@implements("NORM-10")
@dataclass(frozen=True)
class SentencePieceNormalizer(Rewrite):
    """The rules as SentencePiece applies them, longest first, with its treatment of spaces."""

    clause: ClassVar[str] = "NORM-10"
    charsmap: Charsmap | None = None
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    whitespace_as_suffix: bool = False
    protected: frozenset[str] = field(default=frozenset(), repr=False)

    @cached_property
    def _protected(self) -> Finder:
        return Finder(self.protected)

    def apply(self, text: str) -> str:
        return self.with_spaces(text, self.segments)

    def with_spaces(self, text: str, segments_of: Callable[[str], Iterable[str]]) -> str:
        space = MARKER if self.escape_whitespaces else " "
        if not self.remove_extra_whitespaces:
            body = "".join(segments_of(text)) if self.charsmap else text
        else:
            segments = list(segments_of(text))
            if all(segment == " " for segment in segments):
                return ""
            body = _squeeze(segments)
        dummy = space if text and self.add_dummy_prefix else ""
        body = ("" if self.whitespace_as_suffix else dummy) + body.replace(" ", space)
        body = body.rstrip(space) if self.remove_extra_whitespaces else body
        return body + (dummy if self.whitespace_as_suffix else "")

    def segments(self, text: str) -> Iterator[str]:
        """Yield what each rule, protected token or untouched character becomes."""
        return map(itemgetter(1), self._rules(text))

    def _rules(self, text: str) -> Iterator[_Rule]:
        at = 0
        while at < len(text):
            end, segment = at + 1, text[at]
            if self.protected and (token := self._protected.at(text, at)):
                end, segment = at + len(token), token
            elif self.charsmap:
                for rule in self.charsmap.rules_at(text, at):
                    end, segment = rule
            yield end - at, segment
            at = end

    @implements("OFF-7")
    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        rules = list(self._rules(text))
        body = "".join(segment for _, segment in rules)
        kept = (
            _squeeze([segment for _, segment in rules]) if self.remove_extra_whitespaces else body
        )
        # Only spaces are dropped, and of a run of them the first is kept.
        left = zip(body, _whole_keys(rules), strict=True)
        sources = [next(span for found, span in left if found == wanted) for wanted in kept]
        sources = sources or [(0, len(text))]
        if not self.add_dummy_prefix:
            return sources[: len(result)]
        if not self.whitespace_as_suffix:
            return [sources[0], *sources][: len(result)]
        before = sources[: len(result) - 1]
        return [*before, (before or sources)[-1]]


def _squeeze(segments: list[str]) -> str:
    kept, after_space = [], True
    for segment in segments:
        if segment := segment.lstrip(" ") if after_space else segment:
            kept.append(segment)
            after_space = segment.endswith(" ")
    return "".join(kept)
