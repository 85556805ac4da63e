"""The fast offsets against the readable path."""

from dataclasses import dataclass, replace

import pytest

from support import HUB_MODELS, checks, model_path
from support.documents import odd_texts
from tokspec import corpora
from tokspec.impl import offsets
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import normalizers
from tokspec.impl.stages.span_rules import Trim
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.generated import generate

pytestmark = checks("OFF-1", "OFF-2", "OFF-3", "OFF-4", "OFF-5", "OFF-6")
BYTES = load_definition(corpora.builtin("bytes.json"))


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except EncodeError:
        return "no ids"


def assert_the_paths_agree(definition, texts):
    tokenizer = Tokenizer(definition)
    for text in texts:
        for add_special in (False, True):
            expected = outcome(offsets.offsets, definition, text, add_special=add_special)
            assert outcome(tokenizer.offsets, text, add_special) == expected, text


@pytest.mark.parametrize("first_seed", range(0, 300, 50))
def test_the_paths_agree_on_generated_tokenizers(tmp_path, first_seed):
    for seed in range(first_seed, first_seed + 50):
        made = generate(seed)
        try:
            definition = made.load(tmp_path / str(seed))
        except UnsupportedError:
            continue
        # Trimming is all that shows a token's spelling.
        trims = (Trim(add_prefix_space=False),) if seed % 2 else definition.trims
        assert_the_paths_agree(replace(definition, trims=trims), made.texts)


@pytest.mark.parametrize(
    "name", [*corpora.BUILTINS, *HUB_MODELS[4:6], "mistral-v0.1/tokenizer.json"]
)
def test_the_paths_agree_on_whole_models(name):
    definition = load_definition(corpora.builtin(name) if "/" not in name else model_path(name))
    pages, *texts = odd_texts(definition, 100)
    assert_the_paths_agree(definition, [*pages.splitlines()[::10], *texts])


def test_text_that_is_inserted_at_the_start_has_an_empty_span():
    steps = (normalizers.Strip(left=True, right=False), normalizers.Replace(Pattern("^"), "!"))
    definition = replace(BYTES, normalizers=steps)
    assert Tokenizer(definition).offsets("  a").offsets == [(0, 0), (2, 3)]
    assert_the_paths_agree(definition, ["  a", "a<think> b"])


def test_a_subclass_of_a_stage_keeps_its_spans():
    @dataclass(frozen=True)
    class Backwards(normalizers.Lowercase):
        def sources(self, text, result, *, exact):
            return super().sources(text, result, exact=exact)[::-1]

    definition = replace(BYTES, normalizers=(Backwards(),))
    assert Tokenizer(definition).offsets("a.").offsets == [(1, 2), (0, 1)]


@checks("PROP-5")
def test_changing_an_answer_does_not_change_the_next():
    tokenizer = Tokenizer(BYTES)
    for ask in (Tokenizer.offsets, Tokenizer.prepare):
        for values in vars(ask(tokenizer, "the cat")).values():
            values.clear()
        assert ask(tokenizer, "the cat") == ask(Tokenizer(BYTES), "the cat")
