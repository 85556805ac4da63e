"""The texts of the other sweeps, asked for their offsets.

Spans cost more than ids do, so each sweep gives a sample. Those that are asked in every mode
reach `offsets` in that way too.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from tokspec.oracles.operations import OFFSETS, OFFSETS_WRAPPED
from tokspec.properties.inputs.sweeps import (
    added,
    boundaries,
    characters,
    classes,
    documents,
    hazards,
    random_text,
    sizes,
    vocabulary,
)
from tokspec.properties.inputs.sweeps.base import Batch, Part, distinct

_SOURCES = (
    boundaries.ends,
    added.added_tokens,
    characters.normal_forms,
    random_text.mixtures,
    hazards.hazards,
    classes.class_strings,
    characters.familiar_characters,
    classes.atom_pairs,
    sizes.runs,
    sizes.exact_sizes,
    characters.code_points,
    vocabulary.every_token,
    hazards.notation,
    sizes.long_pieces,
)
_WIDE = "é中😀"
"""After these, a position is another number in each unit."""


def _sample(texts: Iterable[str], size: int, random: Random) -> list[str]:
    """Return random texts of about `size` characters in all."""
    pool, found = distinct(texts), []
    random.shuffle(pool)
    for text in pool:
        if len(text) + 5 <= size:
            size -= len(text) + 5
            found.append(text)
    return found


def offsets(part: Part) -> Iterator[Batch]:
    random, size = part.random("offsets"), part.pick(1500, 15_000, 200_000)
    whole = replace(part, profile=part.pick("quick", "quick", "standard"), index=0, count=1)
    for source in part.share(_SOURCES):
        texts = _sample((text for batch in source(whole) for text in batch.texts), size, random)
        yield Batch(texts, (OFFSETS,))
        few = texts[::6]
        yield Batch(distinct([*few[::2], *(f"{_WIDE} {t}" for t in few[1::2])]), (OFFSETS_WRAPPED,))
    # One is longer than 16 bits can count, in every unit.
    for style in part.share(documents.STYLES):
        longest = part.pick(5003, 70_001, 270_001) if style == documents.WORDS else 0
        length = longest or part.pick(1103, 9001, 70_001)
        text = f"{_WIDE} {documents.document(part.context, random, style, length)} {_WIDE} a"
        yield Batch([text], (OFFSETS,))
