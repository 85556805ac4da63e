"""Long texts, in which a cut that a port makes for itself lands in the middle of something."""

import unicodedata
from collections.abc import Iterator
from random import Random

from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, PLAIN_WRAPPED, WRAPPED
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, Part
from tokspec.properties.model_context import ModelContext

WORDS, SPACED, MARKERS, WIDE = STYLES = range(4)
_ROUND = sorted(
    {1 << power for power in range(8, 21)}
    | {lead * 10**power for lead in (1, 2, 5, 25) for power in range(3, 7)}
)


def _long_words(context: ModelContext) -> list[str]:
    return [word for word in context.words if len(word) > 4 and word.isascii()] or ["the"]


def document(context: ModelContext, random: Random, style: int, length: int) -> str:
    """Return text in which nearly every place is the middle of something."""
    long_tokens = [text for text in context.common if len(text) > 5] or context.common
    words = [" " + word for word in _long_words(context)]
    added = [token.content for token in context.typical_added]
    marked = [
        unicodedata.normalize("NFD", word) for word in hard_strings.LETTERS
    ] + hard_strings.EMOJI
    gaps = [space * 2 for space in hard_strings.SPACINGS]
    pools = {
        WORDS: [words],
        SPACED: [words, gaps, [".\n\n", ",\r\n", "'ll", " 1234567"]],
        MARKERS: [long_tokens, added or words, hard_strings.SPACINGS],
        WIDE: [
            marked,
            hard_strings.LETTERS,
            long_tokens,
            hard_strings.DIGITS,
            hard_strings.SPACINGS,
        ],
    }[style]
    parts, size = [], 0
    while size < length:
        rows = zip(*(random.choices(pool, k=length // 40 + 1) for pool in pools), strict=True)
        parts.append("".join(map("".join, rows)))
        size += len(parts[-1])
    return "".join(parts)[:length]


def _straddled(context: ModelContext, random: Random, style: int, length: int) -> str:
    """Return a document with one token across each round offset, where chance is not enough."""
    text = document(context, random, style, length)
    added = context.typical_added[:1] if style == MARKERS else []
    token = added[0].content if added else max(_long_words(context), key=len)
    patch = f"  \n\n{token}\n\n  "
    for start in (offset - len(patch) // 2 for offset in _ROUND):
        if start > 0 and start + len(patch) < length:
            text = text[:start] + patch + text[start + len(patch) :]
    return text[:-1] + "z"  # so that a lost end shows even where spaces have no ids


def documents(part: Part) -> Iterator[Batch]:
    style, random = STYLES[part.index % len(STYLES)], part.random("documents")

    def of(*lengths: int) -> list[str]:
        return [_straddled(part.context, random, style, length) for length in lengths]

    # The lengths are primes, which leave a remainder however the text is shared out.
    yield Batch(of(307, 1103, 4201), EVERY_MODE)
    if part.profile != "quick":
        yield Batch(of(17_011), (ENCODE, PLAIN, WRAPPED, DECODE))
        yield Batch(of(70_001), (PLAIN_WRAPPED,))
    usual = {WORDS: 70_001, SPACED: 1_050_011}.get(style, 135_007)
    yield Batch(of(part.pick(35_023, usual, 1_100_009)), BOTH_WAYS)
