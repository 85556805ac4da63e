"""A list of ids as a sequence of symbols, and the classes of token that a condition can name."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from random import Random

from tokspec.impl.errors import brief
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.character_classes import SymbolClass
from tokspec.properties.triggers.symbols import ORDINARY, Alphabet, Symbol


def is_unfinished(data: bytes) -> bool:
    """Say whether bytes end with the first ones of a character."""
    return codecs.utf_8_decode(data, "replace", False)[1] < len(data)


def has_symbols(mode: Mode) -> bool:
    """Say whether an input is a sequence, as a text is. Others are described by features alone."""
    return mode.takes_text or mode.takes_ids


def alphabet_of(context: ModelContext, mode: Mode) -> Alphabet:
    return Ids(context) if mode.takes_ids else Alphabet(context)


@lru_cache(2)
def _texts_of(context: ModelContext) -> dict[int, str]:
    return {id: context.bytes_of_ids([id]).decode(errors="replace") for id in context.all_ids}


class Ids(Alphabet):
    """The symbols of a list of ids."""

    whole = "list of ids"
    unit = "ids"

    def __init__(self, context: ModelContext) -> None:
        super().__init__(context)
        self._to_try: dict[Symbol, list[Symbol]] = {}

    def split(self, input: Input) -> list[Symbol]:
        return [*input]

    def join(self, symbols: Iterable[Symbol]) -> Input:
        return tuple(symbols)

    def text_of(self, symbols: Iterable[Symbol]) -> str:
        return self.context.bytes_of_ids(symbols).decode(errors="replace")

    def name(self, symbol: Symbol) -> str:
        return f"id {symbol} ({brief(self.context.definition.tokens.get(symbol, ''), 24)})"

    @cached_property
    def _texts(self) -> dict[int, str]:
        return _texts_of(self.context)

    @cached_property
    def ordinary(self) -> list[Symbol]:
        ids = (id for text in (*ORDINARY, "the the, 12.") for id in self.context.ids(text)[-4:])
        return distinct([*ids, *(token.id for token in self.context.typical_added[:2])])

    def to_try(self, like: Symbol) -> list[Symbol]:
        if like not in self._to_try:
            self._to_try[like] = self._of_every_class(like)
        return self._to_try[like]

    def _of_every_class(self, like: Symbol) -> list[Symbol]:
        every = self.context.all_ids
        of_each = (spread([*filter(one.contains, every)], 20) for one in self._like(like))
        added = (token.id for token in self.context.typical_added)
        some = (*self.ordinary, *added, *spread([*self.context.byte_ids.values()], 64))
        return distinct([like, *some, *spread(every, 150), *(id for ids in of_each for id in ids)])

    @cached_property
    def many(self) -> list[Symbol]:
        return self.context.all_ids

    def _of_texts(self, name: str, contains: Callable[[str], object]) -> SymbolClass:
        texts, added = self._texts, self.context.added_ids
        return SymbolClass(name, lambda id: id not in added and contains(texts.get(id, "")))

    def _like(self, like: Symbol) -> list[SymbolClass]:
        """Return the classes of tokens that share a part of their text with one."""

        def having(verb: str, part: str, test: Callable[[str, str], bool]) -> SymbolClass:
            shown = Alphabet.name(self, part)
            return self._of_texts(f"a token that {verb} {shown}", lambda text: test(text, part))

        text = self._texts.get(like, "")
        return [
            *(
                having("begins with", p, str.startswith)
                for p in distinct([text[:1], text[:2]])
                if p
            ),
            *(having("ends with", part, str.endswith) for part in text[-1:]),
            *(having("holds", part, str.__contains__) for part in distinct([*text])[:4]),
        ]

    def classes(self, like: Symbol) -> list[SymbolClass]:
        added, special = self.context.added_ids, self.context.definition.special_ids
        return [
            SymbolClass("any id", lambda id: True),
            SymbolClass("an added token", added.__contains__),
            SymbolClass("a control token", special.__contains__),
            SymbolClass("a user-defined token", (added - special).__contains__),
            self._of_texts("an ordinary token", lambda text: True),
            SymbolClass("a byte's token", {*self.context.byte_ids.values()}.__contains__),
            self._of_texts("a token with a part of a character", lambda text: "\ufffd" in text),
            SymbolClass("a token that begins inside a character", self._continues),
            SymbolClass("a token that ends inside a character", self._is_unfinished),
            SymbolClass("the first byte of a longer character", self._opens),
            self._of_texts("a token that is not ASCII", lambda text: not text.isascii()),
            self._of_texts("a token of whitespace", str.isspace),
            self._of_texts("a token that begins with a space", lambda text: text[:1] == " "),
            self._of_texts("a token that begins with no space", lambda text: text[:1] != " "),
            *self._like(like),
        ]

    def kinds(self, symbol: Symbol) -> list[SymbolClass]:
        return [one for one in self.classes(symbol) if one.contains(symbol)]

    def _continues(self, id: int) -> bool:
        return b"\x80" <= self.context.bytes_of_ids([id]) < b"\xc0"

    def _is_unfinished(self, id: int) -> bool:
        return is_unfinished(self.context.bytes_of_ids([id]))

    def _opens(self, id: int) -> bool:
        return len(data := self.context.bytes_of_ids([id])) == 1 and b"\xc2" <= data <= b"\xf4"

    def ranges(self, like: Symbol | None, fails: dict[Symbol, bool]) -> Iterator[SymbolClass]:
        ids = sorted(fails, reverse=True)
        gains = accumulate(1 if fails[id] else -4 for id in ids)
        first = max(zip(gains, ids, strict=True), default=(0, 0))[1]
        yield SymbolClass(f"an id from {first} on", lambda id: id >= first)

    def scrap(self, random: Random) -> list[Symbol]:
        texts = self._of_text
        rare = random.choices(texts.many, k=random.random() < 0.3)
        return self.context.ids("".join([*rare, *texts.scrap(random)]))

    @cached_property
    def _of_text(self) -> Alphabet:
        return Alphabet(self.context)

    def between(self, one: Symbol, other: Symbol) -> Symbol | None:
        middle = (one + other) // 2
        return middle if middle not in (one, other) and middle in self._texts else None
