"""The same and nearly the same inputs again, in other orders and under other options."""

import unicodedata
from collections.abc import Iterator
from random import Random

from tokspec.oracles import operations
from tokspec.properties.inputs.sweeps.base import (
    BASIC_MODES,
    BOTH_WAYS,
    EVERY_MODE,
    Batch,
    Part,
    distinct,
)
from tokspec.properties.inputs.sweeps.sizes import long_word
from tokspec.properties.model_context import ModelContext

# Equal under the string hashes of Java and .NET ports (31), of djb2 (33), and of CRC-32 and FNV-1a.
_COLLISIONS = ["Aa", "BB", "AaAa", "BBBB", "an", "bO", "Ez", "FY", "plumless", "buckeroo"]
_COLLISIONS += ["costarring", "liquid", "declinate", "macallums", "\u0161", "a", "\U00010061"]


def _lookalikes(text: str) -> list[str]:
    """Return texts that a careless cache key takes for `text`."""
    middle = len(text) // 2
    return [
        *(text, text.upper(), text.title(), text + " ", " " + text, text + "\n", text + "\0"),
        *(text[:-1], text[:-1] + "q", "q" + text[1:], text[:middle] + "q" + text[middle + 1 :]),
        *(text[::-1], text + "s", text + text, text.replace(" ", "  "), text.replace(" ", "\xa0")),
        *(text + "é", text + unicodedata.normalize("NFD", "é"), text + "e", text + "?"),
    ]


def _families(context: ModelContext, random: Random) -> list[str]:
    bases = [*random.choices(context.words, k=6), *(t.content for t in context.typical_added[:4])]
    bases += [f"Hi {token.content} there" for token in context.typical_added[:2]]
    for length in (9, 17, 33, 65, 130, 260, 1030):
        bases.append(long_word(context, random, length))
        bases.append(" ".join(random.choices(context.words, k=length))[:length])
    return distinct([*(text for base in bases for text in _lookalikes(base)), *_COLLISIONS])


def _as_typed(context: ModelContext, random: Random) -> list[str]:
    """Return a text as it grows and is then erased, for a port that keeps the last prompt's ids."""
    markers = [token.content for token in context.typical_added[:2]]
    words = " ".join(random.choices(context.words, k=70))
    text = "  \n".join([words[:40], *markers, "it's 12345 e\u0301...\n", words[40:]])
    ends = [*range(1, 130), *range(130, len(text), 7)]
    return [text[:end] for end in (*ends, *ends[::-3])]


def repeats(part: Part) -> Iterator[Batch]:
    context, random = part.context, part.random("state")
    texts = _families(context, random)
    yield Batch([text for text in texts if len(text) >= 200], BOTH_WAYS)
    short = [text for text in texts if len(text) < 200]
    yield Batch(short, BASIC_MODES)
    yield Batch(random.sample(short, len(short)), BASIC_MODES[::-1], repeat=True)
    yield Batch(_as_typed(context, random))
    yield Batch([text for text in texts[::5] for _ in range(3)], repeat=True)
    # One call at a time, for whatever is remembered of the last call alone.
    for text in ["", "a", *(f"a {token.content} b" for token in context.typical_added[:3])]:
        yield Batch([text], EVERY_MODE, repeat=True)
        yield Batch([text], EVERY_MODE[::-1], repeat=True)
    if partial := [(context.byte_ids[b],) for b in b"\xe4\xb8\xada" if b in context.byte_ids]:
        yield Batch(partial * 2, (operations.DECODE,), repeat=True)
