"""Only what the user named is run, on the user's own file and with the user's own settings."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, library
from support.commands import PORT, slow
from support.engines import command
from tokspec import corpora

STRAYS = ("pickle", "signal", "json", "random", "queue", "tokenizers", "typer")


@pytest.mark.parametrize("entry", ["script", "module"])
@pytest.mark.parametrize(
    "line",
    [
        "check tokenizer.json --profile quick --jobs 2 --oracle hf",
        "check tokenizer.json --profile quick --jobs 2 --subject py:mine:load",
        "fuzz tokenizer.json --for 3s --jobs 1",
    ],
)
def test_nothing_else_is_imported_from_the_working_folder(tokspec, entry, line):
    slow()
    strays = set(STRAYS) - ({"tokenizers", "typer"} if "py:" in line else set())
    for name in strays:
        Path(f"{name}.py").write_text(f"open('imported-{name}', 'w').close()")
    Path("mine.py").write_text("import pickle, signal, queue\nfrom port import Port as load")
    script = [str(Path(sys.executable).with_name("tokspec"))]
    start = script if entry == "script" else [sys.executable, "-m", "tokspec"]
    done = subprocess.run([*start, *line.split()], capture_output=True, text=True)
    assert [path.name for path in Path().glob("imported-*")] == []
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_subject_that_lies_elsewhere_imports_no_stray_package(tokspec):
    Path("elsewhere").mkdir()
    shutil.move("port.py", "elsewhere")
    Path("tokenizers.py").write_text("raise SystemExit")
    assert tokspec("check", "tokenizer.json", "--subject=py:elsewhere/port.py:Port").status == 0


def test_a_subject_may_have_the_name_of_a_standard_module(tokspec):
    shutil.copy("port.py", "code.py")
    assert tokspec("check", "tokenizer.json", "--subject", "py:code:Port").status == 0


def test_a_command_in_a_worker_still_imports_from_its_own_folder(tokspec):
    slow()
    source = "import os\nopen('seen', 'a').write(os.environ.get('PYTHONSAFEPATH', '-'))\n"
    adapter = (ROOT / "examples/python/tokenizers_adapter.py").read_text()
    Path("adapter.py").write_text(source + adapter)
    flags = ["--profile=quick", "--jobs=2", "--subject", command(sys.executable, "adapter.py")]
    line = [sys.executable, "-m", "tokspec", "check", "tokenizer.json", *flags]
    assert subprocess.run(line, capture_output=True).returncode == 0
    assert Path("seen").read_text() == "--"


@pytest.mark.parametrize("spec", ["docker:image", "http://127.0.0.1:1", "HF", "hf "])
def test_replay_asks_before_any_engine_that_is_not_on_its_list(tokspec, spec):
    finding = json.loads((ROOT / "tests/released/stored/finding.json").read_text())
    finding["engines"][0]["spec"] = spec
    Path("finding.json").write_text(json.dumps(finding))
    ran = tokspec("replay", "finding.json")
    assert (ran.status, "add --trust" in ran.err) == (2, True)


def resaved(name, encoding):
    Path(name).write_text(Path(name).read_text("utf-8"), encoding)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("subject", ["hf", PORT])
def test_a_subject_gets_the_users_own_file(tokspec, subject, encoding):
    resaved("tokenizer.json", encoding)
    for line in (
        ["check", "tokenizer.json", "--subject", subject],
        ["smoke", subject, "tokenizer.json"],
    ):
        ran = tokspec(*line)
        assert (ran.status, "could not start" in ran.err) == (2, True)


def test_a_subject_that_reads_such_a_file_passes(tokspec):
    resaved("tokenizer.json", "utf-16")
    assert tokspec("check", "tokenizer.json", "--subject", "py:tokspec:load").status == 0


def test_an_oracle_gets_a_copy_and_is_not_called_native(tokspec):
    resaved("tokenizer.json", "utf-16")
    ran = tokspec("check", "tokenizer.json", "--oracle", "hf")
    assert (ran.status, ran.result["engines"][0]["reads"]) == (0, "derived")
    assert "the file is UTF-16" in ran.out


def test_a_library_too_old_for_the_file_is_no_passing_subject(tokspec):
    document = {
        "version": "2.0",
        "model": {"type": "WordLevel", "vocab": {"u": 0}, "unk_token": "u"},
    }
    Path("new.json").write_text(json.dumps(document))
    assert tokspec("check", "new.json", "--oracle", "hf").status == 0
    assert tokspec("check", "new.json", "--subject", "hf").status == 2


def test_a_subject_that_ran_a_conversion_says_so(tokspec):
    ran = tokspec("check", "builtin:bytes.gguf", "--subject", "hf")
    assert (ran.status, "it ran tokspec's conversion" in ran.out) == (0, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["tokenizer.json", "vocab.json", "merges.txt"])
def test_lint_reports_an_encoding_that_tokenizers_refuses(tokspec, name, encoding):
    tokenizers = library("tokenizers")
    tokenizers.Tokenizer.from_file("tokenizer.json").model.save(".")
    Path("tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    resaved(name, encoding)
    with pytest.raises(Exception, match=r"UTF-8|line 1|#version|invalid"):
        tokenizers.Tokenizer.from_file("tokenizer.json")
        tokenizers.models.BPE.from_file("vocab.json", "merges.txt")
    ran = tokspec("lint", "vocab.json" if name == "merges.txt" else name)
    assert (ran.status, "[file-encoding" in ran.out, f"{name} is UTF-" in ran.out) == (
        1,
        True,
        True,
    )


def test_lint_reports_settings_that_transformers_refuses(tokspec):
    Path("tokenizer_config.json").write_text("{}", "utf-8-sig")
    assert "tokenizer_config.json is UTF-8 with a BOM" in tokspec("lint", "tokenizer.json").out


@pytest.mark.parametrize(("encoding", "status"), [("utf-8-sig", 0), ("utf-16", 1)])
def test_lint_follows_tiktoken_on_a_rank_file(tokspec, monkeypatch, encoding, status):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    tokspec("convert", corpora.builtin("bytes.json"), "r.tiktoken", "--accept-loss")
    resaved("r.tiktoken", encoding)
    try:
        refused = not library("tiktoken.load").load_tiktoken_bpe("r.tiktoken")
    except ValueError:
        refused = True
    ran = tokspec("lint", "r.tiktoken", "--pattern", r"\S+|\s+")
    assert (ran.status, refused, "not plain UTF-8" in ran.out) == (status, bool(status), True)


@pytest.mark.parametrize("file", ["pyproject.toml", "tokspec.toml"])
@pytest.mark.parametrize(
    "table",
    [
        *("tokspec", "tokspec.fuzz", "tools.tokspec", "tool.TokSpec", '"tool.tokspec"'),
        *("tool.tokspek", "tool.tok-spec", "[tokspec]", "toool.tokspec", "project.tokspec"),
    ],
)
@pytest.mark.parametrize("words", [["check"], ["fuzz", "--for=1s"]])
def test_a_misnamed_table_is_refused(tokspec, file, table, words):
    Path(file).write_text(f'[{table}]\nmodels = ["tokenizer.json"]')
    ran = tokspec(*words)
    assert (ran.status, "call it [tool.tokspec]" in ran.err) == (2, True)


def test_a_dependency_on_tokspec_is_no_table_of_its_own(tokspec):
    text = '[tool.uv.sources]\ntokspec = {path = ".."}\n[dependency-groups]\ntokspec = ["tokspec"]'
    Path("pyproject.toml").write_text(text)
    assert tokspec("check").status == 0
