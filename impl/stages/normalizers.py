"""Steps that rewrite text."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import ClassVar

from tokspec.impl.patterns.classes import SPACE
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import alignment, byte_table
from tokspec.impl.stages.alignment import Span
from tokspec.impl.stages.steps import Rewrite
from tokspec.impl.unicode import forms, ucd
from tokspec.impl.unicode.charset import CharSet
from tokspec.spec import implements

# BERT's own list starts extension E at 2B820; every tokenizer.json was built with 2B920.
IDEOGRAPHS = CharSet.parse(
    "3400-4DBF 4E00-9FFF F900-FAFF 20000-2A6DF 2A700-2B81F 2B920-2CEAF 2F800-2FA1F"
)
_OTHER_SPACES = SPACE - CharSet.of(" ")
_NMT_DELETED = CharSet.parse("1-8 B E-1F 7F 8F 9F")
_NMT_SPACES = CharSet.parse("9-A C-D 1680 200B-200F 2028-2029 2581 FEFF FFFD")


def substitute(characters: CharSet, replacement: str, text: str) -> str:
    """Replace each member of `characters` in `text`, as `re.sub` would."""
    return characters.scanner.sub(replacement, text)


@implements("NORM-1")
@dataclass(frozen=True)
class NormalForm(Rewrite):
    """Applies NFC, NFD, NFKC or NFKD."""

    clause: ClassVar[str] = "NORM-1"
    form: forms.Form
    unicode: str = ucd.TOKENIZERS_0.normalization

    def apply(self, text: str) -> str:
        return forms.normalize(self.form, text, self.unicode)

    def carry(self, text: str, lead: int) -> int:
        # The marks that follow the lead may be moved into it. Nothing after them can be.
        head = text[:lead] + "".join(takewhile(self._begins_with_a_mark, text[lead:]))
        return alignment.leading(self.sources(head, self.apply(head), exact=False), lead)

    def _begins_with_a_mark(self, character: str) -> bool:
        return forms.combining_class(forms.normalize("NFKD", character, self.unicode)[0]) > 0

    @implements("OFF-3")
    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        if result == text:
            return alignment.unchanged(0, len(text))
        made_of = forms.parts(self.form, text, self.unicode)
        if exact:
            places = ([part.source for part in parts] for parts in made_of)
            return [(min(each), max(each) + 1) for each in places]
        return list(alignment.in_order(sum(part.is_first for part in parts) for parts in made_of))


@implements("NORM-2")
@dataclass(frozen=True)
class Lowercase(Rewrite):
    """Lowercases each character."""

    clause: ClassVar[str] = "NORM-2"
    unicode: str = ucd.TOKENIZERS_0.lowercase

    def apply(self, text: str) -> str:
        # `str.lower` would write a final sigma, and follows the interpreter's Unicode version.
        return text.lower() if text.isascii() else text.translate(ucd.lowercase(self.unicode))


@implements("NORM-3")
@dataclass(frozen=True)
class StripMarks(Rewrite):
    """Removes combining marks."""

    clause: ClassVar[str] = "NORM-3"
    categories: str = "M"
    unicode: str = ucd.TOKENIZERS_0.marks

    def apply(self, text: str) -> str:
        if text.isascii():
            return text
        return substitute(ucd.category(self.categories, self.unicode), "", text)


@implements("NORM-4")
@dataclass(frozen=True)
class Strip(Rewrite):
    """Removes whitespace from the ends."""

    clause: ClassVar[str] = "NORM-4"
    left: bool
    right: bool

    def apply(self, text: str) -> str:
        text = text.lstrip(ucd.WHITE_SPACE) if self.left else text
        return text.rstrip(ucd.WHITE_SPACE) if self.right else text

    def carry(self, text: str, lead: int) -> int:
        return len(text[:lead].lstrip(ucd.WHITE_SPACE)) if self.left else lead

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        start = len(text) - len(text.lstrip(ucd.WHITE_SPACE)) if self.left else 0
        return alignment.unchanged(start, start + len(result))


@implements("NORM-5")
@dataclass(frozen=True)
class Prepend(Rewrite):
    """Puts a string in front of the text."""

    clause: ClassVar[str] = "NORM-5"
    prefix: str

    def apply(self, text: str) -> str:
        return text and self.prefix + text

    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        return alignment.prefixed(text, result)


@implements("NORM-6")
@dataclass(frozen=True)
class Replace(Rewrite):
    """Replaces each match of a pattern."""

    clause: ClassVar[str] = "NORM-6"
    pattern: Pattern
    content: str

    def apply(self, text: str) -> str:
        if self.pattern.literal or not text:
            return text and text.replace(self.pattern.literal or "", self.content)
        kept, done = [], 0
        for start, end in self.pattern.spans(text):
            kept.append(text[done:start])
            done = end
        return self.content.join([*kept, text[done:]])

    def carry(self, text: str, lead: int) -> int:
        # A replacement stems from the last character that it replaces.
        carried = lead
        for start, end in self.pattern.spans(text):
            if end <= lead:
                carried += len(self.content) - (end - start)
            elif start < lead:
                carried -= lead - start
        return carried

    @implements("OFF-3")
    def sources(self, text: str, result: str, *, exact: bool) -> list[Span]:
        sources, done = [], 0
        for start, end in self.pattern.spans(text):
            source = (start, end) if exact and start < end else (max(end - 1, 0), end)
            sources += alignment.unchanged(done, start) + [source] * len(self.content)
            done = end
        return sources + alignment.unchanged(done, len(text))


@implements("NORM-7")
@dataclass(frozen=True)
class BertCleanup(Rewrite):
    """Removes control characters and turns whitespace into spaces, as BERT does."""

    clause: ClassVar[str] = "NORM-7"
    unicode: str = ucd.TOKENIZERS_0.bert_cleanup

    def apply(self, text: str) -> str:
        return substitute(_OTHER_SPACES, " ", substitute(_bert_deleted(self.unicode), "", text))


@cache
def _bert_deleted(version: str) -> CharSet:
    return (ucd.category("Cc Cf Co", version) | CharSet.of("\ufffd")) - CharSet.of("\t\n\r")


@implements("NORM-7")
@dataclass(frozen=True)
class PadIdeographs(Rewrite):
    """Puts spaces around each CJK ideograph."""

    clause: ClassVar[str] = "NORM-7"
    ideographs: CharSet = IDEOGRAPHS

    def apply(self, text: str) -> str:
        return text if text.isascii() else self.ideographs.scanner.sub(_padded, text)


def _padded(found: re.Match[str]) -> str:
    return f" {found[0]} "


def bert_normalizer(
    *, clean: bool, ideographs: bool, strip_accents: bool, lowercase: bool, pins: ucd.Pins
) -> list[Rewrite]:
    """Return the steps that make up a BertNormalizer (NORM-7)."""
    steps: list[tuple[bool, Rewrite]] = [
        (clean, BertCleanup(pins.bert_cleanup)),
        (ideographs, PadIdeographs()),
        (strip_accents, NormalForm("NFD", pins.normalization)),
        (strip_accents, StripMarks("Mn", pins.bert_cleanup)),
        (lowercase, Lowercase(pins.lowercase)),
    ]
    return [step for wanted, step in steps if wanted]


@implements("NORM-8")
@dataclass(frozen=True)
class Nmt(Rewrite):
    """Removes control characters and turns some others into spaces, by the NMT rules."""

    clause: ClassVar[str] = "NORM-8"

    def apply(self, text: str) -> str:
        return substitute(_NMT_SPACES, " ", substitute(_NMT_DELETED, "", text))


@implements("BYTE-1")
@dataclass(frozen=True)
class SpellBytes(Rewrite):
    """Writes each UTF-8 byte as its character in the byte-level table."""

    clause: ClassVar[str] = "BYTE-1"

    def apply(self, text: str) -> str:
        return byte_table.spell(text.encode())
