"""`fuzz`, `report`, `merge` and `promote`, as their users run them."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support import ROOT, program
from support.campaigns import MODEL, MOODY, night
from tokspec import TokspecError
from tokspec.campaign import arguments, store
from tokspec.campaign.records import GENERATED
from tokspec.cli import app
from tokspec.commands import common
from tokspec.runner.job import Job

pytestmark = pytest.mark.slow

PAGE = ROOT / "docs" / "campaigns.md"


def tokspec(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_fuzz_takes_its_matrix_from_the_settings_and_report_says_the_same():
    Path("texts.txt").write_text("a line of my own\n")
    Path("tokspec.toml").write_text(
        f'models = "{MODEL}"\noracles = "hf"\ncorpus = "texts.txt"\n'
        '[fuzz]\nfor = "0.5s"\nstore = "kept"\njobs = 1\n'
    )
    done = tokspec("fuzz", "--json", "fuzz.json", "--no-generated")
    assert done.exit_code == 0, done.output
    assert "PASS Found no fault in tokenizers" in done.output
    assert Path("kept/report.html").exists()
    assert tokspec("report", "kept", "--json", "store.json", "--junit", "j.xml").exit_code == 0
    assert tokspec("report", "store.json", "--json", "again.json").exit_code == 0
    first, second, third = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("fuzz", "store", "again")
    )
    assert first["cases"] > 0 and first["facts"].pop("report")
    assert first == second == third


def test_a_stored_fault_can_be_replayed_accepted_and_promoted(
    slow, pytester, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    (finding,) = night("nul").findings
    done = tokspec("report", "store", "--html", "page.html")
    assert done.exit_code == 1 and finding.id in Path("page.html").read_text()
    assert Path(re.search(r"tokspec replay (\S+)", done.output)[1]).exists()

    entry = {"engine": "moody", "cause": finding.cause.id, "reason": "a C string"}
    Path("baseline.json").write_text(json.dumps({"schema": 1, "accepted": [entry]}))
    assert tokspec("report", "store", "--baseline", "baseline.json").exit_code == 0

    kept = pytester.path / "kept.jsonl"
    for said in ("added to", "is already in"):
        assert said in tokspec("promote", finding.id[:4], "--store", "store", "--to", kept).output
    monkeypatch.chdir(pytester.path)
    pytester.makepyfile(
        f"import tokspec.testing\ntest_it = tokspec.testing.suite({MODEL!r}, {MOODY!r}, "
        "regressions='kept.jsonl')"
    )
    for bugs, outcome in (("nul", "failed"), ("", "passed")):
        (tmp_path / "bugs").write_text(bugs)
        assert pytester.runpytest_subprocess("-k", "regressions").parseoutcomes()[outcome] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fuzz", "say how long"),
        ("fuzz --for soon", "not a duration"),
        ("fuzz --for 0s", "not a duration"),
        ("fuzz --for 1h --shard 0/2", "from 1 to N"),
        ("fuzz --for 1h --jobs 2 --scheduler none://", "drop --jobs"),
        (f"fuzz {MODEL} typo.json --for 1h", "typo.json: no such file"),
        ("fuzz --for 1h --subject hff --jobs 1", "did you mean 'hf'"),
        ("fuzz --for 1h --store notes", "name a folder"),
        ("report nothing", "there is no nothing"),
        ("report notes", "not a tokspec result"),
        ("report .", "there is no store"),
    ],
)
def test_a_mistake_is_refused_at_once_in_a_line(line, message):
    Path("notes").write_text("some words")
    with pytest.raises(TokspecError, match=message) as caught:
        tokspec(*line.split())
    assert "\n" not in str(caught.value)


def test_durations():
    spellings = ["90", "90s", "1.5m", "1m30s", "1 min 30 s", "0.025H"]
    assert {common.duration(text) for text in spellings} == {90}


def test_generated_tokenizers_go_to_a_subject_only_when_asked_for():
    def engines(generated=None):
        jobs, _ = arguments.with_generated([Job.of(MODEL, ["py:a:b"], ["hf"])], generated)
        found = (job for job in jobs if job.model == GENERATED)
        return [(tuple(map(str, job.subjects)), tuple(map(str, job.oracles))) for job in found]

    assert engines() == [((), ("hf",))]
    assert engines(generated=True) == [(("py:a:b",), ("hf",))]
    assert engines(generated=False) == []


def test_the_example_workflow_passes_actionlint():
    workflow = ROOT / "examples" / "github" / "nightly-fuzz.yml"
    done = subprocess.run([program("actionlint"), workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_page_and_the_workflow_use_real_flags_and_the_page_has_every_table():
    workflow = (ROOT / "examples" / "github" / "nightly-fuzz.yml").read_text()
    uses = re.findall(r"tokspec (fuzz|report|merge|promote) ([^`\n]*)", PAGE.read_text() + workflow)
    helps = {name: tokspec(name, "--help").output for name, _ in uses}
    assert len(helps) == 4
    for name, rest in uses:
        assert all(flag in helps[name] for flag in re.findall("--[a-z-]+", rest)), rest
    assert all(f"| `{table}` |" in PAGE.read_text() for table in store.TABLES)
