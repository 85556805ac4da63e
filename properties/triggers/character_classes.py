"""The classes of character that a condition can name."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import regex

from tokspec.impl.unicode import ucd
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

Test = Callable[[str], object]
_category_of = lru_cache(1 << 14)(ucd.category_of)


@dataclass(frozen=True)
class SymbolClass:
    """Some symbols, with the words for one of them."""

    name: str
    contains: Callable[[Any], object] = field(compare=False)


def _in_categories(*prefixes: str) -> Test:
    return lambda character: _category_of(character).startswith(prefixes)


def _matching(pattern: str) -> Test:
    return regex.compile(pattern).match


def _is_accented(character: str) -> bool:
    return any(map(unicodedata.combining, unicodedata.normalize("NFD", character)))


_BY_WIDTH: dict[str, Test] = {
    "a letter": _in_categories("L"),
    "an uppercase letter": _in_categories("Lu"),
    "a lowercase letter": _in_categories("Ll"),
    "a digit": _in_categories("Nd"),
    "a number": _in_categories("N"),
    "a whitespace character": ucd.WHITE_SPACE.__contains__,
    "a punctuation mark": _in_categories("P"),
    "a symbol": _in_categories("S"),
    "a control character": _in_categories("Cc"),
    "a letter or number": _in_categories("L", "N"),
    "a punctuation mark or symbol": _in_categories("P", "S"),
    "a control character that is not whitespace": (
        lambda c: _category_of(c) == "Cc" and c not in ucd.WHITE_SPACE
    ),
}
"""Each of these is also a class within ASCII, and one beyond it."""
_CATEGORIES = {
    "a letter without case": "Lo",
    "a titlecase letter": "Lt",
    "a modifier letter": "Lm",
    "a number that is no digit": "Nl No",
    "a combining mark": "M",
    "a nonspacing mark": "Mn",
    "a spacing mark": "Mc",
    "an enclosing mark": "Me",
    "a format character": "Cf",
    "a private-use character": "Co",
    "an unassigned code point": "Cn",
    "a space separator": "Zs",
    "a dash": "Pd",
    "a connector such as `_`": "Pc",
    "an opening bracket": "Ps",
    "a closing bracket": "Pe",
    "a curved quotation mark": "Pi Pf",
    "a currency sign": "Sc",
    "a mathematical symbol": "Sm",
    "a modifier symbol": "Sk",
    "a symbol of category So": "So",
}
_WHOLE: dict[str, Test] = {
    "any character": bool,
    "any character but whitespace": lambda c: c not in ucd.WHITE_SPACE,
    "a character that is no letter, number or whitespace": (
        lambda c: _category_of(c)[0] not in "LN" and c not in ucd.WHITE_SPACE
    ),
    "an ASCII character": str.isascii,
    "a character beyond ASCII": lambda c: not c.isascii(),
    "a character up to U+00FF": lambda c: ord(c) <= 0xFF,
    "a character beyond U+00FF": lambda c: ord(c) > 0xFF,
    "a character of two bytes": lambda c: len(c.encode()) == 2,
    "a character of three bytes": lambda c: len(c.encode()) == 3,
    "a character beyond U+FFFF": lambda c: ord(c) > 0xFFFF,
    **{name: _in_categories(*some.split()) for name, some in _CATEGORIES.items()},
}
_DERIVED: dict[str, Test] = {
    "a word character (`\\w`)": _matching(r"\w"),
    "a letter, a number or `_`": lambda c: c.isalnum() or c == "_",
    "a character that has case": _matching(r"\p{Cased}"),
    "an alphabetic symbol": _matching(r"(?=\p{Alphabetic})\p{S}"),
    "an alphabetic mark": _matching(r"(?=\p{Alphabetic})\p{M}"),
    "an emoji": _matching(r"\p{Extended_Pictographic}"),
    "a character that extends a grapheme cluster": _matching(
        r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
    ),
    "a variation selector": _matching(r"\p{Variation_Selector}"),
    "a CJK ideograph": lambda c: "IDEOGRAPH-" in unicodedata.name(c, ""),
    "a Hangul syllable": lambda c: "\uac00" <= c <= "\ud7a3",
    "a letter with an accent": lambda c: c.isalpha() and _is_accented(c),
    "a character that lowercasing changes": lambda c: c != c.lower(),
    "a character that NFC changes": lambda c: c != unicodedata.normalize("NFC", c),
    "a character that NFD changes": lambda c: c != unicodedata.normalize("NFD", c),
    "a character that NFKC changes": lambda c: c != unicodedata.normalize("NFKC", c),
}
_SCRIPTS = (
    "Latin Greek Cyrillic Armenian Hebrew Arabic Devanagari Bengali Tamil Thai Lao Tibetan Myanmar "
    "Georgian Hangul Ethiopic Khmer Hiragana Katakana Han"
).split()


def of_characters(name: str, contains: Test) -> SymbolClass:
    """Return a class that holds no added token."""
    return SymbolClass(name, lru_cache(1 << 13)(lambda one: len(one) == 1 and contains(one)))


@cache
def standard() -> list[SymbolClass]:
    """Return the classes that are the same for every model. Between equals the first is named."""

    def within(contains: Test, is_ascii: bool) -> Test:
        return lambda character: character.isascii() == is_ascii and contains(character)

    found = [of_characters(*pair) for pair in (_BY_WIDTH | _WHOLE).items()]
    for name, contains in _BY_WIDTH.items():
        found.append(of_characters(f"an ASCII {name.partition(' ')[2]}", within(contains, True)))
        found.append(
            of_characters(f"a non-ASCII {name.partition(' ')[2]}", within(contains, False))
        )
    return found + [of_characters(*pair) for pair in _DERIVED.items()]


@lru_cache(256)
def sharing_with(character: str) -> list[SymbolClass]:
    """Return the classes of the character's script, of each byte of its UTF-8, and of its age."""

    def as_new(kind: SymbolClass, before: str) -> SymbolClass:
        name, lacking = f"{kind.name} that Unicode {before} lacks", ucd.category("Cn", before)
        return of_characters(name, lambda other: other in lacking and kind.contains(other))

    def holding(byte: int) -> SymbolClass:
        name = f"a character with the byte 0x{byte:02X} in its UTF-8"
        return of_characters(name, lambda other: byte in other.encode())

    tests = ((name, _matching(rf"\p{{Script={name}}}")) for name in _SCRIPTS)
    scripts = (
        of_characters(f"a {name} character", test) for name, test in tests if test(character)
    )
    found = [*scripts, *(holding(byte) for byte in character.encode() if byte > 0x7F)]
    for before in _versions_without(character):
        found += [as_new(kind, before) for kind in standard() if kind.contains(character)]
    return found


def _versions_without(character: str) -> list[str]:
    """Return the last two Unicode versions in which an assigned character is not."""
    without = [one for one in ucd.VERSIONS if character in ucd.category("Cn", one)]
    return [] if ucd.NEWEST in without else without[-2:]


@lru_cache(256)
def as_new_as(character: str) -> list[str]:
    """Return characters of its category that came to Unicode when it did, or just before."""
    own = ucd.category(_category_of(character), ucd.NEWEST)
    lacking = (ucd.category("Cn", one) for one in _versions_without(character))
    return [new for some in lacking for new in spread([*own & some], 20)]


def normalized(context: ModelContext, text: str) -> str:
    """Return what a text becomes between digits, since a normalizer may treat the ends apart."""
    return context.definition.normalize(f"0{text}0").partition("0")[2].rpartition("0")[0]


@lru_cache(4)
def of_model(context: ModelContext) -> list[SymbolClass]:
    return [*_of_model(context)]


def _of_model(context: ModelContext) -> Iterator[SymbolClass]:
    special = {token.content: token.special for token in context.added}
    unk, becomes = context.definition.unk_id, partial(normalized, context)
    yield SymbolClass("an added token", special.__contains__)
    yield SymbolClass("a control token", special.get)
    yield SymbolClass("a user-defined token", lambda one: special.get(one) is False)
    if unk is not None:
        yield of_characters("a character without a token", lambda c: unk in context.ids(c))
    if context.definition.normalizers:
        yield of_characters("a character that the normalizer drops", lambda c: not becomes(c))
        yield of_characters(
            "a character that the normalizer makes a space", lambda c: becomes(c) == becomes(" ")
        )
        yield of_characters("a character that the normalizer changes", lambda c: becomes(c) != c)
        yield of_characters(
            "a character that the normalizer makes several", lambda c: len(becomes(c).strip()) > 1
        )
