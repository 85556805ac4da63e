"""Every short string over the classes and literals that the tokenizer tells apart."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

from tokspec.impl.stages.normalizers import Replace
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import Batch, Part, distinct
from tokspec.properties.model_context import ModelContext

# Ports tell these apart whether or not the model does.
_CORE = list("a \n.1'A\t\r")
_FAMILIAR = "an1.A \n\r\t'/é中\u0301\xa0-_"
_ESCAPE = re.compile(r"\\[pPx]\{[^}]*\}|\\.|\(\?[a-z]*:|\[[^]]*\]|\{[\d,]*\}")


@lru_cache(maxsize=4)
def alphabet(context: ModelContext) -> list[str]:
    """Return a character of each class, familiar ones where there are any."""
    members = [next((c for c in _FAMILIAR if c in k), chr(k.edges[0])) for k in context.kinds]
    return distinct([*_CORE, *members, *"é中\u0301\xa0/s", context.marker or "_"])


def literals(context: ModelContext) -> list[str]:
    """Return the words that patterns spell out, such as `'ll`, in each mix of cases."""
    replaces = [step for step in context.definition.normalizers if isinstance(step, Replace)]
    patterns = [step.pattern for step in replaces] + [step.pattern for step in context.splits]
    words = ["'" + ending for ending in hard_strings.ENDINGS]
    for pattern in patterns:
        spelled = re.findall(r"[^\0|()?*+^$!=]{2,6}", _ESCAPE.sub("\0", pattern.source))
        words += [pattern.literal[:6]] if pattern.literal else spelled
    cased = (product(*(distinct([c, c.upper(), c.lower()]) for c in word)) for word in words[:40])
    return distinct(
        [*("".join(one) for mixes in cased for one in mixes), *hard_strings.CONTRACTIONS]
    )


def _strings(part: Part, letters: Sequence[str], most: int) -> Iterator[str]:
    """Yield this part's share of all strings up to the greatest length that `most` allows."""
    length = 1
    while len(letters) ** length <= most:
        for first in part.share(list(product(letters, repeat=min(length, 2)))):
            opening = "".join(first)
            yield from (opening + "".join(r) for r in product(letters, repeat=length - len(first)))
        length += 1


def class_strings(part: Part) -> Iterator[Batch]:
    letters = alphabet(part.context)
    texts = [
        *_strings(part, letters, part.pick(2000, 50_000, 1_200_000)),
        *_strings(part, _CORE, part.pick(1000, 60_000, 600_000)),
        *_strings(part, _CORE[:6], part.pick(1500, 47_000, 300_000)),
        *_strings(part, " \n\r\ta", part.pick(700, 16_000, 400_000)),
        *_strings(part, ["1", "0", ",", " "], part.pick(300, 4100, 70_000)),
    ]
    sides = ["", *_CORE, "it", "ing", "art", "ER", "é", "中"]
    for literal in part.share(literals(part.context)):
        texts += [before + literal + after for before in sides for after in sides]
    yield Batch(distinct(texts))


def atom_pairs(part: Part) -> Iterator[Batch]:
    """Every awkward atom beside every other."""
    seconds = part.pick(
        hard_strings.ALL[part.seed % 16 :: 16],
        hard_strings.ALL[part.seed % 2 :: 2],
        hard_strings.ALL,
    )
    texts = [one + two for one in part.share(hard_strings.ALL) for two in seconds]
    spaces = hard_strings.WHITESPACE + hard_strings.NEARLY_WHITESPACE
    for odd in part.share(spaces):
        texts += [
            a + odd + b for a in ("\n\n", "  ", "a ", ".", odd) for b in (*_CORE, "", odd + "a")
        ]
    yield Batch(distinct(texts))
