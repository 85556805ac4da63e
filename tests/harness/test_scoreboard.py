"""The scoreboard keeps its five states apart, and shows no fault that it has not confirmed."""

import json
import posixpath
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from support import ROOT, program, setting
from support.commands import tokspec  # noqa: F401
from support.planted import builtin_context
from tokspec import corpora
from tokspec.oracles.operations import ENCODE
from tokspec.properties.cases import Case
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.inputs.sweeps.base import Batch, Sweep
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
{more}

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
        fields["more"], fields["call"] = "", "tokenizer.encode({{ text }})"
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
    assert finding.confirmed_by.startswith("tokenizers 0.23")
    assert (
        f"{finding.confirmed_by} gives the expected answer"
        in Path("out/site", text["page"]).read_text()
    )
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


def test_a_mistake_in_a_reproducers_template_is_named(board):
    _, text, _ = board("nul", call="tokenizer.encode({{ txet }})")
    assert (text["state"], "'txet' is undefined" in text["reason"]) == ("incomplete", True)


def test_a_fault_that_the_authority_does_not_confirm_is_withheld(board, monkeypatch):
    monkeypatch.setattr(confirming.Authorities, "_ask", lambda *_: ("tokenizers", [5]))
    _, text, _ = board("nul")
    assert (text["state"], text["faults"]) == ("incomplete", [])
    assert "no authority confirmed it" in text["reason"]


def test_one_original_that_sides_with_the_engine_is_enough_to_withhold():
    context, other = builtin_context("bytes.json"), builtin_context("spm.json")
    case, python = Case(ENCODE, "one", other.ids("one")), Path(sys.executable)
    with confirming.Authorities(context, [context.definition], python) as alone:
        assert alone.confirming(case).startswith("tokenizers")
    with confirming.Authorities(context, [context.definition, other.definition], python) as both:
        assert both.confirming(case) == ""


def test_a_crash_is_reproduced_and_its_traceback_names_no_folder_of_this_machine(board):
    with open("scoreboard/engines/port/port.py", "a") as file:
        file.write("\nright = Port.encode\n")
        file.write(
            "Port.encode = lambda self, text: os.abort() if '\\0' in text else right(self, text)\n"
        )
    assert board()[1]["reproduced"] == 1
    assert "serve.py" in site_text()
    assert [one for one in (Path.cwd(), ROOT, sys.prefix) if f"{one}/" in site_text()] == []


def test_what_is_not_the_engines_doing_is_a_note_and_what_it_disclaims_is_unsupported(board):
    _, text, _ = board("nul", more='notes.nul-ends-text = "Its language does that."')
    assert (text["state"], "Its language does that." in site_text()) == ("passed", True)
    disclaims = 'unsupported = [{ area = "text", models = ["Bytes <b>"], reason = "It says so." }]'
    _, text, _ = board("nul", more=disclaims)
    assert (text["state"], text["reason"]) == ("unsupported", "It says so.")


def test_what_cannot_be_installed_is_neither_unsupported_nor_a_fault(board):
    ran, text, _ = board("nul", package="absent-from-every-index")
    assert (ran.status, text["state"]) == (2, "could not install")
    assert "pip install" in text["reason"] and str(Path.cwd()) not in site_text()


def test_only_a_stated_refusal_is_unsupported(board):
    with open("scoreboard/engines/port/port.py", "a") as file:
        file.write("\ndef Port(path):\n    raise ValueError('no byte-level models')\n")
    assert board()[1]["state"] == "incomplete"
    assert board(refusal="no byte-level")[1]["state"] == "unsupported"
    assert board(reads="GGUF")[1]["reason"] == "Its adapter reads only this format: GGUF."


def test_a_second_run_says_what_a_version_fixed_and_broke(board):
    _, first, _ = board("nul")
    ran, second, _ = board("trims-start", version="2")
    assert (second["fixed"], second["new"]) == (first["faults"], second["faults"])
    assert "1 new, 1 fixed since 1" in ran.out and first["faults"] != second["faults"]
    assert '<b class="better">Fixed:</b>' in Path("out/site/index.html").read_text()


def on_texts(monkeypatch, *texts):
    monkeypatch.setitem(SWEEPS, "few", Sweep("few", lambda part: [Batch(texts)]))


def test_a_fault_that_a_run_misses_is_neither_fixed_nor_new_later(board, monkeypatch):
    on_texts(monkeypatch, "a\0b", " a")
    _, first, _ = board("nul trims-start")
    on_texts(monkeypatch, " a")
    _, second, _ = board("nul trims-start")
    assert (len(first["faults"]), {*second["faults"]}) == (2, {*first["faults"]})
    assert (second["new"], second["fixed"]) == ([], [])


@pytest.mark.parametrize("named_first", [False, True])
def test_a_fault_that_gains_or_loses_its_name_is_counted_once(board, monkeypatch, named_first):
    on_texts(monkeypatch, "a\0b", "plain")
    unnamed = {id: replace(one, variants=(), guess=None) for id, one in CATALOGUE.items()}
    cells = []
    for named in (named_first, not named_first):
        with patch.dict(CATALOGUE, {} if named else unnamed):
            cells.append(board("nul")[1])
    first, second = cells
    assert first["faults"] != second["faults"]
    assert (len(second["faults"]), second["new"], second["fixed"]) == (1, [], [])


def test_one_fault_without_a_cause_is_not_taken_for_another(board, monkeypatch):
    on_texts(monkeypatch, "zqa", "zqb", "plain")
    board("zqa")
    _, second, _ = board("zqb", version="2")
    assert (len(second["new"]), len(second["fixed"])) == (1, 1)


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
    manifest = (ROOT / "tests/files.toml").read_text(encoding="utf-8")
    paths = (posixpath.normpath(f"models/{file.path}") for file in files if file.path)
    assert [path for path in paths if f'"{path}"' not in manifest] == []


def test_released_engines_are_installed_and_checked(tokspec):  # noqa: F811
    setting("TOKSPEC_MODELS")
    assert all(map(program, ("npm", "micromamba", "c++")))
    only = ("--engine", "gpt-tokenizer", "--engine", "sentencepiece")
    ran = tokspec("scoreboard", ROOT / "scoreboard", "--out", "out", *only)
    assert "sentencepiece 0.2.1, Llama 2, text: passed" in ran.out, ran.out + ran.err
    assert ("gpt-tokenizer 4.1.2, cl100k, text: passed" in ran.out, ran.status) == (True, 0)
