"""Stages as llama.cpp runs them, where that is not as the spec has them."""

import string
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from tokspec.impl.models.bpe import MergeBpe
from tokspec.impl.models.merging import Merge
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages.added import AddedToken, Cut, Cutter
from tokspec.impl.stages.charsmap import MARKER, SentencePieceNormalizer
from tokspec.impl.stages.normalizers import BertCleanup, Lowercase, NormalForm
from tokspec.impl.unicode import forms
from tokspec.oracles.exclusions import occurrences

_CONTROL_SPACES = str.maketrans("\v\f\x85", "   ")
_NO_TOKEN = "\U0010ffff"


@dataclass(frozen=True)
class LlamaCutter(Cutter):
    """Cuts added tokens out in llama.cpp's order."""

    longest_first: bool = False
    ascii_spaces: bool = False

    def is_space(self, character: str) -> bool:
        return character in string.whitespace if self.ascii_spaces else super().is_space(character)

    def cut(self, text: str, *, parse_special: bool) -> list[Cut]:
        if not self.longest_first:
            return super().cut(text, parse_special=parse_special)
        present = {self.tokens[found] for _, found in occurrences(self.finder, text)}
        cuts = [Cut(0, len(text), None)] if text else []
        for token in sorted(present, key=lambda token: (-len(token.content.encode()), token.id)):
            if parse_special or not token.special:
                cuts = [new for old in cuts for new in self._around(token, text, old)]
        return cuts

    def _around(self, token: AddedToken, text: str, cut: Cut) -> Iterator[Cut]:
        if cut.token:
            yield cut
            return
        done = cut.start
        while (at := text.find(token.content, done, cut.end)) >= 0:
            start, end = self.widen(token, text, at, at + len(token.content), done)
            if done < start:
                yield Cut(done, start, None)
            done = min(end, cut.end)
            yield Cut(start, done, token)
        if done < cut.end:
            yield Cut(done, cut.end, None)


@dataclass(frozen=True)
class LateFallbackBpe(MergeBpe):
    """Merges first, whatever the characters, and only then deals with parts that have no id."""

    spells_bytes: bool = True
    whole_newlines: bool = False

    def encode(self, piece: str, merge: Merge) -> list[int]:
        whole = self.ignore_merges or (self.whole_newlines and not piece.strip("\n"))
        parts = [piece] if whole and piece in self.ids else merge(list(piece), self)
        return [self.ids[token] for part in parts for token in self._tokens(part)]

    def _tokens(self, part: str) -> list[str]:
        if part in self.ids:
            return [part]
        if self.unk is not None and not self.fuse_unk:
            return [self.unk]
        if self.spells_bytes:
            return [letter for letter in part if letter.isascii() and letter in self.ids]
        return [name for byte in part.encode() if (name := f"<0x{byte:02X}>") in self.ids]


@dataclass(frozen=True)
class MarkedWordPiece(WordPiece):
    """Looks words up as the file spells them: a marker in front, and nothing on what follows."""

    spelled: Mapping[str, int] = field(default_factory=dict, repr=False)

    @cached_property
    def _plain(self) -> WordPiece:
        ids = {**self.spelled, "": self.unk_id("")}
        return WordPiece(ids, prefix="", max_characters=None, unk="")

    def encode(self, piece: str, merge: Merge) -> list[int]:
        if self.max_characters is not None and len(piece) > self.max_characters:
            return [self.unk_id(piece)]
        return self._plain.encode(MARKER + piece, merge)


@dataclass(frozen=True)
class FirstOfDecomposition(NormalForm):
    """Keeps only the first character of each decomposition, in place of NFD."""

    def apply(self, text: str) -> str:
        return "".join(_first(character, self.unicode) for character in text)


@cache
def _first(character: str, version: str) -> str:
    return forms.normalize("NFD", character, version)[0]


@dataclass(frozen=True)
class SpacesBeforeCleanup(BertCleanup):
    """BERT's cleanup, with whitespace recognised before control characters are removed."""

    def apply(self, text: str) -> str:
        return super().apply(text.translate(_CONTROL_SPACES))


@dataclass(frozen=True)
class SimpleLowercase(Lowercase):
    """Lowercases by Unicode's one-to-one mapping."""

    def apply(self, text: str) -> str:
        return super().apply(text.replace("\u0130", "i"))


@dataclass(frozen=True)
class UnigramNormalizer(SentencePieceNormalizer):
    """SentencePiece's normalizer as llama.cpp runs it for a Unigram model."""

    own_spaces: bool = False
    shields: frozenset[str] = field(default=frozenset(), repr=False)
    """Tokens of which any beginning, even half a character, is passed over unnormalized."""

    @cached_property
    def _shields(self) -> dict[int, list[bytes]]:
        by_first_byte = defaultdict(list)
        for token in self.shields:
            by_first_byte[token.encode()[0]].append(token.encode())
        return by_first_byte

    def apply(self, text: str) -> str:
        if not self.own_spaces:
            return super().apply(text)
        body = "".join(self.segments(text))
        if self.remove_extra_whitespaces:
            return "".join(MARKER + word for word in body.split(" ") if word)
        dummy = self.add_dummy_prefix and body.strip(" ")
        return (MARKER if dummy else "") + body.replace(" ", MARKER)

    def segments(self, text: str) -> Iterator[str]:
        at = 0
        while at < len(text):
            end, segment = self._shielded(text, at) or self._rewritten(text, at)
            yield segment
            at = end

    def _rewritten(self, text: str, at: int) -> tuple[int, str]:
        rules = self.charsmap.rules_at(text, at) if self.charsmap else ()
        return max(rules, default=(at + 1, text[at]))

    def _shielded(self, text: str, at: int) -> tuple[int, str] | None:
        tokens = self._shields.get(text[at].encode()[0], ())
        prefixes = (_shared(text[at : at + len(token)].encode(), token) for token in tokens)
        shared = max(prefixes, key=len, default=b"")
        if not shared:
            return None
        whole = shared.decode(errors="ignore")
        end = at + len(whole)
        if not (half := len(shared) - len(whole.encode())):
            return end, whole
        # Each byte that is left over becomes U+FFFD, and the half swallows the first as one unk.
        return end + 1, whole + _NO_TOKEN + "\ufffd" * (len(text[end].encode()) - half - 1)


def _shared(one: bytes, other: bytes) -> bytes:
    size = min(len(one), len(other))
    return one[: next((at for at in range(size) if one[at] != other[at]), size)]
