"""A file of each format, as the release wrote it, opens whole and means the same."""

import json
import shutil
from pathlib import Path

import pytest

from support import interface
from support.commands import PORT, slow
from tokspec import load
from tokspec.reports import storage

ALL_BUGS = "nul trims merge unexplained"


@pytest.fixture(autouse=True)
def stored(tokspec):
    shutil.copytree(Path(__file__).with_name("stored"), ".", dirs_exist_ok=True)


def read(name):
    return json.loads(Path(name).read_text())


def lines(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


def within(now, released):
    """Return `now` without the fields that have been added since `released`."""
    if isinstance(released, dict):
        return {key: within(now[key], value) for key, value in released.items()}
    if isinstance(released, list):
        return [within(*pair) for pair in zip(now, released, strict=True)]
    return now


@pytest.mark.parametrize("name", ["result.json", "finding.json"])
def test_a_result_opens_whole(tokspec, name):
    again = storage.to_json(storage.from_json(Path(name).read_text()))
    assert within(json.loads(again), read(name)) == read(name)
    views = ["--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"]
    assert tokspec("report", name, *views).status == 1
    assert all("The text ends at the first NUL" in Path(v).read_text("utf-8") for v in views[1::2])


def test_a_saved_finding_is_replayed(tokspec):
    assert [tokspec("replay", "finding.json", bugs=bugs).status for bugs in ("nul", "")] == [1, 0]


def test_a_store_opens_whole(tokspec):
    assert tokspec("merge", "store", "--store", "merged").status == 0
    for store in ("store", "merged"):
        assert tokspec("report", store, "--no-settings", "--json", "now.json").status == 1
        released = json.loads(Path("store-report.json").read_text().replace("store/", f"{store}/"))
        assert within(read("now.json"), released) == released


def test_a_campaign_goes_on_from_a_store(tokspec):
    slow()
    flags = ["--subject", PORT, "--store", "store", "--for", "4s", "--jobs", "1", "--no-settings"]
    assert tokspec("fuzz", "tokenizer.json", *flags, "--json", "now.json", bugs="trims").status == 1
    now = read("now.json")
    assert {one["cause"]["id"]: one["status"] for one in now["findings"]} == {
        "text-trimmed": "back again",
        "merge-missing": "fixed",
        "nul-ends-text": "fixed",
    }
    earlier = read("store-report.json")["nights"]
    assert within(now["nights"][:2], earlier) == earlier


def test_a_baseline_opens_whole():
    interface.copy_baseline(Path("baseline.json"), Path("again.json"))
    assert within(read("again.json"), read("baseline.json")) == read("baseline.json")


def test_a_baseline_accepts_the_same_faults(tokspec):
    ran = tokspec("check", bugs=ALL_BUGS)
    assert ran.status == 0
    assert [one["status"] for one in ran.findings("note")] == [None] * 4


def test_a_baseline_accepts_no_other_fault(tokspec):
    Path("port.py").write_text(Path("port.py").read_text().replace('["e", "r"]', '["v", "er"]'))
    ran = tokspec("check", bugs=ALL_BUGS)
    assert [one["cause"]["id"] for one in ran.findings("fault")] == ["merge-missing"]


def test_vectors_still_hold():
    tokenizer, (header, *cases) = load("tokenizer.json"), lines("vectors.jsonl")
    assert len(cases) == header["cases"]
    for case in cases:
        assert tokenizer.encode(case["text"], **case["options"]) == case["ids"]
        assert case["decoded"] in (None, tokenizer.decode(case["ids"]))
        assert case["decoded_skip_special"] in (None, tokenizer.decode(case["ids"], True))


def test_new_vectors_have_the_released_fields_and_ids(tokspec):
    slow()
    assert tokspec("vectors", "tokenizer.json", "-o", "new.jsonl").status == 0
    (old_header, *old), (header, *new) = lines("vectors.jsonl"), lines("new.jsonl")
    assert old_header.keys() <= header.keys()
    assert (header["schema"], header["model"]["sha256"]) == (1, old_header["model"]["sha256"])
    by_call = {(case["text"], *case["options"].items()): case for case in new}
    pairs = [(case, by_call.get((case["text"], *case["options"].items()))) for case in old]
    shared = [(was, now) for was, now in pairs if now]
    assert shared
    assert all(was.keys() <= now.keys() and was["id"] == now["id"] for was, now in shared)


def test_settings_mean_the_same():
    shared = {
        "models": ("tokenizer.json",),
        "subjects": (PORT,),
        "oracles": (),
        "corpus": (Path("corpus.jsonl"),),
        "jobs": 1,
    }
    released = shared | {
        "profile": "quick",
        "seed": 0,
        "timeout": 20,
        "fail_fast": False,
        "baseline": Path("baseline.json"),
        "regressions": Path("regressions.jsonl"),
        "json": Path("out/result.json"),
        "html": Path("out/report.html"),
        "junit": Path("out/junit.xml"),
        "markdown": Path("out/summary.md"),
        "fuzz": shared | {"store": Path("store"), "duration": "3s"},
    }
    assert within(interface.settings_here(), released) == released


@pytest.mark.parametrize(("bugs", "failed"), [("", 0), ("nul", 1), ("unexplained", 1)])
def test_regression_inputs_are_run_with_the_released_options(pytester, monkeypatch, bugs, failed):
    slow()
    shutil.copytree(Path(__file__).with_name("stored"), pytester.path, dirs_exist_ok=True)
    (pytester.path / "tokspec.toml").unlink()
    monkeypatch.chdir(pytester.path)
    monkeypatch.setenv("PORT_BUGS", bugs)
    pytester.makepyfile(
        "from tokspec.testing import suite\n"
        f"test_port = suite('builtin:bytes.json', {PORT!r}, regressions='regressions.jsonl')"
    )
    views = [f"--tokspec-{view}=r.{view}" for view in ("json", "html", "markdown")]
    options = ["-m", "tokspec", "-k", "regressions", *views]
    outcome = pytester.runpytest_subprocess("--tokspec-profile=quick", *options)
    outcome.assert_outcomes(passed=1 - failed, failed=failed)
    assert read("r.json")["verdict"] == ("fail" if failed else "pass")
