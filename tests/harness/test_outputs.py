"""No command costs the user a file, or leaves an earlier run's verdict in a report."""

import json
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT
from support.commands import PORT, slow
from tokspec import corpora

STORED = ROOT / "tests/released/stored"
CHECK = f"check tokenizer.json --subject {PORT}"
VIEWS = {"--json": "r.json", "--html": "r.html", "--junit": "r.xml", "--markdown": "r.md"}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def project(tokspec):
    for name in ("baseline.json", "finding.json", "result.json", "corpus.jsonl"):
        shutil.copy(STORED / name, name)
    shutil.copytree(STORED / "store", "store")
    shutil.copy(corpora.builtin("bytes.gguf"), "model.gguf")
    Path("bom.json").write_text(Path("tokenizer.json").read_text("utf-8"), "utf-8-sig")
    Path("link").symlink_to("tokenizer.json")
    os.link("tokenizer.json", "hard")
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("Hello")
    Path("tokspec.toml").write_text("seed = 1")
    return tokspec


@pytest.mark.parametrize(
    "line",
    [
        "lint tokenizer.json --json tokenizer.json",
        "lint . --markdown ./texts/../tokenizer.json",
        f"{CHECK} --json tokenizer.json",
        f"{CHECK} --junit hard",
        f"{CHECK} --html port.py",
        f"{CHECK} --html tokspec.toml",
        f"{CHECK} --baseline baseline.json --json baseline.json",
        f"{CHECK} --corpus corpus.jsonl --json corpus.jsonl",
        f"{CHECK} --corpus texts --markdown texts/a.txt",
        f"{CHECK} --profile nonsense --json tokenizer.json",
        f"{CHECK} --no-such-flag --json port.py",
        "vectors bom.json -o bom.json",
        "vectors tokenizer.json --corpus texts -o texts/a.txt",
        "diff model.gguf tokenizer.json --html link",
        "convert tokenizer.json new.gguf --json tokenizer.json",
        "convert tokenizer.json link --to json --force",
        "repair model.gguf --from tokenizer.json -o new.gguf --json model.gguf",
        "fuzz tokenizer.json --for 1s --json tokenizer.json",
        "fuzz tokenizer.json --for 1s --store store --json store/campaign.sqlite",
        "report result.json --html result.json",
        "report store --json store/campaign.sqlite",
        "replay finding.json --json finding.json",
        "replay finding.json --json port.py",
        "promote finding.json --to tokenizer.json",
    ],
)
def test_an_input_is_refused_as_an_output(project, line):
    before = contents()
    ran = project(*line.split())
    assert (ran.status, ran.out) == (2, "")
    assert {path: data for path, data in contents().items() if path in before} == before


@pytest.mark.parametrize("name", corpora.BUILTINS)
def test_another_tokenizer_is_refused_whatever_its_name(tokspec, name):
    shutil.copy(corpora.builtin(name), "other")
    for line in ("lint tokenizer.json --json other", "vectors tokenizer.json -o other"):
        ran = tokspec(*line.split())
        assert (ran.status, "is a tokenizer's file" in ran.err) == (2, True)
    assert Path("other").read_bytes() == corpora.builtin(name).read_bytes()


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("ranks", "YQ== 0\nYg== 1\n", "utf-8"),
        ("words", "[PAD]\r\n[UNK]\r\n", "utf-16"),
        ("pairs", "#version: 0.2\na b\n", "utf-8-sig"),
        ("ids", '{"a": 0, "b": 1}', "utf-8"),
        ("tokenizer_config.json", "{}", "utf-8"),
        ("vocab.json", '{"cut sh', "utf-8"),
    ],
)
def test_a_part_of_a_tokenizer_is_refused(tokspec, name, text, encoding):
    Path(name).write_text(text, encoding)
    assert tokspec("lint", "builtin:spm.json", "--html", name).status == 2
    assert Path(name).read_bytes().decode(encoding) == text


def test_two_outputs_cannot_share_a_file(tokspec):
    ran = tokspec("lint", "tokenizer.json", "--json", "out", "--html", "./out")
    assert (ran.status, "two outputs" in ran.err) == (2, True)


def test_a_tokenizer_in_the_place_of_a_default_output_is_kept(tokspec):
    Path("tokspec-out").mkdir()
    shutil.copy("tokenizer.json", "tokspec-out/result.json")
    assert tokspec(*CHECK.split()).status == 0
    assert Path("tokspec-out/result.json").read_bytes() == Path("tokenizer.json").read_bytes()


def test_a_report_is_written_through_a_link_and_keeps_its_permissions(tokspec):
    Path("real.md").write_text("notes")
    Path("real.md").chmod(0o600)
    Path("link.md").symlink_to("real.md")
    assert tokspec("lint", "tokenizer.json", "--markdown", "link.md").status == 0
    assert Path("real.md").read_text().startswith("## tokspec lint: PASS")
    assert (Path("link.md").is_symlink(), stat.S_IMODE(os.stat("real.md").st_mode)) == (True, 0o600)


def test_a_write_that_fails_leaves_the_old_file(tokspec, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    Path("r.md").write_text("notes")
    monkeypatch.setattr(os, "fsync", full)
    assert tokspec("lint", "tokenizer.json", "--markdown", "r.md").status == 2
    assert Path("r.md").read_text() == "notes"


@pytest.mark.parametrize(
    "line",
    [
        "check absent.json",
        "check tokenizer.json --subject py:absent:Port",
        "check tokenizer.json --baseline absent.json",
        "check tokenizer.json --settings absent.toml",
        "check tokenizer.json --profile nonsense",
        "check tokenizer.json --no-such-flag",
        "fuzz tokenizer.json",
        "fuzz absent.json --for 1s",
        "lint absent.json",
        "diff tokenizer.json absent.json",
        "diff tokenizer.json",
        "report absent.json",
        "replay absent.json",
    ],
)
def test_every_report_says_that_the_run_failed(tokspec, line):
    flags = [word for pair in VIEWS.items() for word in pair]
    assert tokspec("lint", "tokenizer.json", *flags).status == 0
    assert tokspec(*line.split(), *flags).status == 2
    assert all("The run failed" in Path(name).read_text("utf-8") for name in VIEWS.values())
    assert json.loads(Path("r.json").read_text())["verdict"] == "inconclusive"
    assert 'errors="1"' in Path("r.xml").read_text()


@pytest.mark.parametrize("mistake", ['profil = "quick"', 'models = "absent.json"', "[tokspec]"])
def test_so_do_the_reports_of_the_settings_and_the_default_ones(tokspec, mistake):
    Path("tokspec.toml").write_text('junit = "r.xml"')
    assert tokspec(*CHECK.split()).status == 0
    Path("tokspec.toml").write_text(f'junit = "r.xml"\n{mistake}')
    assert tokspec("check").status == 2
    for name in ("r.xml", "tokspec-out/result.json", "tokspec-out/report.html"):
        assert "The run failed" in Path(name).read_text("utf-8")


def test_a_run_that_is_killed_would_leave_no_pass(tokspec):
    assert tokspec(*CHECK.split(), "--junit", "r.xml").status == 0
    source = "import shutil, port\nshutil.copy('r.xml', 'meanwhile.xml')\nPort = port.Port"
    Path("looking.py").write_text(source)
    tokspec("check", "tokenizer.json", "--subject", "py:looking:Port", "--junit", "r.xml")
    assert "did not finish" in Path("meanwhile.xml").read_text()
    assert 'errors="0"' in Path("r.xml").read_text()


def change_findings(change):
    with closing(sqlite3.connect("store/campaign.sqlite")) as database, database:
        for id, record in database.execute("SELECT id, record FROM findings").fetchall():
            change(filed := json.loads(record))
            new = filed["finding"]["id"]
            database.execute("UPDATE sightings SET finding = ? WHERE finding = ?", (new, id))
            database.execute(
                "UPDATE findings SET id = ?, record = ? WHERE id = ?", (new, json.dumps(filed), id)
            )


@pytest.mark.parametrize("start", ["../../", "../", "{here}/"])
def test_an_id_in_a_store_is_no_path(project, start):
    def escape(filed):
        filed["finding"]["id"] = start.format(here=Path.cwd()) + filed["finding"]["id"]

    change_findings(escape)
    before = set(contents())
    ran = project("report", "store")
    assert (ran.status, "cannot be the name of a file" in ran.err) == (1, True)
    assert set(contents()) == before


@pytest.mark.parametrize("link", ["findings", "findings/60b7d5f8.json"])
def test_a_link_in_a_store_is_not_followed(project, link):
    Path("store", link).parent.mkdir(exist_ok=True)
    Path("store", link).symlink_to(Path("texts/a.txt" if "." in link else "texts").absolute())
    assert project("report", "store").status == 1
    assert [(path.name, path.read_text()) for path in Path("texts").iterdir()] == [
        ("a.txt", "Hello")
    ]


def test_the_name_of_a_stored_tokenizer_is_no_path(project):
    slow()

    def attach(filed):
        visit = {"model": {"name": "generated"}, "engines": []}
        name = str(Path("texts/a.txt").absolute())
        filed["specimen"] = {"visit": visit, "file_name": name, "base64": "e30="}

    change_findings(attach)
    with closing(sqlite3.connect("store/campaign.sqlite")) as database, database:
        database.execute("UPDATE findings SET model = 'generated tokenizers'")
    ran = project("fuzz", "tokenizer.json", "--for", "20s", "--jobs", "1", "--store", "store")
    assert (Path("texts/a.txt").read_text(), ran.status) == ("Hello", 2)


def test_a_wrong_command_line_reaches_the_reports_that_no_flag_names(tokspec):
    Path("tokspec.toml").write_text('junit = "r.xml"')
    assert tokspec(*CHECK.split()).status == 0
    assert tokspec(*CHECK.split(), "--profile", "nonsense").status == 2
    for name in ("r.xml", "tokspec-out/result.json", "tokspec-out/report.html"):
        assert "The run failed" in Path(name).read_text("utf-8")


@pytest.mark.parametrize(("conftest", "flags"), [("import absent", []), ("", ["--no-such-flag"])])
def test_a_pytest_that_cannot_start_leaves_no_pass(tokspec, conftest, flags):
    assert tokspec("lint", "tokenizer.json", "--markdown", "r.md").status == 0
    Path("conftest.py").write_text(conftest)
    line = [sys.executable, "-m", "pytest", "--tokspec-markdown=r.md", *flags]
    assert subprocess.run(line, capture_output=True).returncode == pytest.ExitCode.USAGE_ERROR
    assert "did not finish" in Path("r.md").read_text("utf-8")


def test_a_report_in_a_corpus_folder_is_not_a_document(project):
    ran = project(*CHECK.split(), "--corpus", "texts", "--junit", "texts/r.xml")
    assert (ran.status, ran.result["facts"]["corpus"]) == (0, "1 documents")


@pytest.mark.parametrize("subject", ["py:mine:Port", "py:mine.inner:Port", "cmd:python -m mine"])
def test_a_file_of_the_subjects_package_is_an_input(tokspec, subject):
    Path("mine").mkdir()
    shutil.copy("port.py", "mine/__init__.py")
    ran = tokspec("check", "tokenizer.json", "--subject", subject, "--json", "mine/__init__.py")
    assert (ran.status, "is also an input" in ran.err) == (2, True)


def test_no_store_is_made_through_a_link(project):
    Path("theirs").mkdir()
    Path("theirs/campaign.sqlite").symlink_to("../elsewhere")
    assert project("merge", "store", "--store", "theirs").status == 2
    assert not Path("elsewhere").exists()


def test_a_link_to_stdout_is_written_in_place(tokspec):
    Path("link").symlink_to("/dev/stdout")
    line = [sys.executable, "-m", "tokspec", "lint", "tokenizer.json", "--markdown", "link"]
    with Path("log").open("ab") as log:
        subprocess.run(line, stdout=log, check=True)
    assert Path("log").read_text("utf-8").count("PASS") == 2
