"""`diff` and `convert` on pair templates, truncation, padding and the settings' limits."""

import json

import pytest

from support import checks, files
from support.documents import builtin_document
from support.folders import CONFIG, folder_of
from tokspec import convert, diff

pytestmark = checks("PREP-2", "PREP-6")
WORDS = builtin_document("wordpiece.json")
CUT = {"max_length": 4096, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
BY_BATCH = {"strategy": "BatchLongest", "direction": "Right", "pad_type_id": 0}
BY_BATCH |= {"pad_id": 0, "pad_token": "[PAD]"}
FIXED = BY_BATCH | {"strategy": {"Fixed": 128}}
ROBERTA = WORDS["post_processor"] | {"trim_offsets": False, "add_prefix_space": False}
ROBERTA |= {"type": "RobertaProcessing"}


@pytest.fixture(autouse=True)
def _light_sweeps(monkeypatch):
    files.sweep_lightly(monkeypatch)


def written(path, sections):
    path.write_text(json.dumps(WORDS | sections))
    return path


@pytest.mark.parametrize(
    ("ours", "theirs", "cause", "status", "words"),
    [
        ({}, {"truncation": CUT}, "truncation", 1, "a.json: none. In b.json: to 4,096 ids"),
        ({"truncation": CUT}, {"truncation": CUT | {"direction": "Left"}}, "truncation", 1, "left"),
        ({"truncation": CUT}, {"truncation": CUT | {"stride": 2}}, "truncation", 0, "stride 2"),
        ({"padding": FIXED}, {}, "padding", 1, "to 128 ids (id 0"),
        ({"padding": BY_BATCH}, {"padding": BY_BATCH | {"pad_id": 1}}, "padding", 1, "id 1"),
        ({}, {"padding": BY_BATCH}, "padding", 0, "the longest of a batch"),
        ({}, {"post_processor": ROBERTA}, "pair-template", 1, "'[SEP]' '[SEP]' B '[SEP]'"),
    ],
)
def test_a_stated_difference_is_reported(tmp_path, ours, theirs, cause, status, words):
    result = diff(
        written(tmp_path / "a.json", ours), written(tmp_path / "b.json", theirs), native=False
    )
    (finding,) = result.findings
    assert (finding.cause.id, result.exit_status, result.comparison) == (cause, status, "different")
    assert words in finding.cause.detail
    assert "join, cut or pad inputs" in result.summary


def test_equal_sections_are_identical(tmp_path):
    sections = {"truncation": CUT, "padding": FIXED}
    result = diff(*(written(tmp_path / name, sections) for name in ("a.json", "b.json")))
    assert (result.comparison, result.findings, result.summary) == ("identical", (), "")


def test_a_format_that_cannot_state_them_passes_and_is_not_said_to_agree_on_every_input(tmp_path):
    path = written(tmp_path / "a.json", {"truncation": CUT, "post_processor": ROBERTA})
    result = diff(path, "builtin:wordpiece.gguf", native=False)
    assert result.exit_status == 0 and "before it is cut or padded" in result.summary
    assert any("to 4,096 ids" in line for line in result.not_checked)
    assert convert(path, tmp_path / "a.gguf", native=False).exit_status == 0


@pytest.mark.parametrize(("length", "causes"), [(256, ["length-setting"]), (512, []), (None, [])])
def test_a_limit_in_the_settings_is_compared_where_both_state_it(tmp_path, length, causes):
    one, other = (
        folder_of(tmp_path / name, {"tokenizer.json": WORDS, CONFIG: {"model_max_length": value}})
        for name, value in (("a", 512), ("b", length))
    )
    assert [found.cause.id for found in diff(one, other, native=False).findings] == causes


def test_convert_keeps_them(tmp_path):
    sections = {"truncation": CUT, "padding": FIXED, "post_processor": ROBERTA}
    result = convert(written(tmp_path / "a.json", sections), tmp_path / "b.json", native=False)
    assert (result.exit_status, result.comparison) == (0, "identical")
    assert json.loads((tmp_path / "b.json").read_bytes())["truncation"] == CUT
