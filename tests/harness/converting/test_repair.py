import errno
import os
import subprocess
import sys
import tracemalloc

import pytest
from typer.testing import CliRunner

from support import files, ggufs, library, real
from support.files import causes, ids
from tokspec import corpora
from tokspec.cli import app
from tokspec.converting import repairing
from tokspec.converting.repairing import repair
from tokspec.diffing.comparison import diff
from tokspec.impl.errors import LoadError, UsageError
from tokspec.impl.formats import atomic_write
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import pack_file, read_metadata
from tokspec.impl.formats.gguf.keys import TokenType, to_values
from tokspec.impl.formats.ranks import rank_file
from tokspec.impl.stages.splitters import GPT2_PATTERN


@pytest.fixture
def source(tmp_path, monkeypatch):
    files.sweep_lightly(monkeypatch)
    return files.write_json(tmp_path / "source" / "tokenizer.json", files.document(tmp_path))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "fixed.gguf"


def broken_model(path, order="LITTLE", alignment=None):
    """No `pre`, a marker typed NORMAL and a merge lost, written by the `gguf` package."""
    gguf, numpy = library("gguf"), library("numpy")
    fields = ggufs.with_tokens(ggufs.byte_level(), {"[PAD270]": TokenType.USER_DEFINED})
    fields["token_type"][269] = 1
    writer = gguf.GGUFWriter(path, "llama", endianess=gguf.GGUFEndian[order])
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(fields["tokens"])
    writer.add_token_types(fields["token_type"])
    writer.add_token_merges(fields["merges"][1:])
    writer.add_eos_token_id(268)
    writer.add_chat_template("{{ messages }}")
    writer.add_array("general.odd", [[1.5], [2.5]])
    for name, size in (("first", 7), ("second", 1000)):
        writer.add_tensor(name, numpy.random.default_rng(size).random(size, dtype="float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(("order", "alignment"), [("LITTLE", None), ("LITTLE", 256), ("BIG", 64)])
def test_only_the_tokenizer_changes(tmp_path, source, out, order, alignment):
    model = broken_model(tmp_path / "m.gguf", order, alignment)
    before = model.read_bytes()
    result = repair(model, source, out, native=False)
    assert (result.comparison, model.read_bytes()) == ("identical", before)
    assert diff(out, source, native=False).comparison == "identical"

    old, new = (library("gguf").GGUFReader(path) for path in (model, out))
    assert [(t.name, t.data.tobytes()) for t in new.tensors] == [
        (t.name, t.data.tobytes()) for t in old.tensors
    ]
    assert all(tensor.data_offset % (alignment or 32) == 0 for tensor in new.tensors)
    old, new = (read_metadata(path).values for path in (model, out))
    changed = {key for key in new if old.get(key) != new[key]}
    assert list(new)[: len(old)] == list(old)
    assert changed == set(result.facts)
    assert {key.removeprefix("tokenizer.ggml.") for key in changed} == {
        *("pre", "token_type", "merges", "clean_spaces", "add_bos_token", "add_eos_token")
    }


@pytest.mark.parametrize(
    "damage",
    [
        {"pre": "novel"},
        {"merges": None},
        {"token_type": [1]},
        {"model": "llama"},
        {"eos_token_id": 999},
    ],
    ids=str,
)
def test_a_file_that_llama_cpp_refuses_or_misreads_is_repaired(tmp_path, source, out, damage):
    repair(ggufs.write(tmp_path / "m.gguf", ggufs.byte_level() | damage), source, out, native=False)
    assert diff(out, source, native=False).comparison == "identical"
    assert load_definition(out).source.notices == ()


def test_what_a_rank_file_does_not_say_is_kept(tmp_path, source, out):
    (ranks := tmp_path / "ranks").write_text(rank_file.to_text(load_definition(source)))
    sound = ggufs.byte_level(add_eos_token=True) | {"merges": [*ggufs.MERGES, "t he"]}
    model = ggufs.write(tmp_path / "m.gguf", sound | {"pre": "qwen2"})
    result = repair(model, load_definition(ranks, pattern=GPT2_PATTERN), out, native=False)
    assert list(result.facts) == ["tokenizer.ggml.pre", "tokenizer.ggml.clean_spaces"]
    assert diff(ggufs.write(tmp_path / "sound.gguf", sound), out).comparison == "identical"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (ggufs.by_scores(), "rows for 271"),
        (
            ggufs.byte_level(["a b", "c d", "e f", *ggufs.MERGES[3:8]]),
            "such as id 266, which is absent",
        ),
        (ggufs.byte_level(ggufs.MERGES[::-1]), "12 of 271 tokens differ, such as id 256"),
    ],
    ids=range(3),
)
def test_a_source_of_another_vocabulary_is_refused(tmp_path, out, fields, message):
    other = ggufs.write(tmp_path / "other.gguf", fields)
    with pytest.raises(UsageError, match=f"other.gguf is not the source of m.gguf.*{message}"):
        repair(broken_model(tmp_path / "m.gguf"), other, out)
    assert not out.exists()


def test_a_fine_tuned_model_keeps_its_own_end_token(source, tmp_path, out):
    values = read_metadata(corpora.builtin("spm.gguf")).values
    size = len(values["tokenizer.ggml.tokens"].data)
    for key, entry in (("tokens", "<|done|>"), ("token_type", 3), ("scores", 0.0)):
        values[f"tokenizer.ggml.{key}"].data.append(entry)
    (model := tmp_path / "m.gguf").write_bytes(
        pack_file(values | to_values({"eos_token_id": size}))
    )
    repair(model, corpora.builtin("spm.model"), out, native=False)
    repaired = load_definition(out)
    assert (repaired.source.roles["eos"], repaired.tokens[size]) == (size, "<|done|>")


def test_inputs_are_never_written_to(tmp_path, source, out):
    model = broken_model(tmp_path / "m.gguf")
    out.symlink_to(model)
    for output in (model, out, source):
        with pytest.raises(UsageError, match="also an input"):
            repair(model, source, output, force=True)


def test_a_truncated_model_is_refused(tmp_path, source, out):
    os.truncate(model := broken_model(tmp_path / "m.gguf"), model.stat().st_size - 4010)
    with pytest.raises(LoadError, match="ends before its last tensor"):
        repair(model, source, out)


@pytest.mark.parametrize("nameless", [True, False])
def test_a_full_disk_leaves_nothing(tmp_path, source, out, monkeypatch, nameless):
    def fill(label, done, total):
        if label == "copying tensors":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if not nameless:
        monkeypatch.setattr(atomic_write, "_open_nameless", lambda folder: None)
    with pytest.raises(UsageError, match="No space left"):
        repair(broken_model(tmp_path / "m.gguf"), source, out, native=False, progress=fill)
    assert list(out.parent.iterdir()) == []


KILLED = """
import os, signal, sys
from tokspec.converting.repairing import repair
from tokspec.diffing import counterexamples
counterexamples.swept = lambda context: ()
def die(label, done, total):
    if label == "copying tensors":
        os.kill(os.getpid(), signal.SIGKILL)
repair(*sys.argv[1:], native=False, progress=die)
"""


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs O_TMPFILE: run it on Linux")
def test_a_kill_leaves_nothing(tmp_path, source, out):
    command = [sys.executable, "-c", KILLED, broken_model(tmp_path / "m.gguf"), source, out]
    assert subprocess.run(command, timeout=120).returncode == -9
    assert list(out.parent.iterdir()) == []


def test_the_copy_is_streamed(tmp_path, source, out):
    model, size = broken_model(tmp_path / "m.gguf"), 16 * repairing.BUFFER_BYTES
    os.truncate(model, size)

    def watch(label, done, total):
        if label == "copying tensors" and not tracemalloc.is_tracing():
            tracemalloc.start()

    repair(model, source, out, native=False, progress=watch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert out.stat().st_size > size
    assert peak < 3 * repairing.BUFFER_BYTES


def test_llama_cpp_gives_hfs_ids_on_gpt_neox_once_it_is_repaired(out, monkeypatch):
    files.sweep_lightly(monkeypatch)
    model, source = real("gpt-neox/vocab.gguf"), real("gpt-neox/tokenizer.json")
    counterexample = causes(diff(model, source, native=False), "fault")["pre-missing"]
    done = CliRunner().invoke(app, ["repair", str(model), "--from", str(source), "-o", str(out)])
    assert done.exit_code == 0
    hf = library("tokenizers").Tokenizer.from_file(str(source)).encode(counterexample.text).ids
    answers = ggufs.ask_llama(
        {path: [("encode", counterexample.text, True, False)] for path in (model, out)}
    )
    assert answers == {model: [ids(counterexample.actual)], out: [hf]}
    assert hf != ids(counterexample.actual)
