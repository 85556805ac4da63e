"""Each stage against its authority: every setting, on every short text that can tell them apart."""

from itertools import product

import pytest

from support import checks, spec_answers, spec_files
from support.spec_files import BYTE_TABLE
from tokspec.oracles.operations import DECODE, DECODE_SKIPPING, ENCODE, PLAIN, WRAPPED

# After a last step that spells bytes, its ids show every piece and where it starts.
REVEALING = {
    "type": "WordPiece",
    "vocab": ["[UNK]", *BYTE_TABLE, *(f"##{character}" for character in BYTE_TABLE)],
    "unk_token": "[UNK]",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 1000,
}
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BOTH = [False, True]


def every(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def steps(kind, **choices):
    return every(type=[kind], **choices)


def sequences(atoms, longest):
    return [each for length in range(longest + 1) for each in product(atoms, repeat=length)]


@pytest.fixture
def agree(tmp_path):
    def compare(body, atoms, longest=3, modes=(ENCODE,)):
        (format,) = spec_files.formats_of(body)
        file = spec_files.write(body, format, tmp_path)
        ours = spec_answers.readable(file)
        with spec_answers.authority(file, format) as theirs:
            for mode, parts in product(modes, sequences(atoms, longest)):
                input = "".join(parts) if mode.op == "encode" else [file.ids[p] for p in parts]
                assert ours(mode, input) == theirs(mode, input), (mode, parts, body)

    return compare


def revealed(*splitters, **sections):
    last = {"type": "ByteLevel", "use_regex": False}
    chain = {"type": "Sequence", "pretokenizers": [*splitters, last]}
    return {"model": REVEALING, "pre_tokenizer": chain, **sections}


def isolating(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


@checks("IN-1", "BYTE-1")
def test_every_byte_that_utf8_can_hold(agree):
    points = [*range(0x801), *range(0x1000, 0x10000, 0x1000), *range(0x3FFFF, 0x110000, 0x34000)]
    agree(revealed(), list(map(chr, points)), longest=1)


@checks("IN-2", "ADD-1", "ADD-2", "ADD-3", "ADD-4", "ADD-5", "ADD-6")
@pytest.mark.parametrize("flags", every(**dict.fromkeys(spec_files.FLAGS, BOTH)), ids=str)
def test_added_tokens(agree, flags):
    added = [{"content": "<A"} | flags, "A<", {"content": "<A<", "special": True}]
    body = revealed(added_tokens=added, normalizer={"type": "Lowercase"})
    agree(body, ["<A", "<", "a", " "], modes=(ENCODE, PLAIN))


@checks("UNI-1", "NORM-1", "NORM-2", "NORM-3", "NORM-4", "NORM-5", "NORM-6", "NORM-7", "NORM-8")
@pytest.mark.parametrize(
    "step",
    [
        *every(type=["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]),
        *steps("Strip", strip_left=BOTH, strip_right=BOTH),
        *steps("Prepend", prepend=["▁"]),
        *steps("Replace", pattern=[{"String": " "}, {"Regex": r"\s+"}], content=["", " $0"]),
        *steps(
            "BertNormalizer",
            clean_text=[True],
            handle_chinese_chars=[True],
            strip_accents=[None, False, True],
            lowercase=BOTH,
        ),
    ],
    ids=str,
)
def test_normalizers(agree, step):
    atoms = "e\u0301\u0323\u07fd\u093fΣİﬁ한日 \n\x0b\x85\u200b\ua7cb"
    agree(revealed(normalizer=step), atoms, longest=2)


@checks("NORM-9")
def test_a_charsmap_by_clusters(agree):
    rules = {"A": "a", "A\u0301": "á", "e\u0301": "é", "\r": "", "\u0302": "xy", "Ae": "z"}
    normalizer = {"type": "Precompiled", "precompiled_charsmap": rules}
    agree(revealed(normalizer=normalizer), "Ae\u0301\u0302\r\n", longest=4)


@checks("NORM-10", "ADD-7", "DEC-10")
@pytest.mark.parametrize(
    "flags",
    every(add_dummy_prefix=BOTH, remove_extra_whitespaces=BOTH, treat_whitespace_as_suffix=BOTH),
    ids=str,
)
def test_sentencepiece_spaces(agree, flags):
    pieces = ["▁", "a", "▁a", ["<s>", 0, "CONTROL"], ["A ", 0, "USER_DEFINED"]]
    rules = {"A": "a", "\t": " ", "\r": "", "\r\t": " a "}
    body = {"sentencepiece": flags | {"pieces": pieces, "precompiled_charsmap": rules}}
    agree(body, ["A", " ", "▁", "\t", "\r", "<s>"])
    agree(body, ["▁", "a", "▁a", "<s>", "<unk>"], modes=[DECODE])


@checks("SPLIT-1", "SPLIT-2", "SPLIT-3", "SPLIT-4", "SPLIT-5", "SPLIT-6")
@pytest.mark.parametrize(
    "step",
    [
        *steps(
            "Split", pattern=[{"Regex": r"\d"}, {"Regex": "a*"}], behavior=BEHAVIORS, invert=BOTH
        ),
        *every(type=["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]),
        *steps("Punctuation", behavior=BEHAVIORS),
        *steps("Digits", individual_digits=BOTH),
        *steps("CharDelimiterSplit", delimiter=["$"]),
        *steps("FixedLength", length=[2]),
        *steps("ByteLevel", add_prefix_space=BOTH, use_regex=BOTH),
        *steps("Metaspace", replacement=["$"], prepend_scheme=["always", "never"], split=BOTH),
    ],
    ids=str,
)
def test_splitters(agree, step):
    agree(revealed(step), "a1 \n$の")


@checks("SPLIT-7")
@pytest.mark.parametrize(
    "normalizer",
    [
        None,
        *every(type=["NFKD", "Nmt"]),
        *steps("Strip", strip_left=[True], strip_right=[False]),
        *steps("Prepend", prepend=["1"]),
        *steps("Replace", pattern=[{"String": "a"}, {"String": "aa"}], content=["", "11"]),
    ],
    ids=str,
)
def test_the_first_piece(agree, normalizer):
    first = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    digits = {"type": "Digits", "individual_digits": True}
    agree(revealed(digits, first, normalizer=normalizer, added_tokens=["<"]), "a½ \x01<")


@checks("ADD-8", "SPLIT-8", "JSON-3")
@pytest.mark.parametrize("prepend", ["always", "first", "never"])
def test_version_2(agree, prepend):
    marks = {"type": "Metaspace", "replacement": "▁", "whitespace_match": "any_unicode"}
    body = {
        "version": "2.0",
        "piece_normalizer": marks | {"prepend": prepend},
        "added_tokens": [{"content": "<a", "single_word": True}, {"content": "aa", "rstrip": True}],
        "model": {"type": "BPE", "byte_level": True, "vocab": ["<bytes>"], "merges": []},
    }
    agree(body, ["<a", "a", "\n", "▁"])


CLASSES = [r"\w", r"[\w]", r"\d", r"\s", r"\h", r"\p{L}", r"\p{N}", r"\p{Han}", r"\R", "."]
CLASSES += [f"[[:{name}:]]" for name in "alpha upper lower digit alnum punct space".split()]
CLASSES += [f"[[:{name}:]]" for name in "blank cntrl graph print word".split()]
CLASSES += [r"(?i:[^a-k])", r"(?i:s|i|k)", r"(?i)\p{Lu}"]


@checks("PAT-2", "PAT-3")
@pytest.mark.parametrize("pattern", CLASSES)
def test_classes_in_both_dialects(agree, pattern):
    atoms = "aK1_$ \t\n\x1c\x85\xa0²é\u0130\u017f\u0301\u0378\u0663\u200d\u2028€\u212aⅧⒶ日\ue000"
    agree(revealed(isolating(pattern) | {"behavior": "Removed"}), atoms, longest=1)
    agree({"ranks": {"tokens": ["<bytes>"], "pattern": pattern}}, atoms, longest=1)


@checks("PAT-1", "PAT-4")
@pytest.mark.parametrize(
    "pattern",
    r"a|ab a+? a++b (?>a+)b (?<=a)b (?<!a)b+ a(?!b) (.)\1 a\b a{1,2}+ a{2}?b a{,2}b ^. .$ "
    r"(?m)^. (?m).$ a(?i)B|A \A. .\z".split(),
)
def test_syntax_in_both_dialects(agree, pattern):
    agree(revealed(isolating(pattern)), "ab\n")
    tokens = ["".join(parts) for parts in sequences("abĊ", 3)[1:]]
    agree({"ranks": {"tokens": tokens, "pattern": pattern}}, "ab\n")


@checks("BPE-1", "BPE-2", "BPE-3", "BPE-4", "BPE-5")
@pytest.mark.parametrize(
    "flags",
    every(ignore_merges=BOTH, byte_fallback=BOTH, fuse_unk=BOTH, unk_token=[None, "?"]),
    ids=str,
)
def test_bpe_by_merges(agree, flags):
    vocab = ["?", "a", "b", "aa", "ab", "ba", "aba", "bb", "<0x78>"]
    model = {"type": "BPE", "vocab": vocab, "merges": ["ab a", "b a", "a a", "a b"]}
    agree({"model": model | flags}, "abxy", longest=4)


@checks("BPE-6")
@pytest.mark.parametrize(("prefix", "suffix"), [("#", ""), ("", "$"), ("#", "$")])
def test_bpe_affixes(agree, prefix, suffix):
    vocab = product(["", prefix], ["a", "b", "ab"], ["", suffix])
    model = {
        "type": "BPE",
        "vocab": list(dict.fromkeys(map("".join, vocab))),
        "merges": [f"a {prefix}b{suffix}", f"{prefix}a {prefix}b"],
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
    }
    agree({"model": model}, "abx", longest=4)


@checks("UNIGRAM-1", "UNIGRAM-2", "UNIGRAM-3")
@pytest.mark.parametrize("fallback", BOTH)
def test_unigram_in_both_widths(agree, fallback):
    # Tenths are not exact in binary, so the order of the sums and their width both show.
    scores = [["a", -0.1], ["aa", -0.2], ["aaa", -0.3], ["b", -0.7], ["ab", -0.8], ["xa", -12.5]]
    vocab = [["?", 0], ["<0x78>", -3], *scores]
    model = {"type": "Unigram", "unk_id": 0, "byte_fallback": fallback, "vocab": vocab}
    agree({"model": model}, ["aaa", "a", "b", "x", "?"], longest=4)
    fields = {"pieces": scores + ["<0x..>"] * fallback, "byte_fallback": fallback}
    agree({"sentencepiece": fields}, ["aaa", "a", "b", "x"], longest=4)


@checks("WORD-1", "WORD-2", "WORD-3")
@pytest.mark.parametrize("prefix", [None, "", "#"])
def test_word_models(agree, prefix):
    model = {"type": "WordLevel", "unk_token": "?", "vocab": ["?", "a", "aé", "#é", "#éa", "#"]}
    if prefix is not None:
        model |= {"type": "WordPiece", "continuing_subword_prefix": prefix}
    agree({"model": model | {"max_input_chars_per_word": 3}}, "aé#", longest=4)


@checks("TPL-1", "TPL-2")
@pytest.mark.parametrize("single", [["$A"], ["<s>", "$A"], ["</s>", "<s>", "$A", "</s>"]], ids=str)
def test_templates(agree, single):
    inner = {"type": "BertProcessing", "cls": ["a", 1], "sep": ["b", 2]}
    outer = {"type": "TemplateProcessing", "single": single, "pair": ["$A", "$B"]}
    processor = {"type": "Sequence", "processors": [inner, outer]}
    body = revealed(post_processor=processor, added_tokens=["<s>", "</s>"])
    agree(body, ["<s>", "a"], longest=2, modes=(ENCODE, WRAPPED))


@checks("DEC-1", "DEC-2", "DEC-3", "DEC-4", "DEC-5", "DEC-6", "DEC-7", "DEC-8", "DEC-9")
@pytest.mark.parametrize(
    ("decoder", "tokens"),
    [
        (None, "a ."),
        ({"type": "ByteLevel"}, "a â Ĥ ¬ Ġ日"),
        ({"type": "ByteFallback"}, "a <0xC3> <0xa9> <0x41> <0x+A>"),
        ({"type": "Replace", "pattern": {"String": "aa"}, "content": "b"}, "a aaa"),
        ({"type": "Strip", "content": "_", "start": 2, "stop": 1}, "___a__ _a a"),
        ({"type": "Metaspace", "replacement": "▁"}, "▁ ▁a▁ a"),
        ({"type": "WordPiece", "prefix": "#", "cleanup": True}, "a #a # . ' n't"),
        ({"type": "BPEDecoder", "suffix": "$"}, "a a$ $a$"),
        (
            {"type": "CTC", "pad_token": "_", "word_delimiter_token": "|", "cleanup": True},
            "a _ |_.",
        ),
    ],
    ids=str,
)
def test_decoders(agree, decoder, tokens):
    model = {"type": "WordLevel", "unk_token": "a", "vocab": tokens.split()}
    added = [{"content": "<s>", "special": True}, "đ▁"]
    body = {"model": model, "decoder": decoder, "added_tokens": added}
    agree(body, [*tokens.split(), "<s>", "đ▁"], modes=(DECODE, DECODE_SKIPPING))
