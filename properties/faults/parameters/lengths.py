"""Lengths as parameters of faults, in the units that ports count in."""

from collections.abc import Iterator
from random import Random

from tokspec.properties.faults.registry import Evidence, Params
from tokspec.properties.inputs.sweeps.documents import WORDS, document
from tokspec.properties.inputs.sweeps.sizes import long_word
from tokspec.properties.model_context import ModelContext

UNITS = {"characters": ("utf-32-le", 4), "bytes": ("utf-8", 1), "UTF-16 units": ("utf-16-le", 2)}
_ROUND = sorted(
    {(1 << power) - less for power in range(3, 21) for less in (0, 1)}
    | {lead * 10**power for lead in (1, 2, 3, 4, 5, 8, 25) for power in range(1, 7)}
)
_SHORTEST_LIMIT = 6


def measure(text: str, unit: str) -> int:
    encoding, width = UNITS[unit]
    return len(text.encode(encoding)) // width


def head(text: str, length: int, unit: str) -> str:
    """Return the whole characters within the first `length` units."""
    encoding, width = UNITS[unit]
    return text[:length].encode(encoding)[: length * width].decode(encoding, "ignore")


def below(size: int) -> list[int]:
    """Return the limits that a shrunk input of this size may just have passed."""
    rounded = [limit for limit in _ROUND if limit < size][-3:]
    exact = range(size - 1, size - (12 if size < 5000 else 2), -1)
    return [n for n in dict.fromkeys([*rounded[::-1], *exact]) if n >= _SHORTEST_LIMIT]


def guesses(evidence: Evidence) -> Iterator[Params]:
    for unit in UNITS:
        yield from ((limit, unit) for limit in below(measure(evidence.text, unit)))


def probes(context: ModelContext, length: int, *_: object) -> Iterator[str]:
    """Words and documents on both sides of `length`, in narrow and wide characters."""
    # Rival limits that are close get the same probes, so the engine is asked only once.
    length = min(_ROUND, key=lambda limit: abs(limit - length)) if length > 2000 else length
    random = Random(length)
    for style in range(4 if length < 20_000 else 1):
        yield document(context, random, style, length * 9 // 4 + 20)
    yield "é😀中 " * (length // 16) + document(context, random, WORDS, length + 20)
    if length < 20_000:
        for size in (length - 1, length, length + 1, length + 5, length * 2 + 7):
            yield long_word(context, random, size)
            yield "So, " + long_word(context, random, size) + " it is"
        yield "".join(random.choices("абвгдеонт", k=length + 9))
        yield ",".join(random.choices(context.words, k=length))[: length * 3 + 20]
