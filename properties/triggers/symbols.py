"""An input as a sequence of symbols, and which others to try in the place of one."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import groupby, takewhile
from random import Random
from typing import Any

from tokspec import corpora
from tokspec.impl.errors import brief
from tokspec.impl.unicode import ucd
from tokspec.oracles.operations import Input
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers import character_classes
from tokspec.properties.triggers.character_classes import SymbolClass, of_characters

Symbol = Any
"""A character or an added token of a text, or an id."""
ORDINARY = "a e Z 7 . - ( é Ж 中 😀".split() + list(" \n\t\u0301")
_NAMES = {" ": "a space", "\n": "a line feed", "\r": "a carriage return", "\t": "a tab"}
_NAMES |= {"'": "an apostrophe", "\0": "NUL"}
_ADDED_TRIED = 4
_LONGEST_WORD = 100
_SHORTEST_RANGE = 6
_NEARBY = (1, 2, 3, 5, 8, 16, 32, 64, 128, 256, 1024, 4096)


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
        if not self.context.added_finder.search(input):
            return [*input]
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
        added = [one.content for one in self.context.typical_added]
        if len(like) > 1:
            return distinct([like, *added, *_characters(1)])
        points = (ord(like) + sign * step for step in _NEARBY for sign in (1, -1))
        nearby = [*map(chr, filter(_is_scalar, points)), *character_classes.as_new_as(like)]
        return distinct([like, *_characters(4), *nearby, *added[:_ADDED_TRIED]])

    def akin(self, like: Symbol, most: int) -> Sequence[Symbol]:
        """Return other symbols of the smallest kind that has one, and its other case."""
        every = [one for one in self.to_try(like) if one != like]
        members = ([*filter(kind.contains, every)] for kind in self.kinds(like))
        cases = [one for one in every if isinstance(like, str) and one == like.swapcase()]
        return distinct([*spread(min(filter(None, members), key=len, default=[]), most), *cases])

    @cached_property
    def many(self) -> list[Symbol]:
        """The symbols from which fresh inputs are drawn."""
        return [*_characters(60), *(token.content for token in spread(self.context.added, 200))]

    def classes(self, like: Symbol) -> list[SymbolClass]:
        """Return the classes that a choice may name, among them those made for this symbol."""
        own = character_classes.sharing_with(like) if len(like) == 1 else []
        return [*character_classes.standard(), *character_classes.of_model(self.context), *own]

    def kinds(self, symbol: Symbol) -> list[SymbolClass]:
        """Return the usual classes that have a symbol."""
        usual = (*character_classes.standard(), *character_classes.of_model(self.context))
        return [one for one in usual if one.contains(symbol)]

    def ranges(self, like: Symbol | None, fails: dict[Symbol, bool]) -> Iterator[SymbolClass]:
        """Yield the ranges of code points in which all that were tried fail.

        Only the one around `like` has had its ends sought, so any other must have no gap.
        """
        tried = sorted(one for one in fails if len(one) == 1)
        for failed, same in groupby(tried, key=fails.__getitem__):
            low, high = (run := [*same])[0], run[-1]
            if failed and (like in run or ord(high) - ord(low) + 1 == len(run) >= _SHORTEST_RANGE):
                name = f"a character from U+{ord(low):04X} to U+{ord(high):04X}"
                yield of_characters(name, partial(lambda a, z, one: a <= one <= z, low, high))
        for kind in self.kinds(like) if like in tried else ():
            members = [*filter(kind.contains, tried)]
            last = [*takewhile(fails.__getitem__, reversed(members))]
            if like in last and _SHORTEST_RANGE <= len(last) < len(members):
                name = f"{kind.name} from U+{ord(last[-1]):04X} on"
                test = partial(lambda has, low, one: one >= low and has(one), kind.contains)
                yield of_characters(name, partial(test, last[-1]))

    def is_known_word(self, symbols: Sequence[Symbol], at: int) -> bool:
        """Say whether the symbols around this place, up to whitespace, give no unk token."""
        sides = reversed(symbols[max(at - _LONGEST_WORD, 0) : at]), symbols[at : at + _LONGEST_WORD]
        before, after = ([*takewhile(lambda one: not one.isspace(), side)] for side in sides)
        return self.context.definition.unk_id not in self.context.ids("".join(before[::-1] + after))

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
