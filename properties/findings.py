"""Write up what was found about one engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import Answer, Failure, Mode, answer
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, Question
from tokspec.properties.outcomes import LONGEST_TRACED, outcome, to_call, trace
from tokspec.properties.traits import Traits
from tokspec.reports.records import Cause, Finding

_MOST_EARLIER_CALLS = 20_000
_READABLE_UP_TO = 2000
_FAILURES = {
    "error": "gives an error where the spec has an answer",
    "crash": "crashes",
    "timeout": "does not answer in time",
    "malformed": "gives a reply that breaks the protocol",
}


@dataclass
class Lead:
    """Disagreements that are taken to be one: a shrunk one, and how many there were."""

    case: Case
    cause: Variation | None = None
    count: int = 0
    earlier: Sequence[Question] | None = None
    """Set if a fresh engine is right: the calls after which it is not, as far as they are known."""
    remark: str = ""
    property: str = ""


def finding_id(traits: Traits, engine: str, key: str) -> str:
    """Return an id that depends on the file, the engine and the cause, but not on the run."""
    named = "\0".join((traits.definition.source.sha256, engine, key))
    return sha256(named.encode(errors="replace")).hexdigest()[:8]


def _expected(traits: Traits, case: Case) -> Answer:
    mode, input = case.mode, case.input
    if mode.op == "stream":
        mode = Mode("decode", skip_special=mode.skip_special)
    expected = answer(traits.reference, mode, input)
    if isinstance(input, str) and len(input) <= _READABLE_UP_TO and isinstance(expected, list):
        readable = reference.encode(traits.definition, input, **mode.options)  # type: ignore[arg-type]
        assert readable == expected, f"the reference's fast path is wrong on {input!r}"
    return expected


def _observation(lead: Lead) -> tuple[str, str, str]:
    """Return the property, the clause and what the engine does."""
    case = lead.case
    if lead.earlier is not None:
        again = "only after earlier calls" if lead.earlier else "once, but not when asked again"
        what = _FAILURES.get(case.failure, "differs from the reference")
        return "determinism", "PROP-5", f"{what} {again}"
    if isinstance(case.actual, Failure):
        return "robustness", "PROP-6", _FAILURES[case.actual.kind]
    if case.mode.op == "stream":
        return "streaming", "DEC-11", "streams chunks that do not join to the decoded text"
    if case.mode.op == "decode":
        return "agreement", "DEC-1", "decodes to other text than the reference"
    return "agreement", "IN-2", "gives other ids than the reference"


def write_up(traits: Traits, engine: str, lead: Lead, excuse: str) -> Finding:
    """Return the record of `lead`: a note if there is an `excuse`, else a fault."""
    case, found = lead.case, lead.cause
    property, clause, observed = _observation(lead)
    expected = _expected(traits, case)
    try:
        text = case.input if isinstance(case.input, str) else traits.reference.decode(case.input)
    except EncodeError:
        text = None
    key = found.id if found else " ".join((lead.property or property, *case.symptom))
    earlier = (lead.earlier or ())[-_MOST_EARLIER_CALLS:]
    traced = len(case.input) <= LONGEST_TRACED
    return Finding(
        id=finding_id(traits, engine, key),
        severity="note" if excuse else "fault",
        property=lead.property or property,
        engine=engine,
        clause=found.clause if found else "PROP-7" if lead.property == "growth" else clause,
        text=text,
        cause=Cause(found.id, found.stage, found.title, found.fix, found.detail) if found else None,
        model=traits.definition.source.name,
        summary=lead.remark
        if lead.property == "growth"
        else f"{engine} {observed}. {lead.remark}".strip(),
        stage=found.stage if found else None,
        count=max(lead.count, 1),
        call=to_call(case.mode, case.input),
        earlier_calls=tuple(to_call(*question) for question in earlier),
        expected=None
        if lead.property == "growth"
        else outcome(traits, "reference", case.mode, expected, case.actual),
        actual=None
        if lead.property == "growth"
        else outcome(traits, engine, case.mode, case.actual, expected),
        trace=trace(traits.definition, case.mode, case.input) if traced else (),
        found_by=case.source,
        excuse=excuse,
    )
