"""What a night says of the findings of earlier nights, and when it refuses to say "pass"."""

import shutil
from pathlib import Path

import pytest

from support.campaigns import MODEL, MOODY, TEXTS, night, rows, statuses, stored
from tokspec import UsageError, corpora
from tokspec.campaign.driver import Listener
from tokspec.campaign.records import GENERATED
from tokspec.loading import read_model
from tokspec.properties.diagnosis import smallest_case
from tokspec.runner.job import Job

pytestmark = pytest.mark.slow  # these start processes

NOTHING = [["plain words"]]


@pytest.fixture
def shrunk(monkeypatch):
    """The inputs that have been handed to the shrinker."""
    inputs, shrink = [], smallest_case.shrink_input

    def watched(mode, input, *rest):
        inputs.append(input)
        return shrink(mode, input, *rest)

    monkeypatch.setattr(smallest_case, "shrink_input", watched)
    return inputs


def test_a_finding_is_new_then_still_failing_then_fixed_then_back_again():
    # Only the first night's texts show the bug, so the rest is the replay's doing.
    results = [night("nul"), *(night(bugs, groups=NOTHING) for bugs in ("nul", "", "nul"))]
    assert [statuses(result) for result in results] == [
        {"\0": status} for status in ("new", "still failing", "fixed", "back again")
    ]
    assert [result.verdict for result in results] == ["fail", "fail", "pass", "fail"]
    assert len({result.findings[0].id for result in results}) == 1
    figures = [(one.open_faults, one.new_faults, one.fixed) for one in results[-1].nights]
    assert figures == [(1, 1, 0), (1, 0, 0), (0, 0, 1), (1, 1, 0)]
    assert results[-1].models[0].sha256 == read_model(MODEL).source.sha256
    assert [(one.name, one.version) for one in results[-1].engines] == [("moody", "1")]
    assert stored() == results[-1]


def test_a_finding_does_not_stop_the_run_and_is_shrunk_only_once(shrunk):
    again = ["more\0of it", "q and 7 again"]
    first = night("nul odd", groups=[TEXTS, again, ["the end"]])
    assert {(one.cause is None, one.count) for one in first.findings} == {(True, 2), (False, 2)}
    assert first.cases == 6
    assert sorted(shrunk) == sorted(TEXTS[1:])
    second = night("nul odd", groups=[again])
    assert len(shrunk) == 2
    assert [one.count for one in second.findings] == [3, 3]
    # Another version of the engine may differ for another reason, so it is diagnosed afresh.
    third = night("nul odd upgraded", groups=NOTHING)
    assert len(shrunk) == 4
    assert {one.id for one in third.findings} == {one.id for one in first.findings}
    assert set(statuses(third).values()) == {"still failing"}


def test_one_of_two_bugs_can_be_fixed():
    night("nul odd")
    assert statuses(night("odd")) == {"\0": "fixed", "q7": "still failing"}


def test_a_crash_is_a_fault_whose_input_is_not_asked_again():
    result = night("crash", groups=[["fine", "a Zoo"], ["Zebra", "also fine"]])
    assert [(one.text, one.clause) for one in result.findings] == [("Z", "PROP-6")]
    assert any("moody was not given 1 input " in gap for gap in result.not_checked)
    assert statuses(night("", groups=NOTHING)) == {"Z": "fixed"}


def test_a_fault_that_needs_earlier_calls_is_replayed_with_them():
    (finding,) = night("state", groups=[["spoil", "after"]]).findings
    assert [call.text for call in finding.earlier_calls] == ["spoil"]
    assert list(statuses(night("state", groups=NOTHING)).values()) == ["still failing"]
    assert list(statuses(night("", groups=NOTHING)).values()) == ["fixed"]


def test_a_subject_that_does_not_start_has_fixed_nothing_and_passes_nothing():
    with_oracle = [Job.of(MODEL, (MOODY,), (f"model:{MODEL}",))]
    result = night("refuse", targets=with_oracle)
    assert result.verdict == "inconclusive"
    assert "not tonight" in result.not_checked[0]
    night("nul", targets=with_oracle)
    assert night("refuse", targets=with_oracle).verdict == "fail"
    with pytest.raises(UsageError, match="not tonight"):
        night("refuse")


def test_a_finding_outside_the_matrix_stays_in_the_store_and_out_of_the_verdict():
    night("nul")
    result = night(targets=[Job.of("builtin:spm.json", ("model:builtin:spm.json",))])
    assert (result.verdict, result.findings) == ("pass", ())
    assert any(gap.startswith("1 stored finding") for gap in result.not_checked)
    whole = stored()
    assert whole.verdict == "fail"
    assert (whole.findings[0].model, "moody") in {(one.model, one.name) for one in whole.engines}


def test_a_finding_follows_a_model_whose_file_is_replaced():
    targets = [Job.of(shutil.copy(corpora.builtin("bytes.json"), "model.json"), (MOODY,))]
    (old,) = night("nul", targets=targets).findings
    Path("model.json").write_text(Path("model.json").read_text() + "\n")
    result = night("nul", targets=targets, groups=NOTHING)
    assert {(one.id == old.id, one.severity) for one in result.findings} == {
        (True, "note"),
        (False, "fault"),
    }
    assert len(night("nul", targets=targets, groups=NOTHING).findings) == 1


def test_a_model_that_has_gone_missing_does_not_cost_the_others_their_night():
    other = Job.of(
        shutil.copy(corpora.builtin("spm.json"), "spm.json"), ("model:builtin:spm.json",)
    )
    targets = [other, Job.of(MODEL, (f"model:{MODEL}",))]
    assert night(targets=targets).verdict == "pass"
    Path("spm.json").unlink()
    result = night(targets=targets)
    assert (result.verdict, result.cases) == ("inconclusive", len(TEXTS))
    assert "spm.json: no such file" in result.not_checked[0]


def test_one_file_under_two_names_is_checked_once():
    same = shutil.copy(corpora.builtin("bytes.json"), "same.json")
    shutil.copy(
        corpora.builtin("bytes.json").with_suffix(".tokenizer_config.json"),
        "same.tokenizer_config.json",
    )
    result = night(targets=[Job.of(name, (f"model:{MODEL}",)) for name in (MODEL, same)])
    assert (result.verdict, result.cases, len(result.models)) == ("pass", len(TEXTS), 1)


def test_generated_tokenizers_give_one_finding_for_a_cause_and_keep_its_file():
    class Impatient(Listener):
        def found(self, finding):
            if finding.engine == "moody":
                raise KeyboardInterrupt

    targets = [Job.of(MODEL, (MOODY,)), Job.of(GENERATED, (MOODY,))]
    only = ["corpus", GENERATED]
    first = night("nul", groups=NOTHING, targets=targets, only=only, listener=Impatient())
    ids = {one.id for one in first.findings if one.severity == "fault"}
    assert first.partial and ids
    (model,) = (one for one in first.models if one.name == first.findings[0].model)
    assert read_model(model.argument).source.sha256 == model.sha256
    assert Path(model.argument).is_relative_to("store")
    assert {one.id for one in night("nul", groups=NOTHING, targets=targets).findings} == ids
    assert set(statuses(night("", targets=targets)).values()) == {"fixed"}
    assert len(rows("SELECT id FROM findings")) == len(ids)


def test_a_fault_that_never_repeated_is_fixed_only_after_a_whole_quick_pass():
    class StopAfter(Listener):
        def __init__(self, cases):
            self.cases = cases

        def progress(self, cases, seconds):
            if cases > self.cases:
                raise KeyboardInterrupt

    assert [one.property for one in night("once").findings] == ["determinism"]
    for _ in range(2):  # the second run gets past the last unit, but not round to where it began
        assert night(only=["quick pass"], listener=StopAfter(45_000)).verdict == "fail"
    assert statuses(night(only=["quick pass"])) == {"cut\0here": "fixed"}


def test_the_table_of_properties_is_that_of_the_last_night():
    first, second = (night(bugs).properties[0] for bugs in ("nul", ""))
    assert [(row.name, row.status) for row in (first, second)] == [
        ("agreement", "broken"),
        ("agreement", "held"),
    ]
    assert second.inputs >= len(TEXTS)
