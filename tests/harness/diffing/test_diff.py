import json

import pytest
from typer.testing import CliRunner

from support import checks, files, ggufs, library, real
from support.files import causes, ids
from tokspec import corpora
from tokspec.cli import app
from tokspec.diffing import comparison
from tokspec.diffing.comparison import diff
from tokspec.impl.errors import UsageError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.keys import TokenType
from tokspec.impl.formats.ranks import rank_file
from tokspec.impl.stages.splitters import GPT2_PATTERN

pytestmark = checks("PROP-4")


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """Compare a GGUF of `fields` with a sound tokenizer.json that has `changes`."""
    files.sweep_lightly(monkeypatch)

    def compare(fields, changes=None, base=None, **options):
        source = files.document(tmp_path, base) | (changes or {})
        source = files.write_json(tmp_path / "tokenizer.json", source)
        return diff(
            ggufs.write(tmp_path / "m.gguf", fields), source, **{"native": False, **options}
        )

    return compare


def retyped(id, type, fields=None):
    fields = fields or ggufs.byte_level()
    fields["token_type"][id] = int(type)
    return fields


@pytest.mark.parametrize(
    ("fields", "cause", "text", "fix"),
    [
        (ggufs.byte_level(pre=None), "pre-missing", "'s", "pre is missing and should be 'gpt-2'"),
        (ggufs.byte_level(pre="qwen2"), "split", "12", "pre is 'qwen2' and should be 'gpt-2'"),
        (
            retyped(269, TokenType.NORMAL),
            "token-not-atomic",
            "<think>",
            "token_type[269] is NORMAL (1) and should be USER_DEFINED (4)",
        ),
        (retyped(269, TokenType.CONTROL), "token-special", "<think>", "should be USER_DEFINED"),
        (retyped(256, TokenType.UNUSED), "token-decoding", "th", "should be NORMAL (1)"),
        (ggufs.byte_level() | {"merges": None}, "merges-missing", "th", "[0] should be 't h'"),
        (ggufs.byte_level(add_eos_token=True), "template", "a", "is true and should be false"),
        (ggufs.by_scores(), "model-kind", "Hello world", "model is 'llama' and should be 'gpt2'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_names_the_field_and_the_right_value(pair, fields, cause, text, fix):
    result = pair(fields)
    assert (result.comparison, result.exit_status) == ("different", 1)
    assert list(causes(result, "fault")) == [cause]
    assert result.findings[0].text == text
    assert fix in result.findings[0].cause.fix


def test_a_limit_is_a_note_unless_strict_and_hides_no_fault(pair):
    nfc = {"normalizer": {"type": "NFC"}}
    result = pair(ggufs.byte_level(), nfc)
    assert (result.comparison, result.exit_status) == ("different", 0)
    assert causes(result, "note")["normalizer"].text == "e\u0301"
    assert list(causes(pair(ggufs.byte_level(), nfc, strict=True), "fault")) == ["normalizer"]
    both = pair(ggufs.byte_level(pre="qwen2"), nfc)
    assert (list(causes(both, "fault")), list(causes(both, "note"))) == (["split"], ["normalizer"])


def test_a_split_that_no_name_stands_for_is_a_limit(pair):
    split = {"type": "Split", "pattern": {"String": "h"}, "behavior": "Isolated", "invert": False}
    spell = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": True,
    }
    steps = {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, spell]}}
    result = pair(ggufs.byte_level(), steps)
    assert result.verdict == "pass"
    assert causes(result, "note")["split"].text in ("th", "he")


def test_spelling_is_not_a_difference(pair, tmp_path):
    padding = {f"[PAD{id}]": TokenType.UNUSED for id in range(270, 280)}
    dead = [*ggufs.MERGES, "t he"]
    fields = ggufs.with_tokens(ggufs.byte_level(pre="olmo") | {"merges": dead}, padding)
    assert pair(fields).comparison == "identical"

    listed = load_definition(tmp_path / "tokenizer.json")
    ranks = tmp_path / "ranks"
    ranks.write_text(rank_file.to_text(listed))
    ranked = load_definition(
        ranks, pattern=GPT2_PATTERN, special_tokens={"<|stop|>": 268, "<think>": 269}
    )
    assert diff(ranked, ggufs.write(tmp_path / "m.gguf", retyped(269, 3))).comparison == "identical"


def test_a_difference_that_changes_nothing_is_not_called_identical(pair):
    result = pair(ggufs.byte_level() | {"merges": [*ggufs.MERGES[:-2], "Ġ Ġ", "Ċ Ċ"]})
    assert (result.comparison, result.exit_status) == ("no difference found", 0)
    assert list(causes(result, "note")) == ["merge-order"]
    assert result.cases > 100


def test_a_gguf_may_follow_the_config_beside_its_source(pair, tmp_path):
    assert pair(ggufs.byte_level(add_bos_token=True)).verdict == "fail"
    files.write_json(tmp_path / "tokenizer_config.json", {"add_bos_token": True})
    assert "tokenizer_config.json" in pair(ggufs.byte_level(add_bos_token=True)).findings[0].excuse


def test_the_corpus_is_counted(pair):
    result = pair(ggufs.byte_level(pre="qwen2"), documents=["123", "a", "b", "12"])
    assert result.facts == {
        "documents changed": "2 of 4 (50.00%)",
        "tokens": f"4 in {result.models[0].name} to 7 in m.gguf (+75.00%)",
    }
    with pytest.raises(UsageError, match="no documents"):
        pair(ggufs.byte_level(), documents=[])


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong",
    [
        ggufs.byte_level(pre="qwen2"),
        ggufs.byte_level() | {"merges": ggufs.MERGES[1:]},
        ggufs.byte_level(add_eos_token=True),
        retyped(269, TokenType.NORMAL),
        retyped(269, TokenType.CONTROL),
        retyped(256, TokenType.UNUSED),
    ],
    ids=["split", "merges", "template", "not atomic", "special", "silent"],
)
def test_the_sweeps_catch_what_the_structure_misses(tmp_path, monkeypatch, wrong):
    monkeypatch.setattr(comparison, "compare", lambda one, other: {})
    right = ggufs.write(tmp_path / "a.gguf", ggufs.byte_level())
    result = diff(right, ggufs.write(tmp_path / "b.gguf", wrong), native=False)
    assert (result.comparison, list(causes(result, "fault"))) == ("different", ["unexplained"])


def test_a_witness_is_run_on_both_libraries(pair):
    library("llama_cpp")
    result = pair(ggufs.byte_level(pre=None), native=True)
    expected, actual = result.findings[0].expected, result.findings[0].actual
    assert (expected.who, ids(expected)) == (f"{result.models[0].name} (tokenizers)", [263])
    assert (actual.who, ids(actual)) == ("m.gguf (llama.cpp)", [39, 115])
    refused = pair(ggufs.byte_level() | {"merges": None}, native=True)
    assert (refused.verdict, refused.findings[0].actual.who) == ("fail", "m.gguf")
    assert "Only the reference ran m.gguf" in refused.not_checked[0]


@pytest.mark.parametrize("family", ["bytes", "spm", "unigram", "wordpiece"])
def test_the_built_in_pairs_draw_no_fault(monkeypatch, family):
    files.sweep_lightly(monkeypatch)
    one, other = (corpora.builtin(f"{family}.{ending}") for ending in ("gguf", "json"))
    assert diff(one, other, native=False).verdict == "pass"


def test_the_command_writes_its_views_and_exits_1(pair, tmp_path):
    pair(ggufs.byte_level(pre=None))
    (tmp_path / "corpus.txt").write_text("it's")
    arguments = ["diff", "m.gguf", "tokenizer.json", "--corpus", "corpus.txt", "--json", "r.json"]
    done = CliRunner().invoke(app, [str(tmp_path / a) if "." in a else a for a in arguments])
    assert done.exit_code == 1
    assert "documents changed 1 of 1" in " ".join(done.stdout.split())
    assert json.loads((tmp_path / "r.json").read_text())["comparison"] == "different"


def test_two_pair_templates_differ_in_nothing_else(tmp_path, monkeypatch):
    files.sweep_lightly(monkeypatch)
    original = real("llama2/tokenizer.json")
    variant = json.loads(original.read_bytes())
    del variant["post_processor"]["pair"][2]
    assert len(variant["post_processor"]["pair"]) == 3
    result = diff(original, files.write_json(tmp_path / "tokenizer.json", variant))
    assert [finding.cause.id for finding in result.findings] == ["pair-template"]
    assert "encode one text alike" in result.summary


def test_decoders_that_differ_only_beside_ill_formed_bytes_are_different(tmp_path):
    source = files.document(tmp_path)
    doubling = {"type": "Replace", "pattern": {"String": "\ufffd"}, "content": "\ufffd!"}
    changed = source | {"decoder": {"type": "Sequence", "decoders": [source["decoder"], doubling]}}
    paths = [
        files.write_json(tmp_path / f"{n}.json", one) for n, one in enumerate([source, changed])
    ]
    result = diff(*paths, native=False)
    assert (result.verdict, result.comparison) == ("fail", "different")
