"""Plain text, and its beginnings and ends."""

from collections.abc import Iterator

from tokspec import corpora
from tokspec.oracles.operations import DECODE, ENCODE, STREAM, WRAPPED
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, Part, distinct


def everyday(part: Part) -> Iterator[Batch]:
    """Plain text first: a common fault is easiest to name where nothing else is odd."""
    lines = [line for text in corpora.texts().values() for line in text.splitlines(keepends=True)]
    words = part.context.words[:40]
    yield Batch(distinct(["", *"a 1.\n", *words, *(" " + word for word in words)]), EVERY_MODE)
    yield Batch(distinct([*lines[:600], *hard_strings.ALL]), EVERY_MODE)


def ends(part: Part) -> Iterator[Batch]:
    odd = [
        *hard_strings.ODD_CHARACTERS,
        *hard_strings.SPACINGS,
        *hard_strings.PUNCTUATION,
        *hard_strings.NOTATION,
    ]
    shapes = ("@a", "a@", "@@", "@ a", "a @", "@Hello world@", "@@a", "a@@", "a\n@")
    texts = [shape.replace("@", one) for one in odd for shape in shapes]
    yield Batch(distinct(texts), (ENCODE, WRAPPED, DECODE, STREAM))
