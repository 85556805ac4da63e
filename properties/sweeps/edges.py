"""Beginnings, ends and lengths."""

import unicodedata
from collections.abc import Iterator
from random import Random

from tokspec import corpora
from tokspec.oracles.engine import DECODE, ENCODE, PLAIN, STREAM, WRAPPED
from tokspec.properties import atoms
from tokspec.properties.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, Part, distinct
from tokspec.properties.traits import Traits

_RUN_UNITS = [
    "a",
    " ",
    "\n",
    "1",
    ".",
    "é",
    "中",
    "😀",
    " a",
    "A",
    "\t",
    "-",
    "\r\n",
    "\u0301",
    "\0",
]


def everyday(part: Part) -> Iterator[Batch]:
    """Plain text first: a loud fault is easiest to name where nothing else is odd."""
    lines = [line for text in corpora.texts().values() for line in text.splitlines(keepends=True)]
    words = part.traits.words[:40]
    yield Batch(distinct(["", *"a 1.\n", *words, *(" " + word for word in words)]), EVERY_MODE)
    yield Batch(distinct([*lines[:600], *atoms.ALL]), EVERY_MODE)


def ends(part: Part) -> Iterator[Batch]:
    odd = [*atoms.ODD_CHARACTERS, *atoms.SPACINGS, *atoms.PUNCTUATION, *atoms.NOTATION]
    shapes = ("@a", "a@", "@@", "@ a", "a @", "@Hello world@", "@@a", "a@@", "a\n@")
    texts = [shape.replace("@", one) for one in odd for shape in shapes]
    yield Batch(distinct(texts), (ENCODE, WRAPPED, DECODE, STREAM))


def _lengths(traits: Traits, longest: int) -> list[int]:
    limit = getattr(traits.definition.model, "max_characters", None) or 100
    edges = [limit, limit // 2, limit // 3, limit // 4, 100, 200, 500, 1000]
    edges += [1 << power for power in range(6, 21)]
    near = (edge + step for edge in edges for step in (-1, 0, 1))
    return sorted({length for length in (*range(2, 41), *near) if 0 < length <= longest + 1})


def runs(part: Part) -> Iterator[Batch]:
    """Runs on both sides of each likely limit, in characters of one to four bytes."""
    texts = []
    for unit in part.share(_RUN_UNITS):
        longest = part.pick(256, 4096, 32_768) // (1 if unit in "a 1" else 4)
        for length in _lengths(part.traits, longest):
            texts += [unit * length] + [f"x{unit * length}x"] * (length <= 257)
    yield Batch(sorted(distinct(texts), key=len), BOTH_WAYS)


def long_word(traits: Traits, random: Random, length: int) -> str:
    """Return one piece that never repeats itself, so that a cut anywhere in it shows."""
    words = [word for word in traits.words if word.isascii() and word.islower()] or ["ab", "c"]
    return "".join(random.choices(words, k=length))[:length]


def long_pieces(part: Part) -> Iterator[Batch]:
    traits, random = part.traits, part.random("long pieces")
    longest = part.pick(5000, 70_000, 300_000)
    if part.index == 0:
        lengths = _lengths(traits, part.pick(512, 4096, 32_768))
        texts = [long_word(traits, random, length) for length in (*lengths, *lengths[:70], longest)]
        for letters in ("0123456789", " \n\t", ".-=*/)", "的一是不了人我在", "абвгдеонт", "😀😂🙏"):
            texts += ["".join(random.choices(letters, k=n)) for n in (20, 70, 300, 1100, 5000)]
    else:
        units = ["a", " ", "A", "1", "!", "\n", "中"][part.index - 1 :: max(part.count - 1, 1)]
        texts = [unit * (longest // len(unit.encode())) for unit in units]
    yield Batch(sorted(distinct(texts), key=len))


def document(traits: Traits, random: Random, style: int, length: int) -> str:
    """Return text in which nearly every place is the middle of something."""
    long_tokens = [text for text in traits.common if len(text) > 5] or traits.common
    words = [" " + word for word in traits.words if len(word) > 4] or [" the"]
    added = [token.content for token in traits.typical_added]
    marked = [unicodedata.normalize("NFD", word) for word in atoms.LETTERS] + atoms.EMOJI
    pools = [
        [words],
        [words, [space * 2 for space in atoms.SPACINGS], [".\n\n", ",\r\n", "'ll", " 1234567"]],
        [long_tokens, added or words, atoms.SPACINGS],
        [marked, atoms.LETTERS, long_tokens, atoms.DIGITS, atoms.SPACINGS],
    ][style % 4]
    parts, size = [], 0
    while size < length:
        parts.append("".join([random.choice(pool) for pool in pools * 4]))
        size += len(parts[-1])
    return "".join(parts)[:length]


def documents(part: Part) -> Iterator[Batch]:
    random = part.random("documents")
    lengths = [300, 1100, 4200, 9000, *part.pick([], [17_000, 70_000], [17_000, 70_000, 300_000])]
    texts = [document(part.traits, random, part.index, length) for length in lengths]
    yield Batch(texts[:4], EVERY_MODE)
    yield Batch(texts[4:], (ENCODE, PLAIN, WRAPPED, DECODE))
    longest = part.pick(35_000, 1_100_000 if part.index < 2 else 140_000, 1_100_000)
    yield Batch([document(part.traits, random, part.index, longest)], BOTH_WAYS)
