"""An input as a sequence of symbols, and the classes of symbol that a condition can name."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from random import Random
from typing import Any

from tokspec import corpora
from tokspec.impl.errors import brief
from tokspec.impl.unicode import ucd
from tokspec.oracles.operations import Input
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext

Symbol = Any
"""A character or an added token of a text, or an id."""
ORDINARY = "a e Z 7 . - ( é Ж 中 😀".split() + list(" \n\t\u0301")
_NAMES = {" ": "a space", "\n": "a line feed", "\r": "a carriage return", "\t": "a tab"}
_NAMES |= {"'": "an apostrophe", "\0": "NUL"}
_NEARBY = (1, 2, 3, 5, 8, 16, 32, 64, 128, 256, 1024, 4096)


@dataclass(frozen=True)
class SymbolClass:
    """Some symbols, with the words for one of them."""

    name: str
    contains: Callable[[Any], object] = field(compare=False)


def _in_categories(*prefixes: str) -> Callable[[str], bool]:
    return lambda character: unicodedata.category(character).startswith(prefixes)


def _is_accented(character: str) -> bool:
    return any(map(unicodedata.combining, unicodedata.normalize("NFD", character)))


_BY_WIDTH: dict[str, Callable[[str], object]] = {
    "a letter": _in_categories("L"),
    "an uppercase letter": _in_categories("Lu"),
    "a lowercase letter": _in_categories("Ll"),
    "a digit": _in_categories("Nd"),
    "a number": _in_categories("N"),
    "a whitespace character": ucd.WHITE_SPACE.__contains__,
    "a punctuation mark": _in_categories("P"),
    "a symbol": _in_categories("S"),
    "a control character": _in_categories("Cc"),
}
"""Each of these is also a class within ASCII, and one beyond it."""
_WHOLE: dict[str, Callable[[str], object]] = {
    "any character": bool,
    "any character but whitespace": lambda c: c not in ucd.WHITE_SPACE,
    "a character that is no letter, number or whitespace": (
        lambda c: unicodedata.category(c)[0] not in "LN" and c not in ucd.WHITE_SPACE
    ),
    "a control character that is not whitespace": (
        lambda c: unicodedata.category(c) == "Cc" and c not in ucd.WHITE_SPACE
    ),
    "an ASCII character": str.isascii,
    "a character beyond ASCII": lambda c: not c.isascii(),
    "a character of two bytes": lambda c: len(c.encode()) == 2,
    "a character of three bytes": lambda c: len(c.encode()) == 3,
    "a character beyond U+FFFF": lambda c: ord(c) > 0xFFFF,
    "a letter without case": _in_categories("Lo"),
    "a titlecase letter": _in_categories("Lt"),
    "a modifier letter": _in_categories("Lm"),
    "a number that is no digit": _in_categories("Nl", "No"),
    "a combining mark": _in_categories("M"),
    "a nonspacing mark": _in_categories("Mn"),
    "a spacing mark": _in_categories("Mc"),
    "a format character": _in_categories("Cf"),
    "a private-use character": _in_categories("Co"),
    "an unassigned code point": lambda c: c not in ucd.assigned(ucd.NEWEST),
    "a CJK ideograph": lambda c: "IDEOGRAPH-" in unicodedata.name(c, ""),
    "a Hangul syllable": lambda c: "\uac00" <= c <= "\ud7a3",
    "a letter with an accent": lambda c: c.isalpha() and _is_accented(c),
    "a character that lowercasing changes": lambda c: c != c.lower(),
    "a character that NFKC changes": lambda c: c != unicodedata.normalize("NFKC", c),
}


def _of_characters(name: str, contains: Callable[[str], object]) -> SymbolClass:
    return SymbolClass(name, lambda symbol: len(symbol) == 1 and contains(symbol))


@cache
def _character_classes() -> list[SymbolClass]:
    def within(contains: Callable[[str], object], is_ascii: bool) -> Callable[[str], object]:
        return lambda character: character.isascii() == is_ascii and contains(character)

    found = [_of_characters(*pair) for pair in (_WHOLE | _BY_WIDTH).items()]
    for name, contains in _BY_WIDTH.items():
        found.append(_of_characters(f"an ASCII {name.partition(' ')[2]}", within(contains, True)))
        found.append(_of_characters(f"{name} beyond ASCII", within(contains, False)))
    return found


@cache
def _characters(each: int) -> list[str]:
    """Return ASCII, whitespace, and so many of each category and length in UTF-8."""

    def kind(character: str) -> tuple[str, int]:
        return unicodedata.category(character), len(character.encode())

    points = (*range(0x80, 0xD800), *range(0xE000, 0x20400), *range(0xE0000, 0xE0200))
    groups = groupby(sorted(map(chr, points), key=kind), key=kind)
    chosen = [character for _, group in groups for character in spread([*group], each)]
    return distinct(
        [*map(chr, range(128)), *ORDINARY, *ucd.WHITE_SPACE, *"\ufeff\ufffd▁가", *chosen]
    )


@cache
def _pages() -> list[str]:
    return [*corpora.texts().values()]


def _is_scalar(point: int) -> bool:
    return 0 <= point < 0xD800 or 0xE000 <= point <= 0x10FFFF


class Alphabet:
    """The symbols of texts: characters, and added tokens."""

    whole = "text"
    unit = "characters"

    def __init__(self, context: ModelContext) -> None:
        self.context = context

    def split(self, input: Input) -> list[Symbol]:
        parts = self.context.added_finder.split(input)
        return [one for text, is_token in parts for one in ([text] if is_token else text)]

    def join(self, symbols: Iterable[Symbol]) -> Input:
        return "".join(symbols)

    def text_of(self, symbols: Iterable[Symbol]) -> str:
        return "".join(symbols)

    def name(self, symbol: Symbol) -> str:
        if len(symbol) == 1 and symbol not in _NAMES:
            is_plain = symbol.isprintable() and not unicodedata.category(symbol).startswith("M")
            return f"`{symbol}`" if is_plain and symbol != "`" else f"U+{ord(symbol):04X}"
        return _NAMES.get(symbol) or brief(symbol)

    @cached_property
    def ordinary(self) -> list[Symbol]:
        """One symbol of each common kind, for when few can be tried."""
        return ORDINARY

    def to_try(self, like: Symbol) -> list[Symbol]:
        """Return the symbols to put in the place of one, to learn which fail as it does."""
        if len(like) > 1:
            return distinct([like, *(one.content for one in self.context.typical_added), *ORDINARY])
        points = (ord(like) + sign * step for step in _NEARBY for sign in (1, -1))
        return distinct([like, *_characters(4), *map(chr, filter(_is_scalar, points))])

    def akin(self, like: Symbol, most: int) -> Sequence[Symbol]:
        """Return other symbols of the smallest class that has one."""
        every = [one for one in self.to_try(like) if one != like]
        members = ([*filter(c.contains, every)] for c in self.classes(like) if c.contains(like))
        return spread(min(filter(None, members), key=len, default=[]), most)

    @cached_property
    def many(self) -> list[Symbol]:
        """The symbols from which fresh inputs are drawn."""
        return [*_characters(60), *(token.content for token in spread(self.context.added, 200))]

    def classes(self, like: Symbol) -> list[SymbolClass]:
        special = {token.content: token.special for token in self.context.added}
        unk = self.context.definition.unk_id
        return [
            *_character_classes(),
            SymbolClass("an added token", special.__contains__),
            SymbolClass("a control token", lambda one: special.get(one)),
            SymbolClass("a user-defined token", lambda one: special.get(one) is False),
            _of_characters("a character without a token", lambda c: unk in self.context.ids(c)),
        ]

    def range_around(self, like: Symbol, fails: dict[Symbol, bool]) -> Sequence[SymbolClass]:
        """Return the range of code points around `like` in which all that were tried fail."""
        if len(like) > 1:
            return []
        tried = sorted(one for one in fails if len(one) == 1)
        runs = ([*run] for _, run in groupby(tried, key=fails.__getitem__))
        low, *_, high = next(run * 2 for run in runs if like in run)
        name = f"a character from U+{ord(low):04X} to U+{ord(high):04X}"
        return [_of_characters(name, lambda character: low <= character <= high)]

    def between(self, one: Symbol, other: Symbol) -> Symbol | None:
        """Return the symbol half way between two, if there is one."""
        if len(one) > 1 or len(other) > 1:
            return None
        middle = (ord(one) + ord(other)) // 2
        return chr(middle) if _is_scalar(middle) and chr(middle) not in (one, other) else None

    def scrap(self, random: Random) -> list[Symbol]:
        """Return a few symbols of ordinary input."""
        page = random.choice(_pages())
        start = random.randrange(len(page))
        return self.split(page[start : start + random.randint(1, 24)])
