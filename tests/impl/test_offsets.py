"""`offsets` and `prepare` beside tokenizers, and what holds of spans in every format."""

from collections import Counter
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

import pytest

from support import HUB_MODELS, JSON_FILES, checks, model_path
from support.beside_tokenizers import Comparison, attempt, on_generated, their_offsets
from support.documents import define, document, odd_texts
from tokspec import corpora, load
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.stages.normalizers import Strip
from tokspec.impl.stages.span_rules import SpanRules, Trim
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties import generated
from tokspec.properties.faults.edits import Custom, around_model

EXACT = SpanRules(exact_rewrites=True, exact_tokens=True, exact_trimming=True)
pytestmark = checks("OFF-1", "OFF-2", "OFF-3", "OFF-4", "OFF-5", "OFF-6", "PREP-2", "PREP-4")


def test_generated_tokenizers_agree_with_tokenizers():
    counts = Counter()
    for seed in range(200, 300):
        for comparison in on_generated(seed):
            assert comparison.unexplained == [], seed
            counts += comparison.counts
    assert counts["offsets agreed"] > 5000 and counts["prepare agreed"] > 3000


@pytest.mark.parametrize(
    "name", [*(name for name in corpora.BUILTINS if ".json" in name), *HUB_MODELS, *JSON_FILES]
)
def test_a_real_tokenizer_agrees_with_tokenizers(name):
    path = corpora.builtin(name) if name in corpora.BUILTINS else model_path(name)
    comparison = Comparison(path.read_text(encoding="utf-8"))
    comparison.run(odd_texts(comparison.definition, 300), inputs=12, requests=20)
    assert comparison.unexplained == []
    assert comparison.counts["offsets agreed"] == 301
    others = comparison.counts.keys() - {"offsets agreed", "prepare agreed", "both refuse"}
    assert others <= {"limit below the template"}


@pytest.mark.parametrize("wrong", [{"trims": (Trim(False),)}, {"pair": (("B", 1), ("A", 0))}])
def test_the_comparison_notices_a_wrong_reading(wrong):
    comparison = Comparison(corpora.builtin("bytes.json").read_text(encoding="utf-8"))
    comparison.tokenizer = Tokenizer(replace(comparison.definition, **wrong))
    assert comparison.run(["a b", "c"], inputs=9, requests=9).unexplained


@checks("OFF-7")
@pytest.mark.parametrize("format", generated.FORMATS)
def test_in_every_format_spans_are_in_order_inside_the_text_and_on_its_ids(format, tmp_path):
    checked = 0
    for seed in range(25):
        made = generated.generate(seed, [format])
        try:
            definition = replace(made.load(tmp_path), trims=())
        except UnsupportedError:
            continue
        usual, exact = Tokenizer(definition), Tokenizer(replace(definition, span_rules=EXACT))
        shares_whitespace = any(token.rstrip for token in definition.added)
        for text in made.texts:
            ids = attempt(usual.encode, text)
            for tokenizer in (usual, exact):
                found = attempt(tokenizer.offsets, text)
                assert (found and found.ids) == ids, (seed, text)
                spans = found.offsets if found else []
                assert len(spans) == len(ids or ())
                assert all(0 <= start <= end <= len(text) for start, end in spans), (seed, text)
                if tokenizer is usual and not shares_whitespace:
                    assert all(a[0] <= b[0] for a, b in pairwise(spans)), (seed, text)
                checked += len(spans)
    assert checked > 1000


@checks("OFF-7")
@pytest.mark.parametrize("stem", ["bytes", "spm", "wordpiece"])
def test_other_formats_give_the_spans_that_tokenizers_gives_for_the_same_tokenizer(stem):
    oracle = Comparison(corpora.builtin(f"{stem}.json").read_text(encoding="utf-8")).oracle
    # A .model does not match control tokens, so its ids differ where a text spells one (ADD-7).
    lines = "".join(corpora.texts().values()).splitlines()
    texts = [text for text in lines if "<s>" not in text and "</s>" not in text]
    for name in (name for name in corpora.BUILTINS if name.startswith(stem)):
        tokenizer = load(f"builtin:{name}")
        for text in texts:
            assert astuple(tokenizer.offsets(text)) == their_offsets(oracle, text, False), text


@dataclass(frozen=True)
class Doubling(Strip):
    def apply(self, text):
        return text.replace("b", "bb")


@pytest.mark.parametrize("step", [Custom(Doubling(True, True).apply), Doubling(True, True)])
def test_a_replaced_step_that_does_not_align_its_text_still_gives_spans(step):
    found = Tokenizer(replace(define(document()), normalizers=(step,))).offsets("aba")
    assert (found.ids, found.offsets) == ([4, 3, 2], [(0, 2), (1, 2), (2, 3)])


def test_a_replaced_model_gives_its_own_ids_with_spans_inside_the_text():
    twice = around_model(define(document()), lambda model, *given: model.encode(*given) * 2)
    found = Tokenizer(twice).offsets("aba")
    assert (found.ids, found.offsets) == ([4, 2, 4, 2], [(0, 2), (2, 3), (2, 3), (2, 3)])


def test_a_text_that_is_one_long_piece_is_aligned_to_its_end():
    text = "the cat é " * 5000
    assert load("builtin:spm.json").offsets(text).offsets[-1][1] == len(text)


def test_a_lone_surrogate_has_no_offsets():
    with pytest.raises(EncodeError, match="lone surrogate"):
        load("builtin:bytes.json").offsets("\ud800")
