"""The JUnit view is valid, and a JUnit reader understands it."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from support.results import CAMPAIGN, INCONCLUSIVE, PASS, SAMPLES, TIE, poisoned
from tokspec.reports import junit

# The part that we use of what `junit-10.xsd`, of Jenkins's xUnit plugin, allows.
# By element: the attributes that it needs, those that it may have, and its children.
ALLOWED = {
    "testsuites": ("", "name time tests failures errors", "testsuite"),
    "testsuite": ("name tests failures errors", "time skipped timestamp", "testcase"),
    "testcase": ("name", "classname time", "failure error skipped system-out"),
    "failure": ("", "type message", ""),
    "error": ("", "type message", ""),
    "skipped": ("", "type message", ""),
    "system-out": ("", "", ""),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_it_holds_only_what_the_schema_allows(name):
    root = ElementTree.fromstring(junit.render(replace(poisoned(SAMPLES[name]), seconds=1e5 / 3)))
    assert root.tag == "testsuites"
    for element in root.iter():
        needed, optional, children = (set(words.split()) for words in ALLOWED[element.tag])
        assert needed <= element.attrib.keys() <= needed | optional
        assert {child.tag for child in element} <= children
        assert re.fullmatch(r"\d+(\.\d{1,3})?", element.get("time", "0"))
        assert not children or not (element.text or "").strip()


def read(result):
    return JUnitXml.fromstring(junit.render(result).encode())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_reader_counts_what_the_file_states(name):
    def counts():
        return [(one.tests, one.failures, one.errors, one.skipped) for one in (report, *report)]

    report = read(poisoned(SAMPLES[name]))
    stated = counts()
    report.update_statistics()
    assert counts() == stated
    assert (report.failures + report.errors == 0) == (SAMPLES[name].verdict == "pass")


def test_a_reader_sees_faults_notes_and_an_incomplete_run():
    def outcomes(result):
        return {case.name: case.result for suite in read(result) for case in suite}

    found = outcomes(CAMPAIGN)
    (fault,) = found["acme BPE-2 rightmost-tie [7c1e09ab]"]
    assert (type(fault), fault.type, TIE.replay in fault.text) == (Failure, "BPE-2", True)
    assert [*map(type, found["hf UNI-2 unicode-version [5ce30151]"])] == [Skipped]
    assert [*map(type, outcomes(INCONCLUSIVE)["verdict"])] == [Error]
    assert outcomes(PASS)["verdict"] == []
