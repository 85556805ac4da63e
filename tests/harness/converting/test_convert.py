import json

import pytest
from typer.testing import CliRunner

from support import checks, files, ggufs, library, real
from support.files import causes
from tokspec import corpora
from tokspec.cli import app
from tokspec.converting import conversion
from tokspec.converting.conversion import convert
from tokspec.impl.errors import UnsupportedError, UsageError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import read_metadata


@pytest.fixture(autouse=True)
def lightly(monkeypatch):
    files.sweep_lightly(monkeypatch)


@checks("GGUF-2")
def test_user_defined_tokens_stay_atomic_and_not_special_both_ways(tmp_path):
    start = ggufs.write(tmp_path / "start.gguf", ggufs.byte_level())
    assert convert(start, tmp_path / "t.json").comparison == "identical"
    hf = library("tokenizers").Tokenizer.from_file(str(tmp_path / "t.json"))
    assert hf.encode("<|stop|><think>").ids == [268, 269]
    assert hf.decode([268, 269], skip_special_tokens=True) == "<think>"
    library("llama_cpp")
    back = convert(tmp_path / "t.json", end := tmp_path / "end.gguf")
    assert (back.comparison, [(e.name, e.agreed) for e in back.engines]) == (
        "identical",
        [("llama.cpp", 1)],
    )
    assert read_metadata(end).values["tokenizer.ggml.token_type"].data[268:] == [3, 4]
    calls = [("encode", "<think>", False, False), ("decode", [268, 269, 32, 46], True)]
    assert ggufs.ask_llama({end: calls})[end] == [[269], "<think> ."]


def test_llama_cpp_gives_hfs_ids_on_each_kind_that_we_write(tmp_path):
    text, jobs, expected = corpora.texts()["english"][:1500].strip(), {}, []
    for family in ("bytes", "spm", "unigram", "wordpiece"):
        source, output = corpora.builtin(f"{family}.json"), tmp_path / f"{family}.gguf"
        convert(source, output, accept_loss=True, native=False)
        jobs[output] = [("encode", text, True, True)]
        expected.append([library("tokenizers").Tokenizer.from_file(str(source)).encode(text).ids])
    assert list(ggufs.ask_llama(jobs).values()) == expected


def test_a_lossy_conversion_is_refused_by_name_unless_accepted(tmp_path):
    document = files.document(tmp_path) | {"normalizer": {"type": "NFC"}}
    source, output = files.write_json(tmp_path / "t.json", document), tmp_path / "m.gguf"
    refused = CliRunner().invoke(app, ["convert", str(source), str(output)])
    assert (refused.exit_code, output.exists()) == (1, False)
    assert "NFC" in refused.stdout and "--accept-loss" in refused.stdout
    accepted = CliRunner().invoke(app, ["convert", str(source), str(output), "--accept-loss"])
    assert (accepted.exit_code, load_definition(output).vocabulary_size) == (0, 270)
    assert "with these losses: text is normalized differently" in accepted.stdout


def test_a_writers_bug_would_not_get_past_the_check(tmp_path, monkeypatch):
    wrong = ggufs.write(tmp_path / "wrong", ggufs.byte_level() | {"merges": ggufs.MERGES[1:]})
    monkeypatch.setattr(conversion, "pack_file", lambda _: wrong.read_bytes())
    source = files.write_json(tmp_path / "t.json", files.document(tmp_path))
    assert "merges-missing" in causes(convert(source, tmp_path / "m.gguf", native=False), "fault")
    assert not (tmp_path / "m.gguf").exists()


@checks("RANK-1")
def test_a_rank_file_loses_the_added_tokens_and_needs_its_pattern(tmp_path):
    source, ranks = ggufs.write(tmp_path / "m.gguf", ggufs.byte_level()), tmp_path / "r.tiktoken"
    assert list(causes(convert(source, ranks, native=False), "fault")) == ["added-token-differs"]
    pattern = convert(source, ranks, accept_loss=True, native=False).not_checked[0].split(": ")[1]
    done = CliRunner().invoke(
        app, ["convert", str(ranks), str(tmp_path / "t.json"), "--pattern", pattern]
    )
    assert done.exit_code == 0
    assert json.loads((tmp_path / "t.json").read_bytes())["model"]["vocab"]["Ġthe"] == 258


@checks("RANK-1")
def test_gpt2_becomes_the_very_file_that_tiktoken_pins(tmp_path):
    result = convert(real("gpt2/vocab.gguf"), tmp_path / "gpt2", to="tiktoken")
    assert result.comparison == "identical"
    assert result.models[1].sha256.startswith("306cd27f03c1a714")


def test_a_source_with_a_bom_is_not_overwritten_even_by_force(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path / "cache"))
    text = corpora.builtin("bytes.json").read_text("utf-8")
    (source := tmp_path / "tokenizer.json").write_text(text, "utf-8-sig")
    with pytest.raises(UsageError, match="also an input"):
        convert(source, source, force=True, native=False)


def test_nothing_is_overwritten_or_guessed(tmp_path):
    source = ggufs.write(tmp_path / "m.gguf", ggufs.by_scores())
    (taken := tmp_path / "taken.gguf").write_text("mine")
    for output, options, message in [
        (source, {"force": True}, "also an input"),
        (taken, {}, "--force"),
        (tmp_path, {"to": "gguf"}, "not a regular file"),
        (tmp_path / "m.bin", {}, "names no format"),
        (taken / "inner.gguf", {}, "cannot write"),
    ]:
        with pytest.raises(UsageError, match=message):
            convert(source, output, **options)
    with pytest.raises(UnsupportedError, match="only byte-level BPE"):
        convert(source, tmp_path / "r.tiktoken")
    assert taken.read_text() == "mine"
    convert(source, taken, force=True)
    assert taken.read_bytes() == source.read_bytes()
