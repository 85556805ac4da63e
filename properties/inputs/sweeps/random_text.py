"""Random text: a little from Hypothesis, which is inventive, and a lot from plain composition."""

from collections.abc import Iterator
from random import Random

from tokspec.corpora import regressions
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, Part, distinct
from tokspec.properties.model_context import ModelContext


def mixed_texts(context: ModelContext, random: Random, count: int) -> list[str]:
    added = [token.content for token in context.typical_added]
    near = [text for content in added[:3] for text in hard_strings.near_spellings(content)]
    groups = [
        g
        for g in (*hard_strings.GROUPS, *hard_strings.GROUPS[:5], context.common, added, near)
        if g
    ]
    return [
        "".join(map(random.choice, random.choices(groups, k=random.randint(2, 8))))
        for _ in range(count)
    ]


def mixtures(part: Part) -> Iterator[Batch]:
    texts = distinct(
        mixed_texts(part.context, part.random("mixtures"), part.pick(1500, 3000, 6000))
    )
    yield Batch(texts[:400], EVERY_MODE)
    yield Batch(texts[400:], BOTH_WAYS)


def hypothesis(part: Part) -> Iterator[Batch]:
    from tokspec.properties.inputs import strategies

    seed = part.random("hypothesis").getrandbits(64)
    texts = strategies.draw(strategies.texts(part.context), part.pick(150, 400, 2000), seed)
    yield Batch(distinct(texts), EVERY_MODE)


def past_bugs(part: Part) -> Iterator[Batch]:
    yield Batch(regressions.texts(), EVERY_MODE)
