"""The JUnit XML view: a suite for each model, and a test case for each engine and finding.

It follows `junit-10.xsd` of Jenkins's xUnit plugin, as pytest does.
"""

from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from tokspec.reports import evidence, wording
from tokspec.reports.records import Checked, Finding, Result
from tokspec.reports.visible import inert

_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: Result) -> str:
    """Return XML that shows a failure or an error exactly when the verdict is not a pass."""
    run = f"tokspec {inert(result.command)}"
    suites: dict[str, list[Element]] = defaultdict(list)
    suites[run] = [_verdict(result), *map(_gap, wording.not_checked(result))]
    faulty = {(each.model, each.engine) for each in wording.of_kind(result.findings, "fault")}
    for engine in result.engines:
        if (engine.model, engine.name) not in faulty:
            suites[inert(engine.model) or run].append(_engine(engine))
    for finding in wording.in_order(result):
        suites[inert(finding.model) or run].append(_finding(result, finding))

    root = Element("testsuites", name="tokspec", time=f"{result.seconds:.3f}")
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", name=name)
        suite.set("time", f"{result.seconds if name == run else 0:.3f}")
        for case in cases:
            case.set("classname", name)
        suite.extend(cases)
        _count(suite)
    _count(root)
    del root.attrib["skipped"]  # the schema has it only for a suite
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="us-ascii").decode("ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _count(element: Element) -> None:
    element.set("tests", str(len(element.findall(".//testcase"))))
    for attribute, tag in _COUNTERS.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))


def _verdict(result: Result) -> Element:
    case = Element("testcase", name="verdict", time=f"{result.seconds:.3f}")
    sentence = wording.verdict_sentence(result)
    if result.verdict == "inconclusive":
        SubElement(case, "error", message=sentence, type="inconclusive")
    elif result.verdict == "fail":
        SubElement(case, "failure", message=sentence, type="verdict")
    elif result.partial:
        SubElement(case, "skipped", message=sentence)
    SubElement(case, "system-out").text = f"{sentence}\n{wording.effort(result)}"
    return case


def _gap(sentence: str) -> Element:
    case = Element("testcase", name=f"not checked: {sentence}")
    SubElement(case, "skipped", message=sentence)
    return case


def _engine(engine: Checked) -> Element:
    case = Element("testcase", name=f"{inert(engine.name)} has no fault")
    counts = (
        f"{wording.engine_label(engine)}, {engine.reads} {engine.role}: {engine.agreed:,} agreed, "
        f"{engine.diverged:,} diverged, {engine.unsupported:,} unsupported, "
        f"{engine.errored:,} errored"
    )
    if not engine.agreed:
        SubElement(case, "skipped", message=counts)
    SubElement(case, "system-out").text = counts
    return case


def _finding(result: Result, finding: Finding) -> Element:
    topic = finding.cause.id if finding.cause else finding.property
    name = " ".join(filter(None, [finding.engine, finding.clause, topic, f"[{finding.id}]"]))
    case = Element("testcase", name=inert(name))
    report, kind = evidence.plain_report(result, finding), wording.kind(finding)
    if kind == "fault":
        failure = SubElement(case, "failure", message=wording.title(finding))
        failure.set("type", inert(finding.clause or finding.property))
        failure.text = report
        return case
    if kind == "note":
        SubElement(case, "skipped", message=f"note: {wording.title(finding)}")
    SubElement(case, "system-out").text = report
    return case
