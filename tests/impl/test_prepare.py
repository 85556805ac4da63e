"""What `prepare` refuses, and where a model's pair template, pad id and limits come from."""

import re
from dataclasses import astuple
from itertools import product

import pytest

from support import checks, hub
from support.beside_tokenizers import with_richer_sections
from support.documents import builtin_document, define, document, ours, theirs
from support.folders import CONFIG, auto_tokenizer_of, folder_of, tokenizer_files
from tokspec import load
from tokspec.impl.errors import EncodeError, LoadError, UnsupportedError, UsageError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.hf_json.writer import to_document
from tokspec.impl.limits import Limits, Padding, Truncation
from tokspec.impl.tokenizer import Tokenizer

A, B = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
BOS = {"SpecialToken": {"id": "<s>", "type_id": 0}}
TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [BOS, A],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
}
SECTIONS = {
    "truncation": {"direction": "Left", "max_length": 9, "strategy": "OnlyFirst", "stride": 2},
    "padding": {
        "strategy": {"Fixed": 7},
        "direction": "Left",
        "pad_to_multiple_of": 4,
        "pad_id": 1,
        "pad_type_id": 2,
        "pad_token": "</s>",
    },
}
WORDS = {"tokenizer.json": builtin_document("wordpiece.json")}


@checks("PREP-3", "PREP-4")
@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"max_length": 2}, EncodeError, "max_length is 2, and the template alone adds 3 ids"),
        ({"max_length": 4, "truncation": "only_first"}, EncodeError, "'only_first' cuts only"),
        ({"max_length": -1}, UsageError, "max_length is -1; give a whole number"),
        ({"pad_to": True}, UsageError, "pad_to is True"),
        ({"truncation": "longest"}, UsageError, "give one of 'longest_first'"),
        ({"truncation_side": "Right"}, UsageError, "truncation_side is 'Right'"),
        ({"padding_side": None}, UsageError, "padding_side is None"),
        ({"pad_to": 1}, UnsupportedError, "states no pad token"),
    ],
)
def test_a_request_without_an_answer_says_why(options, error, words):
    with pytest.raises(error, match=re.escape(words)):
        load("builtin:wordpiece.json").prepare("a", "b", **options)


@checks("PREP-2")
@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ({}, "post_processor.pair is missing"),
        ({"pair": [3]}, "pair[0] must be an object"),
        ({"pair": [A, A, B]}, "names several sequences (A, A, B)"),
        ({"pair": [A, {"SpecialToken": {"id": "x", "type_id": 0}}, B]}, "names 'x'"),
    ],
)
def test_a_bad_pair_template_stops_only_a_pair(pair, words):
    tokenizer = ours(document(post_processor=TEMPLATE | pair))
    assert tokenizer.encode("a", add_special=True) == tokenizer.prepare("a").ids == [0, 2]
    with pytest.raises(UnsupportedError, match=f"has no pair template: .*{re.escape(words)}"):
        tokenizer.prepare("a", "b")


def test_the_template_only_policy_still_checks_the_shape_of_the_pair():
    define(document(post_processor=TEMPLATE | {"pair": [A]}), policy="template-only")
    with pytest.raises(LoadError, match="pair is missing"):
        define(document(post_processor=TEMPLATE), policy="template-only")


@checks("PREP-2")
@pytest.mark.parametrize("name", ["wordpiece.gguf", "spm.model"])
def test_a_format_without_a_pair_template_is_named(name):
    with pytest.raises(UnsupportedError, match=r"the format \((GGUF|SentencePiece)\) cannot state"):
        load(f"builtin:{name}").prepare("a", "")


@checks("PREP-2")
@pytest.mark.parametrize(
    "fields",
    [
        {"type": "RobertaProcessing"},
        {"type": "BertProcessing", "trim_offsets": True, "add_prefix_space": True},
    ],
)
def test_fields_and_not_the_type_tell_bert_from_roberta(fields):
    file = document(post_processor={"cls": ["<s>", 0], "sep": ["</s>", 1], **fields})
    found = theirs(file).encode("a", "b")
    assert astuple(ours(file).prepare("a", "b")) == (
        found.ids,
        found.type_ids,
        found.attention_mask,
    )


@checks("PREP-2")
def test_version_2_has_type_ids_on_its_steps():
    pair = [{"ids": [0]}, {"seq": "A"}, {"seq": "B", "type_id": 1}, {"ids": [1, 1], "type_id": 2}]
    processor = {"type": "TemplateProcessing", "single": [{"seq": "A"}], "pair": pair}
    file = document(version="2.0", post_processor=processor)
    file["model"]["byte_level"] = False
    assert astuple(ours(file).prepare("a", "b"))[:2] == ([0, 2, 3, 1, 1], [0, 0, 1, 2, 2])


@checks("PREP-6")
def test_the_sections_of_a_file_are_read_and_written_and_not_applied():
    definition = define(file := document(**SECTIONS))
    limits = Limits(Truncation(9, "only_first", "left", 2), Padding(7, 4, "left"))
    assert definition.limits == limits
    assert definition.limits.padding.length_for(1) == len(theirs(file).encode("a")) == 8
    assert Tokenizer(definition).prepare("a" * 20).ids == [2] * 20
    assert {key: to_document(definition)[key] for key in SECTIONS} == SECTIONS


@checks("PREP-6")
def test_a_section_that_cannot_be_read_is_a_note():
    definition = define(document(truncation={"max_length": 2, "strategy": "Middle"}))
    assert definition.limits == Limits()
    assert "truncation.strategy must be one of" in definition.source.notices[-1].text


@checks("PREP-6")
def test_settings_count_for_a_folder_and_not_for_its_file(tmp_path):
    config = {"model_max_length": 512.0, "padding_side": "left", "truncation_side": "up"}
    files = {CONFIG: config, "sentence_bert_config.json": "{"}
    definition = load_definition(folder_of(tmp_path, WORDS | files))
    assert definition.limits == Limits(model_max_length=512, padding_side="left")
    unread = [notice.text.split()[0] for notice in definition.source.notices]
    assert unread == ["truncation_side", "max_seq_length"]
    assert load_definition(tmp_path / "tokenizer.json").limits == Limits()


@checks("PREP-6")
def test_a_sentence_transformer_on_the_hub_states_three_lengths():
    hub(name := "sentence-transformers/all-MiniLM-L6-v2")
    limits = load_definition(name).limits
    assert ([*limits.lengths.values()], limits.max_length) == ([256, 512, 128], 256)


@checks("PREP-5", "PREP-7")
def test_the_pad_token_of_the_settings_wins_in_a_folder_only(tmp_path):
    files = {"tokenizer.json": document(padding=SECTIONS["padding"]), CONFIG: {"pad_token": "<s>"}}
    assert load_definition(folder_of(tmp_path, files)).pad_id == 0
    assert load_definition(tmp_path / "tokenizer.json").pad_id == 1


@checks("PREP-5", "PREP-7")
def test_a_pad_token_that_only_one_version_of_transformers_has_is_not_used(tmp_path):
    file = builtin_document("bytes.json")
    file["model"]["vocab"]["<|padding|>"] = 9000
    files = {"tokenizer.json": file, CONFIG: {"tokenizer_class": "GPTNeoXTokenizer"}}
    assert load_definition(folder_of(tmp_path, files)).pad_id is None


def test_a_written_file_keeps_the_pair_the_type_ids_and_the_trimming():
    pairs = 0
    for seed in range(60):
        file = with_richer_sections(builtin_document("bytes.json"), seed)
        before, after = theirs(file), theirs(to_document(definition := define(file)))
        # No one template can say that an id is put in front before a prefix space is trimmed.
        is_lost = any(trim.after_prefix and trim.add_prefix_space for trim in definition.trims)
        for texts in ([" a b"], ["a ", " b"]):
            old, new = before.encode(*texts), after.encode(*texts)
            assert (new.ids, new.type_ids) == (old.ids, old.type_ids)
            assert new.offsets == old.offsets or is_lost
            pairs += len(set(old.type_ids)) > 1
    assert pairs > 30


@pytest.fixture(scope="module")
def versions():
    with auto_tokenizer_of(4) as older, auto_tokenizer_of(5) as newer:
        yield older, newer


def class_folders(root):
    """Yield a folder for each kind of file and each class that reads it, with and without flags."""
    both = dict.fromkeys(("add_bos_token", "add_eos_token"), True)
    for at, (files, names) in enumerate(tokenizer_files()):
        for name, flags in product(names.split(), ({}, both)):
            config = {"tokenizer_class": f"{name}Tokenizer" + "Fast" * (name == "PreTrained")}
            yield folder_of(root / f"{name}-{at}-{len(flags)}", files | {CONFIG: config | flags})


@checks("PREP-7")
def test_a_folder_gives_what_both_versions_of_transformers_give(versions, tmp_path):
    padded = {"padding": "max_length", "max_length": 20, "padding_side": "right"}
    keys, compared, wrong = ("input_ids", "token_type_ids", "attention_mask"), 0, []
    for folder in class_folders(tmp_path):
        tokenizer = Tokenizer(definition := load_definition(folder))
        for texts, options in [(["the", "of"], {}), (["the"], padded)]:
            call = dict(zip(("text", "text_pair"), texts, strict=False)) | options
            older, newer = (ask(folder, call) for ask in versions)
            if isinstance(older, dict) and older == newer:
                compared += 1
                found = tokenizer.prepare(*texts, pad_to=options.get("max_length"))
                if astuple(found) != tuple(older[key] for key in keys):
                    wrong.append((folder.name, texts))
            elif len(texts) == 2 and definition.source.format != "tokenizer.json":
                if definition.pair is not None:  # no file states one, and the versions differ
                    wrong.append((folder.name, older, newer))
    assert wrong == [] and compared > 100


@checks("PREP-7", "OFF-6")
@pytest.mark.parametrize("config", [{}, {"add_prefix_space": True}, {"trim_offsets": False}])
def test_roberta_trims_by_its_settings(versions, tmp_path, config):
    files = next(files for files, _ in tokenizer_files() if "vocab.json" in files)
    folder = folder_of(
        tmp_path, files | {CONFIG: {"tokenizer_class": "RobertaTokenizer", **config}}
    )
    for text in ("the of", " the  of"):
        spans = Tokenizer(load_definition(folder)).offsets(text, add_special=True).offsets
        for ask in versions:
            theirs = ask(folder, {"text": text, "return_offsets_mapping": True})["offset_mapping"]
            assert spans == list(map(tuple, theirs))
