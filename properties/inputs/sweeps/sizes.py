"""Texts whose length, or whose place in a buffer, is what matters."""

from collections.abc import Iterator
from functools import lru_cache
from random import Random

from tokspec.oracles.operations import DECODE, ENCODE, WRAPPED
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch, Part, distinct
from tokspec.properties.model_context import ModelContext

_RUN_UNITS = [*"a \n1.é中😀", " a", *"A\t-", "\r\n", *"\u0301\0"]
# Each becomes many ids, or grows when normalized, so that a buffer sized from the text overflows.
_SWELLING = "\U000f0000\ua66e\ufdfa\u3316\u0958İ한\x01"
_PAST_2_TO_THE_17 = 140_000
_ALIGNED = ["é", "中", "😀", "e\u0301", "it's", "\r\n\r\n", "   ", "1234", "...\n"]


def _edges(context: ModelContext, longest: int, steps: range = range(-1, 2)) -> list[int]:
    """Return the lengths on both sides of each likely limit."""
    limit = getattr(context.definition.model, "max_characters", None) or 100
    edges = [limit, limit // 2, limit // 3, limit // 4, 100, 200, 500, 1000]
    edges += [1 << power for power in range(6, 21)]
    near = (edge + step for edge in edges if edge <= longest for step in steps)
    return sorted({length for length in (*range(2, 41), *near) if length > 0})


def runs(part: Part) -> Iterator[Batch]:
    """Runs on both sides of each likely limit, in characters of one to four bytes."""
    texts = []
    for unit in part.share(_RUN_UNITS):
        longest = part.pick(256, 4096, 32_768) // (1 if unit in "a 1" else 4)
        for length in _edges(part.context, longest):
            texts += [unit * length] + [f"x{unit * length}x"] * (length <= 257)
    lengths = part.pick((9, 70), (9, 70, 600), (9, 70, 600, 9000))
    texts += [unit * length for unit in part.share(_SWELLING) for length in lengths]
    yield Batch(sorted(distinct(texts), key=len), BOTH_WAYS)


def exact_sizes(part: Part) -> Iterator[Batch]:
    """Answers that just fill a buffer of ids, and each awkward thing at each offset in a block."""
    context = part.context
    short = min(("a", *context.words[:50]), key=lambda word: len(context.ids(f"{word} {word}")))
    counts = _edges(context, part.pick(512, 2048, 32_768), range(-2, 2))
    yield Batch([" ".join([short] * count) for count in counts], (ENCODE, WRAPPED, DECODE))
    filler = " ".join(context.words[:90]).encode("ascii", "replace").decode().ljust(300, "x")
    things = [*_ALIGNED, *(token.content for token in context.typical_added[:1])]
    offsets = range(part.pick(34, 66, 260))
    yield Batch([filler[:at] + thing + "then it is" for thing in things for at in offsets])


@lru_cache(maxsize=2)
def _lowercase_words(context: ModelContext) -> list[str]:
    return [word for word in context.words if word.isascii() and word.islower()] or ["ab", "c"]


def long_word(context: ModelContext, random: Random, length: int) -> str:
    """Return one piece that never repeats itself, so that a cut anywhere in it shows."""
    words = _lowercase_words(context)
    return "".join(random.choices(words, k=length // min(map(len, words)) + 1))[:length]


def long_pieces(part: Part) -> Iterator[Batch]:
    context, random = part.context, part.random("long pieces")
    longest = part.pick(5000, 70_000, 300_000)
    if part.index == 0:
        lengths = _edges(context, part.pick(512, 4096, 32_768))
        texts = [
            long_word(context, random, length) for length in (*lengths, *lengths[:64], longest)
        ]
        for letters in ("0123456789", " \n\t", ".-=*/)", "的一是不了人我在", "абвгдеонт", "😀😂🙏"):
            sizes = (20, 70, 300, 1100, 5000 // len(letters[0].encode()))
            texts += ["".join(random.choices(letters, k=size)) for size in sizes]
    else:
        units = ["a", " ", "A", "1", "!", "\n", "中"][part.index - 1 :: max(part.count - 1, 1)]
        texts = [unit * (longest // len(unit.encode())) for unit in units]
        texts += [unit * _PAST_2_TO_THE_17 for unit in units if unit in "a " and longest > 5000]
    yield Batch(sorted(distinct(texts), key=len))
