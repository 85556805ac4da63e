import json
import subprocess
import sys

import pytest

import tokspec
from support import real
from tokspec import corpora

MODEL = "builtin:bytes.json"
REFERENCE = tokspec.load(MODEL)


def tokspec_(*arguments, stdin=b"", cwd=None):
    command = [sys.executable, "-m", "tokspec", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, cwd=cwd)


def test_encode_prints_qwens_published_ids():
    done = tokspec_("encode", real("qwen2/vocab.gguf"), "The capital of France is")
    assert json.loads(done.stdout) == [785, 6722, 315, 9625, 374]


def test_standard_input_keeps_its_bom_and_line_ends_through_encode_and_decode():
    text = "\ufeffone\r\n\x1b[31mtwo\0".encode()
    ids = tokspec_("encode", MODEL, "-", stdin=text).stdout
    assert tokspec_("decode", MODEL, "-", stdin=ids).stdout == text + b"\n"


def test_an_argument_is_read_as_utf8_where_the_locale_is_ascii(monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    piped = tokspec_("encode", MODEL, "-", stdin="wörld".encode())
    assert json.loads(tokspec_("encode", MODEL, "wörld").stdout) == json.loads(piped.stdout)
    refused = tokspec_("encode", MODEL, "w\udcf6rld")
    assert (refused.returncode, b"argument is not UTF-8 (at byte 1)" in refused.stderr) == (2, True)


def test_plain_and_add_special_reach_the_reference():
    model = "builtin:spm.json"
    assert json.loads(tokspec_("encode", model, "<s>", "--add-special").stdout) == [1, 1]
    assert 1 not in json.loads(tokspec_("encode", model, "<s>", "--plain").stdout)


def test_explain_shows_each_stage_and_merge_with_its_clause():
    lines = tokspec_("explain", MODEL, "<think>the\x1b").stdout.decode().splitlines()
    assert any("ADD-1" in line and r"'<think>' | 'the\x1b'" in line for line in lines)
    assert any("BPE-2" in line and "merge, rank" in line and " + " in line for line in lines)
    assert str(REFERENCE.encode("<think>the\x1b")) in lines[-2]


def test_inspect_shows_the_stages_and_both_templates():
    printed = tokspec_("inspect", real("llama2/tokenizer.json")).stdout.decode()
    assert "['<s>' 1]" in printed
    assert "byte_fallback=True, fuse_unk=True" in printed
    assert any("pair" in line and "'<s>' A '<s>':1 B:1" in line for line in printed.splitlines())


@pytest.mark.parametrize(
    ("arguments", "stdin", "named"),
    [
        (["decode", MODEL, "999999"], b"", "not an id of this vocabulary"),
        (["decode", MODEL, "1.5"], b"", "not an id"),
        (["encode", MODEL, "-"], b"\xff", "not UTF-8"),
        (["inspect", "builtin:nothing"], b"", "no built-in tokenizer"),
        (["inspect", "builtin:wordpiece.json", "--policy", "template-only"], b"", "WordPiece"),
        (["check", MODEL, "--subject", "cmd:no-such-program"], b"", "no-such-program"),
    ],
)
@pytest.mark.slow
def test_bad_arguments_get_one_line_and_exit_2(arguments, stdin, named, tmp_path):
    done = tokspec_(*arguments, stdin=stdin, cwd=tmp_path)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert named in line


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        corpora.builtin("bytes.gguf").read_bytes()[:5000],
        corpora.builtin("bytes.json").read_bytes()[:5000],
        b"\x89PNG\r\n\x1a\n" + bytes(100),
    ],
    ids=["missing", "empty", "cut GGUF", "cut JSON", "foreign"],
)
@pytest.mark.slow
def test_a_bad_file_gets_one_line_and_exit_2(content, tmp_path):
    path = tmp_path / "model.bin"
    if content is not None:
        path.write_bytes(content)
    done = tokspec_("check", path, cwd=tmp_path)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 2
    assert "model.bin" in line


def test_help_imports_nothing_heavy():
    script = "import sys, tokspec.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    heavy = {"hypothesis", "regex", "tokenizers", "tiktoken", "jinja2", "huggingface_hub", "pytest"}
    assert not loaded & heavy
