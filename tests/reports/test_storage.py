import json
from pathlib import Path

import pytest

from support.results import FAILURE, SAMPLES, TIE, poisoned
from tokspec.reports.records import SCHEMA, Finding
from tokspec.reports.storage import ResultError, dump, from_json, parse, to_json


def edited(change):
    data = json.loads(to_json(FAILURE))
    change(data)
    return json.dumps(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_result_survives_as_ascii(name):
    for result in (SAMPLES[name], poisoned(SAMPLES[name])):
        assert from_json(to_json(result).encode("ascii").decode()) == result


def test_any_record_survives():
    assert parse(Finding, json.loads(json.dumps(dump(TIE)))) == TIE


def test_the_frozen_file_of_schema_1_opens_with_nothing_lost():
    # Never write this file again: it stands for the results that users have kept.
    text = Path(__file__).with_name("schema-1.json").read_text()

    def holds(kept, written):
        if isinstance(written, dict):
            return all(holds(kept[key], value) for key, value in written.items())
        if isinstance(written, list):
            return all(holds(*pair) for pair in zip(kept, written, strict=True))
        return kept == written

    assert holds(dump(from_json(text)), json.loads(text))


def test_the_least_that_a_result_must_hold_opens():
    finding = {"id": "7c", "severity": "fault", "property": "agreement", "engine": "acme"}
    finding |= {"clause": "ADD-2", "text": "<think>", "cause": None}
    least = {"schema": 1, "verdict": "fail", "cases": 4, "seconds": 2, "findings": [finding]}
    result = from_json("\ufeff" + json.dumps(least))
    assert (result.exit_status, result.findings[0].text) == (1, "<think>")


def test_unknown_fields_are_passed_over():
    def grow(data):
        data["later"] = data["findings"][1]["cause"]["later"] = [1]

    assert from_json(edited(grow)) == FAILURE


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" \n", "is empty"),
        ("GGUF\x00", "is not JSON"),
        ("[" * 100000, "is not JSON"),
        ("[]", "no schema number"),
        ('{"version": "1.0", "model": {}}', "no schema number"),
        ('{"schema": true}', "no schema number"),
        ('{"schema": 1}', "missing required field `verdict`"),
        (to_json(FAILURE)[:900], "cut short"),
        (edited(lambda d: d.update(schema=SCHEMA + 1)), "upgrade tokspec"),
        (edited(lambda d: d.update(verdict="\x1b[2J")), "at `$.verdict`"),
        (edited(lambda d: d.update(cases=True)), "Expected `int`, got `bool` - at `$.cases`"),
        (edited(lambda d: d.update(seconds=float("nan"))), "at `$.seconds`"),
        (edited(lambda d: d.update(facts={"a\n": 1})), "Expected `str`, got `int` - at `$.facts"),
        (edited(lambda d: d["findings"][1].update(trace=None)), "at `$.findings[1].trace`"),
        (
            edited(lambda d: d["findings"][1]["actual"]["tokens"][0].update(hex="zz")),
            "at `$.findings[1].actual.tokens[0]`",
        ),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_file_gets_one_clear_line(text, complaint):
    with pytest.raises(ResultError) as raised:
        from_json(text)
    assert complaint in str(raised.value)
    assert str(raised.value).isprintable()
