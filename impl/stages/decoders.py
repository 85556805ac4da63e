"""Steps that turn token texts back into text."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from string import hexdigits
from typing import ClassVar, Literal

from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import MARKER, SentencePieceNormalizer
from tokspec.impl.stages.normalizers import Replace
from tokspec.spec import implements

IllFormed = Literal["subpart", "byte", "run"]
"""What one U+FFFD stands for: a maximal ill-formed subpart, a bad byte, or any byte of the run."""

_BYTE_TOKENS = {
    f"<0x{high}{low}>": int(high + low, 16) for high in hexdigits + "+" for low in hexdigits
}
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_CLEANUP = [
    *((" " + mark, mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((" " + ending, ending) for ending in ("'s", "'ve", "'re")),
]


@implements("DEC-3")
class Verbatim(str):
    """The text of an added token that no step may take for the vocabulary's notation."""

    __slots__ = ()


class Decoder(ABC):
    """Maps a list of token texts to another; what the last step leaves is joined."""

    clause: ClassVar[str]
    fuses: ClassVar[bool] = False

    @abstractmethod
    def apply(self, tokens: list[str]) -> list[str]: ...

    def waits(self, tokens: Sequence[str]) -> bool:
        """Say whether the next token could still change the text of these."""
        return False


def byte_of(token: str) -> int | None:
    """Return the byte that a token such as `<0x0A>` stands for."""
    return None if type(token) is Verbatim else _BYTE_TOKENS.get(token)


@implements("DEC-4")
def to_text(data: bytes, ill_formed: IllFormed) -> str:
    if ill_formed == "subpart":
        return data.decode(errors="replace")
    text, bad_bytes = _ESCAPED_BYTE.subn("\ufffd", data.decode(errors="surrogateescape"))
    return "\ufffd" * len(data) if bad_bytes and ill_formed == "run" else text


def ends_mid_character(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-3:])
    return bool(decoder.getstate()[0])


@implements("DEC-2")
@dataclass(frozen=True)
class ByteLevel(Decoder):
    """Turns byte-level spellings back into bytes, and those into text."""

    clause: ClassVar[str] = "DEC-2"
    fuses: ClassVar[bool] = True
    ill_formed: IllFormed = "subpart"
    by_letter: bool = False
    """Whether a character outside the table stands for itself alone, or takes its token along."""

    def apply(self, tokens: list[str]) -> list[str]:
        return [to_text(self.to_bytes(tokens), self.ill_formed)]

    def to_bytes(self, tokens: Sequence[str]) -> bytes:
        if Verbatim not in map(type, tokens) and (data := byte_table.read("".join(tokens))):
            return data
        if self.by_letter:
            tokens = [part for t in tokens for part in ([t] if isinstance(t, Verbatim) else t)]
        return b"".join(
            token.encode()
            if isinstance(token, Verbatim) or (found := byte_table.read(token)) is None
            else found
            for token in tokens
        )

    def waits(self, tokens: Sequence[str]) -> bool:
        return ends_mid_character(self.to_bytes(tokens[-3:]))


@implements("DEC-5")
@dataclass(frozen=True)
class ByteFallback(Decoder):
    """Turns runs of tokens such as `<0x41>` into text."""

    clause: ClassVar[str] = "DEC-5"
    ill_formed: IllFormed = "run"

    def apply(self, tokens: list[str]) -> list[str]:
        if "<0x" not in "".join(tokens):
            return tokens
        out: list[str] = []
        for ordinary, run in groupby(tokens, key=lambda token: byte_of(token) is None):
            if ordinary:
                out += run
                continue
            data = bytes(byte_of(token) or 0 for token in run)
            text = to_text(data, self.ill_formed)
            out += [text] if text.encode() == data else list(text)
        return out

    def waits(self, tokens: Sequence[str]) -> bool:
        if self.ill_formed == "run":
            return byte_of(tokens[-1]) is not None
        return ends_mid_character(bytes(byte_of(token) or 0 for token in tokens[-3:]))


@implements("DEC-6")
@dataclass(frozen=True)
class ReplaceEach(Decoder):
    """Applies a replacement to each token's text."""

    clause: ClassVar[str] = "DEC-6"
    replace: Replace

    def apply(self, tokens: list[str]) -> list[str]:
        return [t if isinstance(t, Verbatim) else self.replace.apply(t) for t in tokens]


@implements("DEC-1", "DEC-6")
@dataclass(frozen=True)
class Fuse(Decoder):
    """Joins all token texts into one."""

    clause: ClassVar[str] = "DEC-6"
    fuses: ClassVar[bool] = True
    separator: str = ""

    def apply(self, tokens: list[str]) -> list[str]:
        return [self.separator.join(tokens)]


@implements("DEC-6")
@dataclass(frozen=True)
class StripEach(Decoder):
    """Removes a character from the ends of each token's text."""

    clause: ClassVar[str] = "DEC-6"
    character: str
    start: int
    stop: int

    def apply(self, tokens: list[str]) -> list[str]:
        return [self._strip(token) for token in tokens]

    def _strip(self, token: str) -> str:
        leading = min(self.start, len(token) - len(token.lstrip(self.character)))
        trailing = min(self.stop, len(token) - len(token.rstrip(self.character)))
        return token[leading : len(token) - trailing]


@implements("DEC-7")
@dataclass(frozen=True)
class Unmark(Decoder):
    """The Metaspace decoder."""

    clause: ClassVar[str] = "DEC-7"
    marker: str
    prefixed: bool

    def apply(self, tokens: list[str]) -> list[str]:
        return [
            token.replace(self.marker, "" if self.prefixed and index == 0 else " ")
            for index, token in enumerate(tokens)
        ]


def clean_up(text: str) -> str:
    for before, after in _CLEANUP:
        text = text.replace(before, after)
    return text


@implements("DEC-8")
@dataclass(frozen=True)
class JoinWords(Decoder):
    """The WordPiece decoder."""

    clause: ClassVar[str] = "DEC-8"
    prefix: str
    cleanup: bool

    def apply(self, tokens: list[str]) -> list[str]:
        spaced = tokens[:1] + [
            token[len(self.prefix) :] if token.startswith(self.prefix) else " " + token
            for token in tokens[1:]
        ]
        return [clean_up(token) for token in spaced] if self.cleanup else spaced


@implements("DEC-9")
@dataclass(frozen=True)
class EndWords(Decoder):
    """The BPEDecoder."""

    clause: ClassVar[str] = "DEC-9"
    suffix: str

    def apply(self, tokens: list[str]) -> list[str]:
        earlier = [token.replace(self.suffix, " ") for token in tokens[:-1]]
        return earlier + [token.replace(self.suffix, "") for token in tokens[-1:]]

    def waits(self, tokens: Sequence[str]) -> bool:
        return self.suffix in tokens[-1].removesuffix(self.suffix)


@implements("DEC-9")
@dataclass(frozen=True)
class Ctc(Decoder):
    """The CTC decoder: drops repeated tokens and padding."""

    clause: ClassVar[str] = "DEC-9"
    pad: str
    delimiter: str
    cleanup: bool

    def apply(self, tokens: list[str]) -> list[str]:
        texts = [token.replace(self.pad, "") for token, _ in groupby(tokens)]
        if self.cleanup:
            texts = [clean_up(text).replace(self.delimiter, " ") for text in texts]
        return [text for text in texts if text]


@implements("DEC-10")
@dataclass(frozen=True)
class SentencePieceDecoder(Decoder):
    """Decodes as the sentencepiece library does."""

    clause: ClassVar[str] = "DEC-10"
    fuses: ClassVar[bool] = True
    unk: str | None
    unk_surface: str
    strips: Literal["none", "one", "all"]
    byte_fallback: bool
    controls: frozenset[str] = field(repr=False)
    denormalizer: SentencePieceNormalizer | None = None
    ill_formed: IllFormed = "byte"

    def apply(self, tokens: list[str]) -> list[str]:
        out: list[str] = []
        stripping = self.strips != "none"
        for is_bytes, run in groupby(tokens, key=self._is_byte):
            if is_bytes:
                out.append(to_text(bytes(byte_of(t) or 0 for t in run), self.ill_formed))
                stripping = False
                continue
            for token in run:
                if token in self.controls:
                    continue
                text = token.removeprefix(MARKER) if stripping else token
                text = self.unk_surface if token == self.unk else text.replace(MARKER, " ")
                stripping = stripping and not text and (self.strips == "all" or token == self.unk)
                out.append(text)
        whole = "".join(out)
        return [self.denormalizer.apply(whole) if self.denormalizer else whole]

    def _is_byte(self, token: str) -> bool:
        return self.byte_fallback and byte_of(token) is not None

    def waits(self, tokens: Sequence[str]) -> bool:
        return self.denormalizer is not None or ByteFallback("byte").waits(tokens)
