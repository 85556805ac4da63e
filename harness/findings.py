"""Write up what was found about an engine, or about the file."""

from hashlib import sha256

from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import DECODE, ENCODE, PLAIN, Answer, Failure, Mode, answer
from tokspec.oracles.variation import Variation
from tokspec.outcomes import LONGEST_TRACED, outcome, to_call, trace
from tokspec.properties import claims, round_trip
from tokspec.properties.cases import Case
from tokspec.properties.investigation import Investigator
from tokspec.properties.leads import Lead
from tokspec.properties.remarks import REACHABLE, Remarks, about
from tokspec.properties.shrinking import Effort, shrink
from tokspec.properties.traits import Traits
from tokspec.reports.records import Cause, Finding, Outcome

_MOST_EARLIER_CALLS = 20_000
_READABLE_UP_TO = 2000
_FAILURES = {
    "error": "gives an error where the spec has an answer",
    "crash": "crashes",
    "timeout": "does not answer in time",
    "malformed": "gives a reply that breaks the protocol",
}


def finding_id(traits: Traits, engine: str, key: str) -> str:
    """Return an id that depends on the file, the engine and the cause, but not on the run."""
    named = "\0".join((traits.definition.source.sha256, engine, key))
    return sha256(named.encode(errors="replace")).hexdigest()[:8]


def _expected(traits: Traits, case: Case) -> Answer:
    mode, input = case.mode, case.input
    if mode.op == "stream":
        mode = Mode("decode", skip_special=mode.skip_special)
    expected = answer(traits.reference, mode, input)
    if len(input) <= _READABLE_UP_TO and not isinstance(expected, Failure):
        readable = reference.encode if isinstance(input, str) else reference.decode
        if readable(traits.definition, input, **mode.options) != expected:  # type: ignore[arg-type]
            raise RuntimeError(f"the reference's fast path is wrong on {input!r}")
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


def cause_of(found: Variation) -> Cause:
    return Cause(found.id, found.stage, found.title, found.fix, found.detail, found.instances)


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
        cause=cause_of(found) if found else None,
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
        wrong_answers=lead.digests,
    )


def of_engine(
    investigator: Investigator, *, experiment: bool = True, digests: bool = False
) -> list[Finding]:
    """Return one finding for each cause. With `experiment` off, the engine is not asked again."""
    leads = investigator.leads(experiment=experiment, digests=digests)
    return [write_up(investigator.traits, investigator.name, *lead) for lead in leads]


def of_file(traits: Traits, remarks: Remarks) -> list[Finding]:
    return [_remark(traits, name, *remarks.seen[name]) for name in sorted(remarks.seen)]


def _remark(traits: Traits, name: str, count: int, text: str) -> Finding:
    text = shrink(text, lambda texts: [name in about(traits, t) for t in texts], Effort(100_000))
    mode = PLAIN if name in (REACHABLE, "no-control-from-plain") else ENCODE
    ids = traits.ids(text, parse_special=mode.parse_special)
    expected, actual = None, outcome(traits, "reference", mode, ids, ids)
    if name in round_trip.LOSSES:
        property, cause = claims.PROPERTIES["round-trip"], Cause(name, *round_trip.LOSSES[name])
    elif name == REACHABLE:
        property = claims.PROPERTIES["no-control-from-plain"]
        cause = Cause(
            name, "model", "Plain text can yield a control id, as the model has its token"
        )
    else:
        property, cause = claims.PROPERTIES[name], None
    if property.name == "round-trip":
        expected = Outcome("text", text=text)
        actual = outcome(traits, "decoded", DECODE, traits.reference.decode(ids), text)
    return Finding(
        id=finding_id(traits, "", name),
        severity="note" if cause else "fault",
        property=property.name,
        engine="",
        clause=property.clause,
        text=text,
        cause=cause,
        model=traits.definition.source.name,
        summary=f"{cause.title}."
        if cause
        else f"On this file it is not true that: {property.claim}.",
        count=count,
        call=to_call(mode, text),
        expected=expected,
        actual=actual,
        trace=trace(traits.definition, mode, text),
        excuse="The tokenizer is made this way." if cause else "",
    )
