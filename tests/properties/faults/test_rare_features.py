"""Faults that need flags or overlaps that the built-in tokenizers lack."""

from dataclasses import replace

import pytest

from support.planted import builtin_context, causes, run, with_faults
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.normalizers import Lowercase, SpellBytes
from tokspec.impl.stages.splitters import GPT2_PATTERN, Split, on_digits
from tokspec.impl.unicode.ucd import TOKENIZERS_0
from tokspec.properties.model_context import ModelContext


def flagged():
    definition = builtin_context().definition
    first = definition.vocabulary_size
    extra = [
        {"content": "<left>", "lstrip": True},
        {"content": "<right>", "rstrip": True},
        {"content": "word", "single_word": True},
        {"content": "<any>", "normalized": True},
        {"content": "<đem>"},
        {"content": "<im>"},
        {"content": "<im>age"},
    ]
    added = tuple(AddedToken(first + at, **fields) for at, fields in enumerate(extra))
    return ModelContext(
        replace(
            definition,
            added=definition.added + added,
            tokens={**definition.tokens, **{token.id: token.content for token in added}},
            normalizers=(Lowercase(),),
            splitters=(
                on_digits(individual=True, pins=TOKENIZERS_0),
                Split(Pattern(GPT2_PATTERN)),
                SpellBytes(),
            ),
            model=replace(
                definition.model, ids={t: id for t, id in definition.model.ids.items() if t != "Ą"}
            ),
        )
    )


@pytest.mark.parametrize(
    "recipe",
    [
        ("lstrip-ignored", "every added token"),
        ("rstrip-ignored", "every added token"),
        ("single-word-ignored", "every added token"),
        ("normalized-ignored", "every added token"),
        ("overlap-resolved-wrongly", "the lowest id"),
        ("digits-step-too-narrow", "[0-9]"),
        ("unknown-dropped-after-merging",),
        ("added-decoded-as-text",),
    ],
    ids=lambda recipe: recipe[0],
)
@pytest.mark.slow
def test_it_is_caught_and_named(recipe):
    context = flagged()
    assert causes(
        run(
            context,
            with_faults(context, recipe),
            ["added tokens", "familiar characters", "atom pairs"],
        )
    ) == {recipe[0]}
