"""Each fast fast against the readable path, on both sides of its thresholds."""

from dataclasses import dataclass, replace
from itertools import product
from math import inf
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import HUB_MODELS, checks, model_path
from support.documents import odd_texts
from tokspec import corpora
from tokspec.impl import reference
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.fast import encoder, heap_merge, matcher, memo, merge_by_id, tables, word_cuts
from tokspec.impl.fast import models as fast_models
from tokspec.impl.fast import normalizers as fast_normalizers
from tokspec.impl.fast import steps as fast_steps
from tokspec.impl.fast.heap_merge import LONGEST_LIST
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.models import merging
from tokspec.impl.models.base import BYTE_TOKENS
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import REBASE_BEYOND, Unigram, float32
from tokspec.impl.models.words import WordPiece
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import byte_table, decoders, normalizers
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER, Charsmap, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.splitters import Split
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode import ucd
from tokspec.properties.generated.parts import REAL_PATTERNS, Sketch, compile_charsmap

SEEDS = st.integers(0, 2**32).map(Random)
BYTES = load_definition(corpora.builtin("bytes.json"))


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


def warmed(model):
    encode = fast_models.encode_of(model)
    for _ in range(merge_by_id.PIECES_BEFORE_A_TABLE):
        encode("a")
    return encode


def twins_of(model):
    """The fast that has tables, and the one that a short-lived model gets."""
    without = replace(model)
    tables.forgo(without)
    return [warmed(model), fast_models.encode_of(without)]


@checks("BPE-2", "BPE-7", "BPE-8")
@given(SEEDS, st.sampled_from([1, 2, 9, LONGEST_LIST, LONGEST_LIST + 1]))
def test_the_fast_merges_agree_with_the_readable_one(rng, length):
    piece = "".join(rng.choices("aab", k=length))
    for model in bpe_of(rng, "ab"):
        parts = merging.merge(list(piece), model)
        assert heap_merge.merge(list(piece), model) == parts
        for fast in twins_of(model):
            assert fast(piece) == [model.ids[part] for part in parts]


@checks("BPE-1", "BPE-3", "BPE-5")
@settings(max_examples=200)
@given(SEEDS, st.sampled_from([0, 0xC4, 256]))
def test_the_fast_merges_agree_on_characters_that_have_no_token(rng, byte_tokens):
    model = bpe_of(rng, ["a", "b", "<0xC3>", "<0xA9>"])[0]
    tokens = dict.fromkeys([*model.ids, *BYTE_TOKENS[:byte_tokens], "aé"])
    model = replace(
        model,
        ids={token: id for id, token in enumerate(tokens)},
        byte_fallback=rng.random() < 0.7,
        ignore_merges=rng.random() < 0.5,
    )
    piece = "".join(rng.choices("aabéé中", k=rng.randint(1, 7)))
    for fast in twins_of(model):
        assert fast(piece) == model.encode(piece, merging.merge)


@checks("BYTE-1", "BPE-2", "BPE-3")
@given(SEEDS, st.sampled_from([1, 2, 9, LONGEST_LIST, LONGEST_LIST + 1]))
def test_merging_bytes_agrees_with_merging_their_spelling(rng, length):
    model = bpe_of(rng, byte_table.spell("a é".encode()))[0]
    tokens = dict.fromkeys([*model.ids, *byte_table.ALPHABET[: rng.choice([200, 256, 256])], "aĠ"])
    ids = {token: id for id, token in enumerate(tokens)}
    model = replace(model, ids=ids, ignore_merges=rng.random() < 0.2)
    fast = fast_models.encode_bytes_of(model)
    for _ in range(merge_by_id.PIECES_BEFORE_A_TABLE):
        fast("a")
    for text in ("a ", *("".join(rng.choices(some, k=length)) for some in ("a ", "aa é中"))):
        assert fast(text) == model.encode(byte_table.spell(text.encode()), merging.merge)


@pytest.mark.parametrize("ids", [{"a": 0, "b": 1, "ab": 2**31}, {"a": 0, "b": 0, "ab": 1}])
def test_ids_that_are_far_apart_or_shared_get_no_table(ids):
    model = MergeBpe(ids, {("a", "b"): 0})
    assert merge_by_id.merge_of(model) is None
    assert warmed(model)("aab") == [0, ids["ab"]]


@pytest.mark.parametrize(
    ("tokens", "merges", "ids"),
    [
        ("a b c ab bc", {("b", "c"): 0, ("a", "b"): 0}, [3, 2]),  # a tie, so the leftmost
        ("a b c abc", {("a", "b"): 0, ("ab", "c"): 1}, [3]),  # by way of a part without an id
    ],
)
def test_merges_that_ids_cannot_stand_for_are_made_on_strings(tokens, merges, ids):
    model = MergeBpe({token: id for id, token in enumerate(tokens.split())}, merges)
    assert warmed(model)("abc") == ids


@checks("WORD-1", "WORD-2")
@given(st.sets(st.text("ab#", min_size=1, max_size=4)), st.text("abx", min_size=1), SEEDS)
def test_the_fast_longest_match_agrees_with_the_readable_one(tokens, piece, rng):
    ids = {token: id for id, token in enumerate(["?", "a", "#b", *sorted(tokens - {"a", "#b"})])}
    model = WordPiece(ids, rng.choice(["#", ""]), rng.choice([None, 3]), unk="?")
    assert fast_models.encode_of(model)(piece) == model.encode(piece, merging.merge)


@checks("BPE-2", "BPE-7", "BPE-8")
@settings(max_examples=150)
@given(SEEDS, st.text("ab", min_size=1, max_size=4), st.text("ab", max_size=3))
def test_whole_passes_over_a_run_agree_with_the_readable_merge(rng, unit, odd):
    piece = (unit * 200)[: LONGEST_LIST + rng.randrange(60)] + odd + unit * rng.randrange(9)
    for model in bpe_of(rng, "ab"):
        assert heap_merge.merge(list(piece), model) == merging.merge(list(piece), model)


def test_no_pass_is_made_when_what_it_joins_would_be_joined_first():
    model = MergeBpe({}, {("aa", "a"): 0, ("a", "a"): 1})
    assert heap_merge.merge(["a"] * 300, model) == ["aaa"] * 100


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
    if rng.random() < 0.3:
        spelled = {token: id for id, token in enumerate([*ids, *BYTE_TOKENS])}
        model = replace(model, ids=spelled, byte_fallback=True)
    piece = "".join(rng.choices("aaabbbx?", k=30))
    for fast in twins_of(model):
        for one in (piece, piece.replace("x", "😀")):
            assert fast(one) == model.encode(one, merging.merge)


@checks("SPLIT-1", "SPLIT-2")
@given(SEEDS, st.sampled_from([0, matcher.BLOCK - 1, 2 * matcher.BLOCK - 1, 2 * matcher.BLOCK]))
def test_the_fast_split_agrees_with_the_readable_one(rng, run):
    sketch = Sketch(rng)
    try:
        pattern = Pattern(sketch.one(sketch.regex(1), rng.choice(REAL_PATTERNS)))
    except UnsupportedError:
        pattern = Pattern.of_text(sketch.word(2))
    step = Split(pattern, sketch.one("Isolated", "Removed", "MergedWithNext"), sketch.flag())
    texts = ("a" * run + sketch.text(), (sketch.text() + " a1") * 40, "a b, 12\n" * 33)
    matcher.on_stdlib.cache_clear()
    fast = fast_steps.texts_of(step)
    for worth_compiling in (inf, 0):
        with patch.object(matcher, "WORTH_COMPILING", worth_compiling):
            for text in map("".join, product(texts, ("", " é中,", " 𐐀𝟙😀𐄀."))):
                assert fast(text) == step.texts(text)


@pytest.mark.parametrize("source", [*REAL_PATTERNS, split_patterns.TEKKEN])
def test_real_patterns_run_on_the_quick_engine_unless_a_run_is_long(source):
    texts = matcher.on_stdlib(Pattern(source).matcher).splitter(
        slice(None), lambda text: "handed over"
    )
    for opening in ("é", "a", "é", "😀"):
        assert texts(opening + " " * (2 * matcher.BLOCK)) == "handed over"
        assert texts(opening + " word" * matcher.WORTH_COMPILING) != "handed over"


@pytest.mark.parametrize(
    "source",
    ["(?:a|aa)+b", "a*a*a*b", "a?" * 6 + "b", "(?:a*a*)a*b", "(?:a|a)" * 6, "a{1,99}b", r"(a)\1"],
)
def test_a_pattern_that_could_run_away_is_kept_off_the_engine_that_cannot_be_stopped(source):
    assert matcher.on_stdlib(Pattern(source).matcher) is None


LETTERS = "ab \r\né\u0301\u200d\u0600\u0903\u1100\u1161가🇫"
WORDS = st.text(LETTERS, min_size=1, max_size=2)


@checks("NORM-9", "NORM-10")
@given(st.dictionaries(WORDS, st.text("x ", max_size=2), min_size=1), SEEDS)
def test_the_fast_charsmaps_agree_with_the_readable_ones(rules, rng):
    charsmap, squeezes = Charsmap(compile_charsmap(rules)), rng.random() < 0.5
    for step in (Precompiled(charsmap), SentencePieceNormalizer(charsmap, True, squeezes)):
        for _ in range(10):
            text = "".join(rng.choices([*LETTERS, *rules], k=8))
            for one in (text, text.encode("ascii", "replace").decode()):
                assert fast_normalizers.apply_of(step)(one) == step.apply(one)


REWRITES = [
    *normalizers.bert_normalizer(
        clean=True, ideographs=True, strip_accents=True, lowercase=True, pins=ucd.TOKENIZERS_0
    ),
    normalizers.Nmt(),
    normalizers.Prepend("_"),
    normalizers.Strip(left=True, right=False),
    normalizers.Replace(Pattern.of_text("aA"), ""),
]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(REWRITES), min_size=1), st.text("aA \t\r\0\x7fÉ中", min_size=1))
def test_a_chain_of_fast_normalizers_agrees_with_the_readable_ones(steps, text):
    definition = replace(BYTES, normalizers=tuple(steps))
    for one in (text, text.encode("ascii", "replace").decode()):
        assert fast_normalizers.chain_of(steps)(one) == definition.normalize(one)


SURFACES = ["a", "", " .", "##b", "▁a▁", "▁", "Ġé", "中", "<0x41>", "<0xC3>", "<0xA9>", "<s>"]
ILL_FORMED = st.sampled_from(["subpart", "byte", "run"])
BY_TOKEN = [
    decoders.ReplaceEach(normalizers.Replace(Pattern.of_text(MARKER), "")),
    decoders.StripEach(" ", 1, 1),
    decoders.Unmark(MARKER, prefixed=True),
    decoders.JoinWords("##", cleanup=True),
]
JOINING = st.one_of(
    st.just(()),
    st.tuples(st.builds(decoders.ByteLevel, ILL_FORMED, st.booleans())),
    st.tuples(st.builds(decoders.ByteFallback, ILL_FORMED)),
    st.tuples(st.builds(decoders.ByteFallback, ILL_FORMED), st.just(decoders.Fuse())),
)
STEPS = st.lists(st.sampled_from(BY_TOKEN), max_size=2)


@checks("DEC-1", "DEC-2", "DEC-5", "DEC-6", "DEC-7", "DEC-8")
@settings(max_examples=300)
@given(STEPS, JOINING, STEPS, SEEDS)
def test_the_fast_decoder_agrees_with_the_readable_one(before, joining, after, rng):
    tokens = dict(enumerate(SURFACES))
    added = (AddedToken(id, tokens[id], special=id > 8) for id in (rng.choice([4, 6, 8]), 11))
    definition = replace(
        BYTES,
        tokens=tokens,
        added=tuple(added),
        decoders=(*before, *joining, *after),
        verbatim_added=rng.random() < 0.5,
        silent=frozenset(rng.sample(sorted(tokens), rng.randrange(2))),
    )
    tokenizer = Tokenizer(definition)
    for _ in range(20):
        ids, skips = rng.choices([*tokens, 9, 10, 1], k=rng.randrange(7)), rng.random() < 0.5
        expected = reference.decode(definition, ids, skip_special=skips)
        assert tokenizer.decode(iter(ids), skips) == expected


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
            decoded = reference.decode(definition, expected, skip_special=parse_special)
            assert tokenizer.decode(expected, parse_special) == decoded


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr(memo, "MOST_ENTRIES", 3)
    for kind in (memo.Memo, memo.TextMemo):
        lengths = kind(len)
        assert [lengths["a" * n] for n in range(10)] == list(range(10))
        assert len(lengths) <= 3
    lengths.clear()
    assert lengths["a" * memo.LONGEST_KEY] + 1 == lengths["a" * (memo.LONGEST_KEY + 1)]
    assert len(lengths) == 1


def test_pieces_are_encoded_again_once_too_many_are_remembered(monkeypatch):
    monkeypatch.setattr(memo, "MOST_ENTRIES", 3)
    asked, long = [], "x" * (memo.LONGEST_KEY + 1)
    encode = encoder._each_remembered(str.split, lambda piece: asked.append(piece) or [0])
    encode(f"a b c a {long} {long} d a")
    assert asked == ["a", "b", "c", long, long, "d", "a"]


@checks("PROP-5")
@pytest.mark.parametrize("name", ["bytes.json", "spm.json", "unigram.json"])
def test_changing_an_answer_does_not_change_the_next(name):
    tokenizer = Tokenizer(load_definition(corpora.builtin(name)))
    for text in ("the", "\ua66e"):
        tokenizer.encode(text).clear()
        assert tokenizer.encode(text) == reference.encode(tokenizer.definition, text)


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
