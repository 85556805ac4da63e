import json
import random
import re
import struct

import pytest

from support import checks
from support.documents import added, assert_agrees, bpe, define, document, ours, theirs
from tokspec.impl.definition import Template
from tokspec.impl.errors import LoadError, UnsupportedError
from tokspec.impl.formats.text_io import MAX_NESTING, MAX_STEPS

WORD_PIECE = {
    "vocab": {"?": 0, "a": 1, "##b": 2},
    "unk_token": "?",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 9,
}
UNIGRAM = {"vocab": [["?", 0], ["a", -1], ["b", -1], ["ab", -1.5]], "unk_id": 0}
BERT = {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]}
ROBERTA = BERT | {"type": "RobertaProcessing", "trim_offsets": True, "add_prefix_space": False}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
PADDING = {
    "strategy": "BatchLongest",
    "direction": "Right",
    "pad_id": 1,
    "pad_type_id": 0,
    "pad_token": "</s>",
}


def untyped(component):
    return {key: value for key, value in component.items() if key != "type"}


def steps(text):
    return [
        {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": 0}}
        for name in text.split()
    ]


def template(single, pair="A B"):
    table = {n: {"id": n, "ids": [id], "tokens": [n]} for id, n in enumerate(["<s>", "</s>"])}
    single = steps(single) if isinstance(single, str) else single
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": steps(pair),
        "special_tokens": table,
    }


def notices(definition, kind):
    return " | ".join(notice.text for notice in definition.source.notices if notice.kind == kind)


@checks("JSON-1")
def test_merges_as_strings_and_as_pairs_are_one_tokenizer():
    as_strings = document(model=bpe(merges=["#version: 0.2", "a b"]))
    assert define(as_strings) == define(document())


@checks("JSON-1")
def test_scores_are_read_to_the_bit_as_tokenizers_reads_them():
    rng = random.Random(0)
    narrow = [struct.unpack("f", struct.pack("f", -20 * rng.random()))[0] for _ in range(500)]
    scores = [*narrow, -1e-7, -1.2345678901234567e-300, 1e22, 3, -5e-324, -0.00012345678901234567]
    file = document(model={"type": "Unigram", "vocab": [[str(n), s] for n, s in enumerate(scores)]})
    read_back = [score for _, score in json.loads(theirs(file).to_str())["model"]["vocab"]]
    assert list(define(file).model.scores.values()) == read_back != scores


@checks("JSON-2")
def test_added_tokens_are_numbered_in_list_order_whatever_they_declare():
    file = document(added_tokens=[added(9, "x"), added(7, ""), added(8, "ab"), added(5, "y")])
    assert ours(file).encode("xaby") == theirs(file).encode("xaby").ids == [5, 4, 6]
    assert "'x' declares id 9 and gets 5 (and 2 more)" in notices(define(file), "warning")


@checks("JSON-2")
def test_a_gap_that_gives_two_tokens_one_id_is_reproduced_with_a_warning():
    file = document(model=bpe(vocab={"a": 0, "b": 2}, merges=[]), added_tokens=[added(2, "x")])
    assert_agrees(ours(file), theirs(file), ["abx"])
    assert "'b' and the added token 'x' share id 2" in notices(define(file), "warning")


@checks("DEC-1")
def test_skipping_drops_both_ids_of_a_special_that_unigram_lists_twice():
    model = UNIGRAM | {"vocab": [*UNIGRAM["vocab"], ["a", -3]]}
    file = document(model=model, added_tokens=[added(4, "a", special=True)])
    assert ours(file).decode([1, 2, 4], True) == theirs(file).decode([1, 2, 4], True) == "b"


@checks("JSON-3")
@pytest.mark.parametrize(
    "sections",
    [
        {"model": untyped(bpe())},
        {"model": WORD_PIECE},
        {"model": {"vocab": {"?": 0, "ab": 1}, "unk_token": "?"}},
        {"model": UNIGRAM},
        {"normalizer": {"clean_text": True, "handle_chinese_chars": True, "lowercase": True}},
        {"normalizer": {"normalizers": [{"strip_left": True, "strip_right": False}]}},
        {"normalizer": {"pattern": {"String": " "}, "content": "b"}},
        {"normalizer": {"prepend": "a"}},
        {"pre_tokenizer": {"type": "Metaspace", "replacement": "a", "add_prefix_space": True}},
        {"pre_tokenizer": {"type": "Punctuation"}},
        {"pre_tokenizer": {"type": "FixedLength"}},
        {"pre_tokenizer": BYTE_LEVEL},
        {"post_processor": untyped(BERT)},
        {"post_processor": untyped(ROBERTA)},
        {"post_processor": untyped(template("<s> A"))},
        {"decoder": {"suffix": "b"}},
        {"decoder": {"prefix": "a", "cleanup": True}},
    ],
    ids=str,
)
def test_old_files_without_types_or_options_mean_what_tokenizers_takes_them_for(sections):
    file = document(**sections)
    assert_agrees(ours(file), theirs(file), ["ab", " Áb a.b", "ababababb", "a"])


@checks("TPL-2")
def test_mirrors_that_differ_only_in_the_pair_template_are_one_tokenizer():
    one, other = (
        define(document(post_processor=template("<s> A", pair)))
        for pair in ("<s> A B", "<s> A <s> B")
    )
    assert one == other
    assert one.template == Template((0,), ())
    assert one.pair != other.pair


@checks("TPL-2")
def test_processors_in_a_sequence_wrap_one_another():
    members = [BYTE_LEVEL, BERT, ROBERTA, template("</s> A")]
    file = document(post_processor={"type": "Sequence", "processors": members})
    assert ours(file).encode("a", add_special=True) == theirs(file).encode("a").ids
    assert define(file).template == Template((1, 0, 0), (1, 1))


@checks("LOAD-2")
def test_padding_and_truncation_are_listed_and_not_applied():
    definition = define(document(padding=PADDING, truncation={"max_length": 2}))
    assert definition == define(document())
    assert re.search("truncation to 2 ids.*padding with", notices(definition, "not reproduced"))


def test_a_pad_token_is_never_invented():
    assert "pad" not in define(document()).source.roles
    assert "pad" not in define(document(padding=PADDING | {"pad_token": "[PAD]"})).source.roles
    assert define(document(padding=PADDING)).source.roles["pad"] == 1


def split_on(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


@checks("LOAD-2")
@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"version": "3.0"}, "version '3.0' is not reproduced"),
        ({"piece_normalizer": None}, "section 'piece_normalizer' is not part of tokenizer.json 1"),
        ({"model": bpe(dropout=0.1)}, "BPE dropout (model.dropout is 0.1)"),
        ({"model": bpe(type="Bigram")}, "model is of type 'Bigram'"),
        ({"normalizer": {"type": "Rot13"}}, "normalizer is of type 'Rot13'"),
        ({"pre_tokenizer": {"type": "Jieba"}}, "pre_tokenizer is of type 'Jieba'"),
        ({"decoder": {"type": "Sequence", "decoders": [{"type": "X"}]}}, "decoders[0] is of type"),
        ({"post_processor": {"type": "Chat"}}, "post_processor is of type 'Chat'"),
        ({"pre_tokenizer": split_on(r"\X")}, r"the escape \X"),
        ({"post_processor": template("<s>")}, "single names no sequence"),
        ({"post_processor": template("A </s> A")}, "single names several sequences (A, A)"),
        ({"post_processor": template("<s> B")}, "single names sequence B"),
        ({"post_processor": template([{"Image": {}}])}, "single[0] is a step of kind 'Image'"),
        (
            {"post_processor": {"type": "Sequence", "processors": [template("<s> A"), BERT]}},
            "processors[1] is a BertProcessing after a TemplateProcessing",
        ),
        (
            {
                "normalizer": {"type": "Lowercase"},
                "added_tokens": [added(5, "X", normalized=True), added(5, "X")],
            },
            "'X' is listed twice",
        ),
        (
            {"normalizer": {"type": "Nmt"}, "added_tokens": [added(5, "\x01", normalized=True)]},
            "the normalizer deletes all of the added token '\\x01'",
        ),
        ({"model": UNIGRAM | {"vocab": [["?", 0], ["?", 0]]}}, "unk token '?' has a second id"),
        (
            {"version": "2.0", "pre_tokenizer": BYTE_LEVEL},
            "not a pre-tokenizer of tokenizer.json 2",
        ),
        ({"version": "2.0", "post_processor": BERT}, "not a post-processor of tokenizer.json 2"),
    ],
)
def test_what_is_not_reproduced_is_refused_by_name(sections, words):
    with pytest.raises(UnsupportedError, match=re.escape(words)):
        define(document(**sections))


def nested(depth):
    return {"type": "Sequence", "normalizers": [nested(depth - 1)] if depth else []}


@checks("LOAD-1")
@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"model": None}, "model must be an object, not null"),
        ({"model": bpe(vocab={"a": 0, "b": 0}, merges=[])}, "id 0 belongs to both 'a' and 'b'"),
        ({"model": bpe(vocab={"a": -1})}, "gives 'a' the id -1"),
        ({"model": bpe(vocab={"a": True})}, "gives 'a' the id true"),
        ({"model": bpe(merges=["b a"])}, "needs the token 'ba'"),
        ({"model": bpe(vocab={"e\u0301": 0}, merges=["é é"])}, "has Unicode-normalized the file"),
        ({"model": bpe(merges=["a b", "a  b"])}, "merge 2, 'a  b', is not two tokens"),
        ({"model": bpe(merges=["a b", ["a", "b"]])}, "model.merges must be all strings"),
        ({"model": bpe(continuing_subword_prefix="##")}, "does not continue with '##'"),
        ({"model": bpe(fuse_unk="yes")}, "model.fuse_unk must be true or false, not 'yes'"),
        ({"model": UNIGRAM | {"unk_id": 4}}, "unk_id must be one of the 4 ids"),
        ({"model": UNIGRAM | {"vocab": [["a", None]]}}, "not [token, score]"),
        ({"model": UNIGRAM | {"vocab": [["a", float("nan")]]}}, "NaN, which is not a JSON number"),
        ({"added_tokens": [{"id": 5, "content": "x"}]}, "added_tokens[0].single_word is missing"),
        ({"added_tokens": [added(5, "\ud800")]}, "the lone surrogate \\ud800"),
        ({"pre_tokenizer": {"type": "FixedLength", "length": 0}}, "length must be 1 or more"),
        (
            {"decoder": {"type": "Metaspace", "replacement": "_", "add_prefix_space": False}},
            "needs prepend_scheme 'never'",
        ),
        ({"normalizer": {"precompiled_charsmap": "!"}}, "must be base64"),
        ({"normalizer": {"precompiled_charsmap": "/P///w=="}}, "charsmap is damaged"),
        ({"post_processor": template("<pad> A")}, "names '<pad>', which is not in"),
        ({"post_processor": template([3])}, "single[0] must be an object"),
        ({"truncation": {"max_length": "long"}}, "truncation.max_length must be a whole number"),
        ({"normalizer": nested(MAX_NESTING)}, f"normalizer nests more than {MAX_NESTING} deep"),
        ({"normalizer": {"normalizers": [{"type": "NFC"}] * (MAX_STEPS + 1)}}, "limit is 1,000"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place(sections, words):
    with pytest.raises(LoadError, match=re.escape(words)):
        define(document(**sections))


@checks("LOAD-2")
@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"post_processor": BERT}, "the post-processor 'BertProcessing'"),
        ({"post_processor": ROBERTA}, "the post-processor 'RobertaProcessing'"),
        ({"post_processor": BYTE_LEVEL}, "the post-processor 'ByteLevel'"),
        ({"post_processor": {"type": "Sequence", "processors": []}}, "post-processor 'Sequence'"),
        ({"model": WORD_PIECE, "post_processor": template("A")}, "on a WordPiece model"),
        ({"model": UNIGRAM, "post_processor": template("A")}, "on a Unigram model"),
        ({"padding": PADDING}, "refuses padding"),
    ],
)
def test_the_template_only_policy_refuses_what_the_full_one_reads(sections, words):
    define(document(**sections))
    with pytest.raises(UnsupportedError, match=f"'template-only'.*{re.escape(words)}"):
        define(document(**sections), policy="template-only")


def test_the_template_only_policy_reads_a_template_on_bpe():
    file = document(post_processor=template("<s> A </s>"))
    assert define(file, policy="template-only").template == Template((0,), (1,))


def test_version_2_names_its_roles():
    file = document(version="2.0", model=bpe(byte_level=False), role_to_token={"eos_token": "</s>"})
    source = define(file).source
    assert (source.format, source.roles) == ("tokenizer.json 2.0", {"eos": 1})


@checks("PAT-2", "PAT-3")
@pytest.mark.parametrize(
    ("source", "left"),
    [(r"(?i:\p{Lu})", "1"), (r"(?i:\P{Lu})", "aé"), ("[[:alpha:]]", "é1"), ("[[:^alpha:]]", "a")],
)
def test_version_2_has_fancy_regexs_classes_even_in_onigurumas_syntax(source, left):
    pattern = {"Regex": {"pattern": source, "syntax": "oniguruma"}}
    delete = {"type": "Replace", "pattern": pattern, "content": ""}
    file = document(version="2.0", model=bpe(byte_level=False), normalizer=delete)
    assert define(file).normalize("aé1") == left
