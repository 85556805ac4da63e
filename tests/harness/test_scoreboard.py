"""The scoreboard keeps its five states apart, and shows no fault that it has not confirmed."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support import ROOT, real
from support.commands import tokspec  # noqa: F401
from tokspec import corpora
from tokspec.reports import storage
from tokspec.scoreboard import confirming, folders, installing

pytestmark = pytest.mark.slow  # these start processes

MODELS = """
format = 1
authorities.pip = ["tokenizers==0.23.3"]

[[model]]
name = "Bytes <b>"
areas = ["text", "offsets"]
files = [{ format = "tokenizer.json", path = "bytes.json", origin = "built in" }]
"""
ENGINE = """
format = 1
name = "port"
language = "Python"
homepage = "https://example.org/port"
subject = "py:port.py:Port@env/bin/python"
reads = ["{reads}"]
refusal = "{refusal}"
install.pip = ["{package}=={version}"]

[reproducer]
language = "python"
setup = "import port\\ntokenizer = port.Port({{{{ model }}}})"
calls.encode = "{call}"
"""


@pytest.fixture
def board(tokspec, monkeypatch):  # noqa: F811
    """Run a scoreboard of one engine. Its environment is this one, unless it cannot be had."""
    install = installing.install

    def linked(wanted, folder):
        if wanted.pip[0].startswith("absent"):
            install(wanted, folder)
        elif not (folder / "env").exists():
            (folder / "env").symlink_to(sys.prefix)

    monkeypatch.setattr(installing, "install", linked)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("TOKSPEC_MODELS", str(corpora.builtin("bytes.json").parent))
    (engine := Path("scoreboard/engines/port")).mkdir(parents=True)
    shutil.copy("port.py", engine)
    Path("scoreboard/models.toml").write_text(MODELS)

    def run(bugs="", **changes):
        fields = {"reads": "tokenizer.json", "refusal": "", "package": "port", "version": "1"}
        fields["call"] = "tokenizer.encode({{ text }})"
        (engine / "engine.toml").write_text(ENGINE.format(**fields | changes))
        ran = tokspec("scoreboard", "--out", "out", bugs=bugs)
        (row,) = json.loads(Path("out/site/scoreboard.json").read_text())["engines"]
        index = Path("out/site/index.html").read_text()
        for cell in row["cells"]:
            assert Path("out/site", cell["page"]).is_file() and f'href="{cell["page"]}"' in index
        assert "Bytes <b>" not in index
        return ran, *row["cells"]

    return run


def site_text():
    return "".join(path.read_text() for path in Path("out/site").rglob("*.*"))


def test_a_right_engine_passes_only_what_it_offers(board):
    ran, text, offsets = board()
    assert (ran.status, text["state"], offsets["state"]) == (0, "passed", "unsupported")
    assert "Confirmed faults in 0 of 1 engine" in ran.out


def test_a_fault_is_shown_with_its_authority_and_a_reproducer_that_was_run(board):
    ran, text, _ = board("nul")
    assert (ran.status, text["state"], text["reproduced"]) == (0, "faults", 1)
    (finding,) = storage.from_json(Path("out/site/port/bytes-b-text.json").read_text()).findings
    assert "tokenizers 0.23" in finding.summary and "the authority" in finding.summary
    assert finding.reproducer.setup.startswith("pip install port==1\n")
    assert str(Path.cwd()) not in site_text()


def test_an_error_is_reproduced_by_its_words(board):
    assert board("raises")[1]["reproduced"] == 1


@pytest.mark.parametrize(
    "call", ["tokenizer.inner.encode({{ text }}).ids", "tokenizer.misspelled({{ text }})", "[5]"]
)
def test_a_fault_whose_reproducer_passes_or_fails_otherwise_is_withheld(board, call):
    ran, text, _ = board("nul", call=call)
    assert (ran.status, text["state"], text["faults"]) == (2, "incomplete", [])
    assert "its reproducer did not fail in the same way" in text["reason"]
    assert "broken" not in Path("out/site", text["page"]).read_text().partition("<body>")[2]


def test_a_fault_on_which_the_authority_sides_with_the_engine_is_withheld(board, monkeypatch):
    monkeypatch.setattr(confirming.Authorities, "_ask", lambda *_: ("tokenizers", []))
    _, text, _ = board("nul")
    assert (text["state"], text["faults"]) == ("incomplete", [])
    assert "authority did not confirm" in text["reason"]


def test_what_cannot_be_installed_is_neither_unsupported_nor_a_fault(board):
    ran, text, _ = board("nul", package="absent-from-every-index")
    assert (ran.status, text["state"]) == (2, "could not install")
    assert "pip install" in text["reason"] and str(Path.cwd()) not in site_text()


def test_only_a_stated_refusal_is_unsupported(board):
    with open("scoreboard/engines/port/port.py", "a") as file:
        file.write("\ndef Port(path):\n    raise ValueError('no byte-level models')\n")
    assert board()[1]["state"] == "incomplete"
    assert board(refusal="no byte-level")[1]["state"] == "unsupported"
    assert board(reads="GGUF")[1]["reason"] == "It reads only this format: GGUF."


def test_a_second_run_says_what_a_version_fixed_and_broke(board):
    _, first, _ = board("nul")
    ran, second, _ = board("trims-start", version="2")
    assert (second["fixed"], second["new"]) == (first["faults"], second["faults"])
    assert "1 new, 1 fixed since 1" in ran.out and first["faults"] != second["faults"]
    assert '<b class="better">Fixed:</b>' in Path("out/site/index.html").read_text()


def test_a_run_without_a_verdict_fixes_nothing_and_forgets_nothing(board):
    _, first, _ = board("nul")
    assert board(reads="GGUF", version="2")[1]["fixed"] == []
    _, third, _ = board(version="3")
    assert (third["state"], third["fixed"], third["earlier_version"]) == (
        "passed",
        first["faults"],
        "1",
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [({"version": "*"}, "$.install.pip[0]"), ({"reads": '"'}, "engine.toml: ")],
)
def test_a_wrong_engine_file_is_refused_by_name(board, tokspec, change, said):  # noqa: F811
    with pytest.raises(FileNotFoundError):
        board(**change)
    ran = tokspec("scoreboard")
    assert (ran.status, said in ran.err) == (2, True)


def test_the_projects_scoreboard_has_its_files_and_twelve_engines_in_three_languages():
    folder = folders.read(ROOT / "scoreboard")
    engines = folder.engines.values()
    assert len({one.name for one in engines}) >= 12 and len({one.language for one in engines}) >= 3
    files = (file for one in folder.models for file in (*one.files, one.template) if file)
    assert all(real(file.path) for file in files if not file.hub)


def test_released_engines_are_installed_checked_and_confirmed(tokspec):  # noqa: F811
    only = ("--engine", "llama-tokenizer-js", "--engine", "sentencepiece")
    ran = tokspec("scoreboard", ROOT / "scoreboard", "--out", "out", *only)
    assert "sentencepiece 0.2.1, T5, text: passed" in ran.out, ran.out + ran.err
    assert "llama-tokenizer-js 1.2.2, Llama 2, text: " in ran.out and ran.status == 0
