"""Conditions on an input as a whole, such as its length, that no pattern can state."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, groupby

from tokspec.impl.errors import EncodeError
from tokspec.oracles.operations import Input
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.symbols import Alphabet

LONG_FOR_FEATURES = 16
_LONGEST_SPLIT = 3000
"""Pieces are found on the readable path, which is too slow for many longer texts."""


def features(alphabet: Alphabet, example: Input) -> Iterator[Feature]:
    """Yield those that the example has. A length is the example's own, as that is the least."""
    is_text = isinstance(example, str)
    if len(example) > LONG_FOR_FEATURES:
        yield from _of_length(alphabet, example)
    elif is_text:
        yield from (one for one in _of_text(alphabet) if one.matches(example))
    elif (width := _widest_character(alphabet, example)) > 1:
        words = f"a character is spread over {width} tokens or more"
        yield Feature(words, lambda ids: _widest_character(alphabet, ids) >= width)


def _of_length(alphabet: Alphabet, example: Input) -> Iterator[Feature]:
    def at_least(what: str, unit: str, measure: Callable[[Input], int]) -> Feature:
        least = measure(example)
        return Feature(f"{what} has {least:,} {unit} or more", lambda one: measure(one) >= least)

    whole = f"the {alphabet.whole}"
    yield at_least(whole, alphabet.unit, len)
    if isinstance(example, str):
        yield at_least(whole, "bytes", lambda text: len(text.encode()))
        yield at_least(whole, "tokens", lambda text: len(alphabet.context.ids(text)))
        if len(example) <= min(
            _LONGEST_SPLIT, 2 * _longest_piece(alphabet, example[:_LONGEST_SPLIT])
        ):
            yield at_least("one piece", "bytes", partial(_longest_piece, alphabet))


def _of_text(alphabet: Alphabet) -> list[Feature]:
    context, unk = alphabet.context, alphabet.context.definition.unk_id
    return [
        Feature("the text gives no token of its own", lambda text: not context.ids(text)),
        Feature("the reference gives its unk token", lambda text: unk in context.ids(text)),
        Feature("a piece takes more than one token", partial(_is_divided, alphabet)),
        Feature("a token holds a part of a character", partial(_cuts_a_character, alphabet)),
        Feature("the normalizer changes the text", lambda t: context.definition.normalize(t) != t),
    ]


def _is_divided(alphabet: Alphabet, text: str) -> bool:
    context = alphabet.context
    try:
        pieces = context.pieces(text)
    except EncodeError:
        return False
    unk = context.definition.unk_id
    ids = [id for id in context.ids(text) if id not in context.added_ids or id == unk]
    return len(ids) > len(pieces)


def _cuts_a_character(alphabet: Alphabet, text: str) -> bool:
    parts = (alphabet.context.bytes_of_ids([id]) for id in alphabet.context.ids(text))
    return any(data.decode(errors="ignore").encode() != data for data in parts)


def _widest_character(alphabet: Alphabet, ids: Input) -> int:
    """Return the most tokens over which one well-formed character is spread."""
    parts = [alphabet.context.bytes_of_ids([id]) for id in ids]
    text = b"".join(parts).decode(errors="surrogateescape")
    owners = [at for at, c in enumerate(text) for _ in c.encode(errors="surrogateescape")]
    edges = (at for at in accumulate(map(len, parts)) if 0 < at < len(owners))
    cut = (owners[at] for at in edges if owners[at] == owners[at - 1])
    return 1 + max((len([*same]) for _, same in groupby(cut)), default=0)


def _longest_piece(alphabet: Alphabet, text: str) -> int:
    try:
        return max(
            map(len, map(alphabet.context.unspell, alphabet.context.pieces(text))), default=0
        )
    except EncodeError:
        return 0
