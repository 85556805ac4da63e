"""Each fast twin against the readable path, on both sides of its thresholds."""

from dataclasses import dataclass, replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import HUB_MODELS, checks, model_path
from support.documents import odd_texts
from tokspec import corpora
from tokspec.impl import memo, reference
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.loading import load_definition
from tokspec.impl.models import fast_models, merging, merging_fast, word_cuts
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
from tokspec.impl.models.merging_fast import LONGEST_LIST
from tokspec.impl.models.unigram import REBASE_BEYOND, Unigram, float32
from tokspec.impl.patterns import tame
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import fast_steps
from tokspec.impl.stages.charsmap import MARKER, Charsmap, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.splitters import Split
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.generated_parts import REAL_PATTERNS, Sketch, compile_charsmap

SEEDS = st.integers(0, 2**32).map(Random)


def bpe_of(rng, symbols):
    sketch = Sketch(rng)
    merges = sketch.disordered(sketch.merges(symbols))
    tokens = dict.fromkeys(["?", *symbols, *map("".join, merges)])
    ids = {token: id for id, token in enumerate(tokens)}
    scores = dict(zip(ids, sketch.scores(len(ids)), strict=True))
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    return [
        MergeBpe(ids, ranks, fuse_unk=sketch.flag(), unk=sketch.one("?", None)),
        ScoreBpe(ids, scores, unk="?"),
        RankBpe(ids),
    ]


@checks("BPE-2", "BPE-7", "BPE-8")
@given(SEEDS, st.sampled_from([1, 2, 9, LONGEST_LIST, LONGEST_LIST + 1]))
def test_the_fast_merges_agree_with_the_readable_one(rng, length):
    piece = "".join(rng.choices("aab", k=length))
    for model in bpe_of(rng, "ab"):
        parts = merging.merge(list(piece), model)
        assert merging_fast.merge(list(piece), model) == parts
        assert fast_models.encode_of(model)(piece) == [model.ids[part] for part in parts]


@checks("BPE-2", "BPE-7", "BPE-8")
@settings(max_examples=150)
@given(SEEDS, st.text("ab", min_size=1, max_size=4), st.text("ab", max_size=3))
def test_whole_passes_over_a_run_agree_with_the_readable_merge(rng, unit, odd):
    piece = (unit * 200)[: LONGEST_LIST + rng.randrange(60)] + odd + unit * rng.randrange(9)
    for model in bpe_of(rng, "ab"):
        assert merging_fast.merge(list(piece), model) == merging.merge(list(piece), model)


def test_no_pass_is_made_when_what_it_joins_would_be_joined_first():
    model = MergeBpe({}, {("aa", "a"): 0, ("a", "a"): 1})
    assert merging_fast.merge(["a"] * 300, model) == ["aaa"] * 100


@checks("BPE-2", "BPE-8", "IN-2")
@settings(max_examples=400)
@given(SEEDS)
def test_a_piece_has_the_ids_of_the_words_that_it_is_cut_into(rng):
    piece = "".join(rng.choices(f"at.{MARKER}{MARKER}x", k=20))
    for model in bpe_of(rng, "at." + MARKER)[:2]:
        words = (word_cuts.words_of(model) or str.split)(piece)
        by_words = [id for word in words for id in model.encode(word, merging.merge)]
        assert by_words == model.encode(piece, merging.merge)


@checks("UNIGRAM-1", "UNIGRAM-3")
@given(SEEDS, st.sampled_from([32, 64]), st.sampled_from([1, REBASE_BEYOND / 5]))
def test_the_fast_search_agrees_with_the_readable_one(rng, bits, scale):
    ids = bpe_of(rng, "ab")[0].ids
    scores = [float32(score * scale) for score in Sketch(rng).scores(len(ids))]
    model = Unigram(ids, dict(zip(ids, scores, strict=True)), -20.0, float_bits=bits, unk="?")
    piece = "".join(rng.choices("aaabbbx?", k=30))
    assert fast_models.encode_of(model)(piece) == model.encode(piece, merging.merge)


@checks("SPLIT-1", "SPLIT-2")
@given(SEEDS, st.sampled_from([0, tame.BLOCK - 1, 2 * tame.BLOCK - 1, 2 * tame.BLOCK]))
def test_the_fast_split_agrees_with_the_readable_one(rng, run):
    sketch = Sketch(rng)
    try:
        pattern = Pattern(sketch.one(sketch.regex(1), rng.choice(REAL_PATTERNS)))
    except UnsupportedError:
        pattern = Pattern.of_text(sketch.word(2))
    step = Split(pattern, sketch.one("Isolated", "Removed", "MergedWithNext"), sketch.flag())
    for text in ("a" * run + sketch.text(), (sketch.text() + " a1") * 40, "a b, 12\n" * 33):
        assert fast_steps.texts_of(step)(text) == step.texts(text)


@pytest.mark.parametrize("source", [*REAL_PATTERNS, split_patterns.TEKKEN])
def test_real_patterns_run_on_the_quick_engine_unless_a_run_is_long(source):
    twin = tame.tame(Pattern(source).matcher)
    assert twin.split("word " * 1000, slice(None))
    assert twin.split("é" + " " * (2 * tame.BLOCK), slice(None)) is None


@pytest.mark.parametrize(
    "source",
    ["(?:a|aa)+b", "a*a*a*b", "a?" * 6 + "b", "(?:a*a*)a*b", "(?:a|a)" * 6, "a{1,99}b", r"(a)\1"],
)
def test_a_pattern_that_could_run_away_is_kept_off_the_engine_that_cannot_be_stopped(source):
    assert tame.tame(Pattern(source).matcher) is None


LETTERS = "ab \r\né\u0301\u200d\u0600\u0903\u1100\u1161가🇫"
WORDS = st.text(LETTERS, min_size=1, max_size=2)


@checks("NORM-9", "NORM-10")
@given(st.dictionaries(WORDS, st.text("x ", max_size=2), min_size=1), SEEDS)
def test_the_fast_charsmaps_agree_with_the_readable_ones(rules, rng):
    charsmap, squeezes = Charsmap(compile_charsmap(rules)), rng.random() < 0.5
    for step in (Precompiled(charsmap), SentencePieceNormalizer(charsmap, True, squeezes)):
        for _ in range(10):
            text = "".join(rng.choices([*LETTERS, *rules], k=8))
            assert fast_steps.apply_of(step)(text) == step.apply(text)


@checks("IN-2")
@pytest.mark.parametrize(
    "name",
    [*corpora.BUILTINS, *HUB_MODELS[4:6], "mistral-v0.1/tokenizer.json", "gemma-4/vocab.gguf"],
)
def test_the_two_paths_give_the_same_ids(name):
    definition = load_definition(corpora.builtin(name) if "/" not in name else model_path(name))
    pages, *texts = odd_texts(definition, 100)
    tokenizer = Tokenizer(definition)
    for text in (*pages.splitlines()[::5], *texts):
        for parse_special in (True, False):
            expected = reference.encode(definition, text, parse_special=parse_special)
            assert tokenizer.encode(text, parse_special) == expected


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(memo, "MOST_ENTRIES", 3)
    for kind in (memo.Memo, memo.TextMemo):
        lengths = kind(len)
        assert [lengths["a" * n] for n in range(10)] == list(range(10))
        assert len(lengths) <= 3
    lengths.clear()
    assert lengths["a" * memo.LONGEST_KEY] + 1 == lengths["a" * (memo.LONGEST_KEY + 1)]
    assert len(lengths) == 1


@checks("PROP-5")
@pytest.mark.parametrize("name", ["bytes.json", "spm.json", "unigram.json"])
def test_changing_an_answer_does_not_change_the_next(name):
    tokenizer = Tokenizer(load_definition(corpora.builtin(name)))
    tokenizer.encode("the").clear()
    assert tokenizer.encode("the") == reference.encode(tokenizer.definition, "the")


def test_a_subclass_of_a_stage_keeps_its_behaviour_on_the_fast_path():
    @dataclass(frozen=True)
    class Halves(Split):
        def spans(self, text):
            return [(0, 1), (1, len(text))]

    definition = load_definition(corpora.builtin("bytes.json"))
    split, spell = definition.splitters
    changed = replace(definition, splitters=(Halves(split.pattern), spell))
    assert Tokenizer(changed).encode("the") == reference.encode(changed, "the")
    assert Tokenizer(changed).encode("the") != Tokenizer(definition).encode("the")


@checks("IN-1")
def test_what_is_not_text_has_no_ids():
    tokenizer = Tokenizer(load_definition(corpora.builtin("bytes.json")))
    with pytest.raises(EncodeError, match=r"lone surrogate, U\+D83D, at index 1"):
        tokenizer.encode("a\ud83d")
    with pytest.raises(TypeError, match="must be a str, not bytes"):
        tokenizer.encode(b"a")
