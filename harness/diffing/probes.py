"""Inputs on which one differing entry is likely to show, the likeliest first."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from random import Random

from tokspec.diffing.canonical import TEXT_BYTES, Canonical
from tokspec.diffing.canonical_steps import JOBS
from tokspec.diffing.differences import Item
from tokspec.impl.formats.gguf.fitting import TELLING_TEXTS
from tokspec.impl.models.bpe import Pair
from tokspec.impl.patterns.pattern import partition
from tokspec.impl.stages.splitters import Split
from tokspec.impl.unicode.charset import SCALARS
from tokspec.oracles.operations import DECODE, DECODE_SKIPPING, ENCODE, PLAIN, WRAPPED, Input, Mode
from tokspec.properties.inputs.sweeps.vocabulary import completions, lengthened

Probe = tuple[Mode, Input]
Sides = tuple[Canonical, Canonical]

_CONTEXTS = (("", ""), ("", " "), (" ", ""), ("a", "a"), ("a ", " a"), ("\n", "\n"), (".", "."))
_UNKNOWNS = (
    "\U0010fffd",
    "\U0010fffd\U0010fffd",
    "🦙",
    "a🦙🦙b",
    *("a" * n for n in (9, 101, 513)),
)
_ODD_TEXTS = ("e\u0301", "É", "ſ\u0301", "ｶﾞ", "a\x85b", "a\x00b", "A", "中a", "a\tb", "'ſa")
_WIDEST_PRODUCT = 60
_RANDOM_CONTEXTS = 500


def direct(cause: str, item: Item, sides: Sides) -> Iterator[Probe]:
    """Yield the few inputs that spell the entry itself."""
    key = item.key
    if cause == "template":
        yield from ((WRAPPED, text) for text in ("a", ""))
    elif cause == "decoder":
        yield from _id_sequences(sides[0])
    elif cause in ("model-option", "model-kind"):
        lone = [text for byte in TEXT_BYTES for text in completions(bytes([byte]))[:1]]
        named = [t for value in item[1:] if isinstance(value, frozenset) for t in sorted(value)]
        yield from _plain(["Hello world", *_UNKNOWNS, *lone, *_texts(named, sides)])
    elif cause == "token-flags" and isinstance(key, tuple):
        yield from _token(key[0], sides)
    elif isinstance(key, int):
        yield from _token(key, sides)
    elif cause in (*JOBS, "unicode-version"):
        yield from _plain([*TELLING_TEXTS, *_ODD_TEXTS])
        yield from (
            (ENCODE, text) for id in sides[0].context.typical_added for text in _around(id.content)
        )
    else:
        token = _spelling(item, sides)
        yield from _plain(_texts([token], sides))
        if cause == "score-precision" and len(set(token)) == 1:
            yield from _plain(a + token[0] * n for a in ("", ".", "it's") for n in range(3, 12))


def deep(cause: str, item: Item, sides: Sides) -> Iterator[Probe]:
    """Yield the many inputs in which the entry competes with its neighbours."""
    if cause == "split":
        return _plain(_across_cuts(sides))
    if cause == "token-flags" or (cause.startswith("token-") and isinstance(item.key, int)):
        inside = _overlapping(_spelling(item, sides), sides[0])
        return chain(_beside_other_tokens(item, sides), _plain(_texts(inside, sides)))
    if cause.startswith(("merge", "score", "whole", "token-reach")):
        token = _spelling(item, sides)
        rivals = _rivals(item.key, sides) if isinstance(item.key, tuple) else ()
        return _plain(_texts(chain(rivals, _overlapping(token, sides[0])), sides))
    return iter(())


def _plain(texts: Iterable[str]) -> Iterator[Probe]:
    return ((PLAIN, text) for text in texts)


def _spelling(item: Item, sides: Sides) -> str:
    if isinstance(id := item.key[0] if isinstance(item.key, tuple) else item.key, int):
        return sides[0].definition.tokens.get(id) or sides[1].definition.tokens[id]
    if isinstance(item.key, tuple):
        return str(item.key[0] + item.key[1].removeprefix(sides[0].context.prefix))
    return str(item.key)


def _around(text: str) -> Iterator[str]:
    return (before + text + after for before, after in _CONTEXTS)


def _texts(spellings: Iterable[str], sides: Sides) -> Iterator[str]:
    """Yield texts in which the model may meet each spelling."""
    context = sides[0].context
    looks_up = any(side.context.looks_up_pieces for side in sides)
    for spelling in spellings:
        for text in completions(context.bytes_of(spelling))[:3]:
            if context.marker and text.startswith(" "):
                yield text[1:]
            yield text
            if (context.marker or context.prefix) and not text.startswith(" "):
                yield context.isolated_letter + text
            if context.suffix:
                yield text + context.isolated_letter
            if looks_up and (longer := lengthened(context, text)):
                yield longer


def _token(id: int, sides: Sides) -> Iterator[Probe]:
    texts: list[str] = []
    for side in sides:
        if id in side.added:
            content = side.added[id].content
            texts += [*_around(content), content.lower(), content.upper()]
        elif id in side.definition.tokens:
            texts += _texts([side.definition.tokens[id]], sides)
    yield from ((mode, text) for text in dict.fromkeys(texts) for mode in (ENCODE, PLAIN))
    first = tuple(sides[0].context.ids("a"))
    yield from product((DECODE, DECODE_SKIPPING), [(id,), (*first, id, *first)])


def _beside_other_tokens(item: Item, sides: Sides) -> Iterator[Probe]:
    text = _spelling(item, sides)
    for other in islice(sides[0].added.values(), 500):
        for left, right in ((text, other.content), (other.content, text)):
            shared = [n for n in range(len(right) + 1) if left.endswith(right[:n])]
            yield from ((ENCODE, left + right[n:]) for n in shared)
            yield ENCODE, f"{left} {right}"
    context, random = sides[0].context, Random(0)
    atoms = [*" \t\n\u3000_.", *(token.content for token in context.typical_added)]
    atoms += [context.bytes_of(token).decode(errors="ignore") for token in context.tokens[-20:]]
    for _ in range(_RANDOM_CONTEXTS):
        yield ENCODE, _amid(text, atoms, random)


def _amid(text: str, atoms: list[str], random: Random) -> str:
    left, right = ("".join(random.choices(atoms, k=random.randint(0, 3))) for _ in range(2))
    return left + text + right


def _id_sequences(side: Canonical) -> Iterator[Probe]:
    context = side.context
    texts = ("a b", " a", "  a", "a .", "it 's", "unbelievably", "é🦙\n", *TELLING_TEXTS)
    plain = [tuple(context.ids(text)) for text in texts]
    marked = [token.id for token in context.typical_added] + [side.definition.unk_id or 0]
    sequences = [*plain, *((id, *plain[0], id) for id in marked)]
    return ((mode, ids) for ids in sequences for mode in (DECODE, DECODE_SKIPPING))


def _rivals(pair: Pair, sides: Sides) -> Iterator[str]:
    """Spell the pair with the merges that want one of its halves, or what it makes."""
    (left, right), token = pair, "".join(pair)
    ranks = [side.merges for side in sides]
    merges = list({**ranks[0], **ranks[1]})

    def keeps_its_place(rival: Pair) -> bool:
        gaps = [one[rival] - one[pair] for one in ranks if rival in one and pair in one]
        return len(gaps) == 2 and (gaps[0] * gaps[1] > 0 or gaps[0] == gaps[1])

    near = [m for m in merges if m[1] in (left, token) or m[0] in (right, token)]
    near.sort(key=keeps_its_place)
    for one, other in near:
        if other in (left, token):
            yield one + token
        if one in (right, token):
            yield token + other
    before = [one for one, other in near if other in (left, token)][:_WIDEST_PRODUCT]
    after = [other for one, other in near if one in (right, token)][:_WIDEST_PRODUCT]
    yield from (one + token + other for one, other in product(before, after))
    yield from (one + other + token for one, other in merges if other in before)
    yield from (token + one + other for one, other in merges if one in after)


def _overlapping(token: str, side: Canonical) -> Iterator[str]:
    """Spell `token` inside other tokens, and across their ends."""
    tokens = sorted(side.context.tokens, key=len)
    yield from (token * count for count in (2, 3, 4))
    if len(set(token)) == 1:
        yield from (token[0] * count for count in range(2, 130))
    yield from (other for other in tokens if token in other)
    cuts = range(1, len(token) + 1)
    before = [o[:-n] for o in tokens for n in cuts if len(o) > n and o.endswith(token[:n])]
    after = [o[n:] for o in tokens for n in cuts if len(o) > n and o.startswith(token[-n:])]
    before, after = list(dict.fromkeys(before)), list(dict.fromkeys(after))
    most = _WIDEST_PRODUCT**2
    yield from (one + token for one in before[:most])
    yield from (token + other for other in after[:most])
    yield from (
        a + token + b for a, b in product(before[:_WIDEST_PRODUCT], after[:_WIDEST_PRODUCT])
    )
    # What competes with the token may itself hinge on tokens further away.
    letters = set(token).union(*before[:_WIDEST_PRODUCT], *after[:_WIDEST_PRODUCT])
    near = [one.removeprefix(side.context.prefix) for one in tokens if not letters.isdisjoint(one)]
    near, random = near[:_WIDEST_PRODUCT] or [token], Random(0)
    yield from (_amid(token, near, random) for _ in range(most))


def _across_cuts(sides: Sides) -> Iterator[str]:
    """Yield short strings of each class of character, then each token that one side cuts."""
    kinds = partition(kind for side in sides for kind in side.context.kinds)
    letters = [next(iter(found)) for kind in kinds if (found := kind & SCALARS).edges][:40]
    for length in (2, 3):
        yield from islice(map("".join, product(letters, repeat=length)), 3000)
    right, wrong = (side.context for side in sides)
    for token in right.tokens:
        text = right.bytes_of(token).decode(errors="ignore")
        if text.isascii() and text[1:].isalpha() and text[1:].islower() and text[:1] in " aeiou":
            continue  # the bulk of most vocabularies, and no split in use cuts it
        for one in (text, text + "a") if text[-1:].isspace() else (text,):
            if cut_by(right.splits, one) != cut_by(wrong.splits, one):
                yield one


def cut_by(splits: Iterable[Split], text: str) -> list[str]:
    pieces = [text]
    for split in splits:
        pieces = [inner for piece in pieces for inner in split.texts(piece)]
    return pieces
