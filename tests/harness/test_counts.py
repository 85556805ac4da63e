"""Engines that tell only how many ids a text or a chat has."""

import pytest

import tokspec
from support.chats import CHATML, DATED, model_folder, subject
from support.planted import about_port
from tokspec.oracles.operations import COUNT
from tokspec.reports import evidence

pytestmark = pytest.mark.slow


def check(folder, can, *bugs, template=CHATML):
    model = model_folder(folder, template)
    return tokspec.check(model, subjects=[subject(can, *bugs)], profile="quick")


def faults(result):
    return [one for one in about_port(result) if one.severity == "fault"]


def test_a_right_engine_passes_on_any_day_and_is_told_what_counts_cannot_show(tmp_path):
    result = check(tmp_path, "count,count_chat", template=DATED.replace(":%M:%S", ""))
    assert (result.verdict, result.engines[0].can) == ("pass", ("count", "count_chat"))
    assert sum("A fault that keeps the length" in one for one in result.not_checked) == 2


def test_a_hidden_system_prompt_is_told_from_a_fault_that_depends_on_the_text(tmp_path):
    constant, other = faults(check(tmp_path, "count_chat", "hidden-prompt", "drops-1f"))
    added = tokspec.load(tmp_path).encode("<|im_start|>system\nBe brief.<|im_end|>\n")
    assert constant.cause.detail == (
        f"a chat without a system message has {len(added)} tokens more, "
        "and one with it the right number"
    )
    assert (other.cause, other.call.op, "\x1f" in other.text) == (None, "count_chat", True)


def test_a_constant_is_named_for_texts_too(tmp_path):
    (finding,) = faults(check(tmp_path, "count", "bos"))
    assert finding.cause.detail == "every text has 1 token more"
    assert [row.text for row in evidence.lines(finding) if row.label == "wrapper"] == ["1 token"]


@pytest.mark.parametrize(
    ("can", "bug", "op"),
    [
        ("render,count_chat", "trims", "render"),
        ("count,count_chat", "drops-1f", "count"),
        ("encode,count,chat,count_chat", "drops-1f", "encode"),
    ],
)
def test_one_bug_is_one_finding_in_the_plainest_operation(tmp_path, can, bug, op):
    assert [one.call.op for one in faults(check(tmp_path, can, bug))] == [op]


@pytest.mark.parametrize("item", [-1, 1.0, True, "1", [1], None])
def test_only_a_whole_number_is_a_count(item):
    assert "not a count" in COUNT.operation.complaint(item, "a")
