"""A user's text arrives as they wrote it, or is refused by line before anything runs."""

import gzip
import json
import os
import threading
import tracemalloc

import pytest

from support import real
from tokspec import TokspecWarning, UsageError, corpus

TEXTS = ["héllo\r\nworld", "", " 🦙\u2028x\x85", "tab\t\0"]
JSON_LINES = "".join(json.dumps({"text": t, "n": "x"}, ensure_ascii=False) + "\n" for t in TEXTS)
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return list(corpus.documents([tmp_path / name]))

    return read


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_text(read, encoding):
    assert read("a.txt", "one two\r\nthré 🦙\r".encode(encoding)) == ["one two\r\nthré 🦙\r"]
    assert read("a.jsonl", JSON_LINES.encode(encoding)) == TEXTS


@pytest.mark.parametrize(
    "name, data",
    [
        ("crlf.jsonl", JSON_LINES.replace("\n", "\r\n")),
        ("cr.jsonl", JSON_LINES.replace("\n", "\r")),
        ("gaps.ndjson", "\n" + JSON_LINES.replace("\n", "\n \n\ufeff").rstrip()),
        ("unnamed", JSON_LINES),
        ("lines.json", JSON_LINES),
        ("array.json", json.dumps(TEXTS, indent=1)),
        ("array.jsonl", json.dumps(TEXTS, indent=1)),
        ("spaced.inp", "".join(f"{text}\r__ggml_vocab_test__ \r" for text in TEXTS)),
        ("strings.JSONL", "\n".join(map(json.dumps, TEXTS))),
        ("packed.jsonl.gz", gzip.compress(JSON_LINES.encode())),
        ("cases.inp", "".join(f"{text}\n__ggml_vocab_test__\n" for text in TEXTS)),
        ("windows.inp", "".join(f"{text}\r\n__ggml_vocab_test__\r\n" for text in TEXTS)),
        ("unended.txt", "\n__ggml_vocab_test__\n".join(TEXTS)),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) and "\n" not in value else "",
)
def test_each_form_gives_the_same_documents(read, name, data):
    assert read(name, data) == TEXTS


def test_a_record_without_text_gives_every_string_in_it(read):
    chat = {"id": 1, "messages": [{"role": "user", "content": "Hi\n"}]}
    assert read("chat.jsonl", json.dumps(chat)) == ["user", "Hi\n"]


def test_a_log_that_starts_with_an_object_is_plain_text(read):
    assert read("a.log", '{"level": "info"}\nstarted') == ['{"level": "info"}\nstarted']


def test_a_carriage_return_before_a_separator_is_text(read):
    assert read("a.inp", "a\r\n__ggml_vocab_test__\n") == ["a\r"]


def test_the_cases_of_llama_cpp_are_as_many_as_their_answers():
    found = list(corpus.documents([real("qwen2/vocab.gguf.inp")]))
    assert len(found) == len(real("qwen2/vocab.gguf.out").read_text().splitlines())
    assert found[2:9] == ["", " ", "  ", "   ", "\t", "\n", "\n\n"]


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("a.jsonl", '"a"\n\n{"text": "b"\n', "line 3: it is not JSON"),
        ("a.jsonl", '"a"\r\n{"text": 7}', 'line 2: "text" is 7'),
        ("a.jsonl", '"a"\n[1, 2]', r"line 2: \[1, 2\] holds no text"),
        ("a.jsonl", '"a"\n"\\ud83e"', r"line 2: \\ud83e is half a character"),
        ("a.jsonl", "[" * 100_000, "line 1: it is not JSON"),
        ("a.txt", b"fine\n" * 5000 + b"caf\xe9\n", "line 5001: it is not UTF-8"),
        ("a.txt", "a\nb\ud83e\n".encode("utf-16", "surrogatepass"), "line 2: it is not UTF-16"),
        ("a.txt", "abc".encode("utf-16")[:-1], "cut short"),
        ("a.gz", gzip.compress(b"text " * 999)[:-9], "cannot read the corpus"),
        ("a.bin", b"PAR1\x15\x00", "is not text"),
        ("a.json", '[\n"a",\n"b" "c"]', "line 3: it is not JSON"),
        ("a.txt", b"", "holds no text"),
    ],
    ids=range(12),
)
def test_bad_input_is_refused_before_the_first_document(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    with pytest.raises(UsageError, match=message):
        corpus.documents([tmp_path / name])


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"there is no corpus .*nope"):
        corpus.documents([tmp_path / "nope"])


def test_a_folder_is_read_in_order_without_hidden_and_binary_files(tmp_path):
    files = {"b.txt": b"b", "a.jsonl": b'"a"', "z/c.py": b"c", ".git/x": b"x", "i.png": b"\x89\0\0"}
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    with pytest.warns(TokspecWarning, match=r"i\.png"):
        assert list(corpus.documents([tmp_path])) == ["a", "b", "c"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes: run it on Linux")
def test_a_pipe_is_not_used_up_by_the_first_reading(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[JSON_LINES.encode()], daemon=True).start()
    assert list(corpus.documents([pipe])) == TEXTS


def test_long_text_is_cut_between_lines_and_nothing_is_lost(read):
    text = "a line\r\n" * 20_000 + "x" * 200_000
    found = read("long.txt", text)
    assert "".join(found) == text
    assert max(map(len, found)) <= corpus.LONGEST_BLOCK
    assert found[0].endswith("a line\r\n")


def test_units_hold_each_line_alone_too_in_bounded_memory(tmp_path):
    (file := tmp_path / "a.txt").write_text("".join(f"{n:0999}\n" for n in range(8000)))
    units = corpus.Corpus([file]).units()
    assert f"{7:0999}" in next(units).given[0].inputs
    tracemalloc.start()
    count = sum(len(unit.given[0].inputs) for unit in units)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count > 7800
    assert peak < file.stat().st_size / 4


@pytest.mark.parametrize(
    "text", ["a\0b\n", "a\0b\nc\0d\nmore\n", "\0", "a\0", "\0 and more", "a\0b c d e"]
)
def test_utf8_that_starts_with_a_nul_is_not_taken_for_utf16(read, text):
    assert read("a.txt", text) == [text]
