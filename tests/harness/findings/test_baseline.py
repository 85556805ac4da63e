"""What an entry of a baseline accepts, and what it does not."""

import json
from dataclasses import replace

import pytest

from tokspec import UsageError
from tokspec.findings import baseline, results
from tokspec.findings.verdicts import concluded
from tokspec.reports.records import Call, Cause, Checked, Finding, ModelInfo, Outcome, Result

MERGE = Cause("merge-missing", "load", "A merge is missing", detail="'a' + 'b'")
NAMED = Finding("1", "fault", "agreement", "port", "BPE-2", "ab", MERGE, "m", call=Call(text="ab"))
UNNAMED = replace(NAMED, cause=None, count=5, actual=Outcome("port", failure="crash: at 0x1"))


def run(*findings, profile="standard", seed="0", sha256="aa", **changes):
    result = Result(
        *("check", "fail" if findings else "pass", 9, 1.0, findings),
        models=(ModelInfo("m", sha256=sha256),),
        engines=(Checked("m", "port", agreed=1),),
        facts={"profile": profile, "seed": seed},
    )
    return concluded(replace(result, **changes))


def accepting(*findings):
    return baseline.Baseline().updated(run(*findings), "why")


def with_detail(detail):
    return replace(NAMED, cause=replace(MERGE, detail=detail))


@pytest.mark.parametrize(
    "known, now",
    [
        (NAMED, run(replace(NAMED, id="2", text="xab", count=99), seed="1", profile="deep")),
        (with_detail("x; 'a' + 'b'"), run(NAMED)),
        (UNNAMED, run(replace(UNNAMED, count=4))),
        (UNNAMED, run(replace(UNNAMED, actual=Outcome("port", failure="crash: at 0x2")))),
    ],
)
def test_the_same_fault_is_a_note(known, now):
    judged = accepting(known).apply(now)
    assert (judged.verdict, [one.severity for one in judged.findings]) == ("pass", ["note"])


@pytest.mark.parametrize(
    "known, now, remark",
    [
        (NAMED, run(with_detail("'a' + 'b'; 'c' + 'd'")), "and not: 'c' + 'd'"),
        (NAMED, run(replace(NAMED, cause=replace(MERGE, id="other"))), ""),
        (NAMED, run(replace(NAMED, engine="other")), ""),
        (NAMED, run(NAMED, sha256="bb"), "on another file"),
        (NAMED, run(UNNAMED), ""),
        (UNNAMED, run(NAMED), ""),
        (UNNAMED, run(replace(UNNAMED, count=6)), "up to 5 inputs"),
        (UNNAMED, run(UNNAMED, seed="1"), "no count"),
        (UNNAMED, run(replace(UNNAMED, count=6), facts={"seed": "9"}), "up to 5 inputs"),
        (UNNAMED, run(replace(UNNAMED, call=Call(text="c"))), "another finding"),
        (UNNAMED, run(replace(UNNAMED, actual=Outcome("port", failure="timeout: 1"))), "another"),
        (
            replace(UNNAMED, cause=Cause("unidentified-in-split", "split", "")),
            run(replace(UNNAMED, cause=Cause("unidentified-in-split", "split", ""), count=6)),
            "up to 5 inputs",
        ),
    ],
)
def test_a_different_fault_stays_one(known, now, remark):
    judged = accepting(known).apply(now)
    (fault,) = results.faults(judged.findings)
    assert (judged.verdict, remark in fault.summary) == ("fail", True)


def test_accepting_never_makes_a_partial_run_a_pass():
    assert accepting(NAMED).apply(run(NAMED, partial=True)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "now, gone",
    [
        (run(), 1),
        (run(profile="deep"), 1),
        (run(profile="quick"), 0),
        (run(partial=True), 0),
        (run(seed="1"), 0),
        (run(models=(ModelInfo("m", sha256="aa", identity="cc"),)), 0),
        (run(models=(ModelInfo("m", sha256="aa", load_options={"pattern": "."}),)), 0),
        (run(engines=(Checked("m", "port", can=("decode",), agreed=1),)), 0),
        (run(engines=(Checked("m", "port", agreed=1, accepted_declines=("non-ascii",)),)), 0),
        (run(sha256="bb"), 0),
        (run(engines=(Checked("m", "other", agreed=1),)), 0),
    ],
)
def test_an_entry_is_gone_only_if_the_run_would_have_shown_it(now, gone):
    known = accepting(NAMED)
    assert [one.status for one in known.apply(now).findings] == ["fixed"] * gone
    assert len(known.updated(now, "").entries) == 1 - gone


@pytest.mark.parametrize("seed, gone", [("0", 1), ("1", 0)])
def test_an_entry_without_conditions_is_gone_only_with_the_seed_of_its_counts(seed, gone):
    known = baseline.Baseline((replace(accepting(UNNAMED).entries[0], seen_in=None),))
    assert len([*known.gone(run(seed=seed))]) == gone


def test_rewriting_keeps_reasons_and_what_the_user_loosened(tmp_path):
    accepting(NAMED, UNNAMED).write(path := tmp_path / "known.json")
    data = json.loads(path.read_text())
    data["accepted"][0]["reason"] = "upstream, née 🦙"
    del data["accepted"][1]["counts"]
    path.write_text(json.dumps(data), encoding="utf-8-sig")
    baseline.read(path).updated(run(with_detail("new"), UNNAMED), "later").write(path)
    named, unnamed = baseline.read(path).entries
    assert (named.reason, named.details) == ("upstream, née 🦙", ("'a' + 'b'", "new"))
    assert (unnamed.reason, unnamed.counts) == ("why", None)


@pytest.mark.parametrize(
    "entry, message",
    [
        ({"engine": "e", "cause": "c"}, "entry 1: .*missing required field `reason`"),
        ({"engine": "e", "cause": "c", "reason": " "}, "its reason is empty"),
        ({"engine": "e", "reason": "r"}, "names no cause"),
        ({"engine": "e", "cause": "c", "reason": "r", "detail": "d"}, "did you mean 'details'"),
        ({"engine": "e", "cause": "c", "reason": "r", "details": "d"}, "Expected `array.*details"),
        ("cause", "Expected `object`"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, entry, message):
    (path := tmp_path / "known.json").write_text(json.dumps({"schema": 1, "accepted": [entry]}))
    with pytest.raises(UsageError, match=message):
        baseline.read(path)


def test_a_later_schema_is_refused(tmp_path):
    (path := tmp_path / "known.json").write_text('{"schema": 2}')
    with pytest.raises(UsageError, match="upgrade tokspec"):
        baseline.read(path)


def test_results_on_files_of_one_name_stay_apart_when_combined():
    whole = results.combined([run(), run(NAMED, sha256="bb"), run(NAMED, sha256="bb")])
    assert [one.name for one in whole.models] == ["m [aa]", "m [bb]"]
    assert [(one.model, one.agreed) for one in whole.engines] == [("m [aa]", 1), ("m [bb]", 2)]
    assert (whole.verdict, [one.model for one in whole.findings]) == ("fail", ["m [bb]"])
