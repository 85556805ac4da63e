"""Build `Finding` records from groups of wrong answers and from checks of the file."""

from dataclasses import asdict, replace

from tokspec.findings.ids import finding_id
from tokspec.findings.outcomes import LONGEST_TRACED, outcome, to_call, trace
from tokspec.findings.reproducers import with_reproducer
from tokspec.findings.results import proven_cause
from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import Answer, Failure, answer
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN
from tokspec.properties import invariants, round_trip
from tokspec.properties.cases import Case
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.diagnosis.shrinking import Effort, shrink
from tokspec.properties.file_checks import REACHABLE, FileChecks, about
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Cause, Finding, Impact, Outcome, Trigger

_MOST_EARLIER_CALLS = 20_000
_READABLE_UP_TO = 2000
_CUT_SHORT = "The run ended before this was fully shrunk and diagnosed."
_FAILURES = {
    "error": "gives an error where the spec has an answer",
    "crash": "crashes",
    "timeout": "does not answer in time",
    "malformed": "gives a reply that breaks the protocol",
}


def _expected(context: ModelContext, case: Case) -> Answer:
    mode, input = case.mode.reference_mode, case.input
    expected = answer(context.reference, mode, input)
    if case.size <= _READABLE_UP_TO and not isinstance(expected, Failure):
        if mode.operation.readable_answer(context.definition, input, *mode.values) != expected:
            raise RuntimeError(f"the reference's fast path is wrong on {input!r}")
    return expected


def _observation(group: FailureGroup) -> tuple[str, str, str]:
    """Return the property, the clause and what the engine does."""
    case = group.case
    if group.earlier is not None:
        again = "only after earlier calls" if group.earlier else "once, but not when asked again"
        what = _FAILURES.get(case.failure, "differs from the reference")
        return "determinism", "PROP-5", f"{what} {again}"
    if isinstance(case.actual, Failure):
        return "robustness", "PROP-6", _FAILURES[case.actual.kind]
    operation = case.mode.operation
    return operation.property_name, operation.clause, operation.mismatch


def write_up(context: ModelContext, engine: str, group: FailureGroup, excuse: str) -> Finding:
    """Return the record of `group`: a note if there is an `excuse`, else a fault."""
    case, found = group.case, group.cause
    property, clause, observed = _observation(group)
    expected = _expected(context, case)
    try:
        text = case.mode.operation.text_of(context.reference, case.input)
    except EncodeError:
        text = None
    earlier = (group.earlier or ())[-_MOST_EARLIER_CALLS:]
    remark = _CUT_SHORT if group.is_cut_short else group.remark
    traced = case.size <= LONGEST_TRACED
    return Finding(
        id=_id(context, engine, group),
        severity="note" if excuse else "fault",
        property=group.property or property,
        engine=engine,
        clause=found.clause if found else "PROP-7" if group.property == "growth" else clause,
        text=text,
        cause=found.as_record() if found else None,
        model=context.definition.source.name,
        summary=group.remark
        if group.property == "growth"
        else f"{engine} {observed}. {remark}".strip(),
        stage=found.stage if found else None,
        count=max(group.count, 1),
        call=to_call(case.mode, case.input),
        earlier_calls=tuple(to_call(*question) for question in earlier),
        expected=None
        if group.property == "growth"
        else outcome(context, "reference", case.mode.reference_mode, expected, case.actual),
        actual=None
        if group.property == "growth"
        else outcome(context, engine, case.mode, case.actual, expected),
        trace=trace(context.definition, case.mode, case.input) if traced else (),
        found_by=case.source,
        excuse=excuse,
        wrong_answers=group.digests,
        trigger=_trigger(group),
        split_from=_id(context, engine, group.split_from) if group.split_from else None,
        impact=Impact(**asdict(group.impact)) if group.impact else None,
    )


def _id(context: ModelContext, engine: str, group: FailureGroup) -> str:
    of_chat = group.cause.stage == "chat" if group.cause else group.case.mode.takes_chat
    return finding_id(context, engine, _key(group), of_chat=of_chat)


def _key(group: FailureGroup) -> str:
    if group.split_from:
        return f"{_key(group.split_from)} {group.case.input!a}"
    if group.cause:
        return group.cause.id
    return " ".join((group.property or _observation(group)[0], *group.case.symptom))


def _trigger(group: FailureGroup) -> Trigger | None:
    if (found := group.trigger) is None:
        return None
    return Trigger(
        description=found.description,
        examples=tuple(to_call(*question) for question in found.examples),
        near_misses=tuple(to_call(*question) for question in found.near_misses),
    )


def of_engine(
    investigator: Investigator, *, experiment: bool = True, digests: bool = False
) -> list[Finding]:
    """Return one finding for each cause. With `experiment` off, the engine is not asked again."""
    groups = investigator.groups(experiment=experiment, digests=digests)
    context, info = investigator.context, investigator.engine.info
    found = [write_up(context, investigator.name, *group) for group in groups]
    if info.is_other_model:
        return [replace(one, property="equivalence") for one in found]
    # A library's known deviation is worth filing. An allowed answer or a server's policy is not.
    allowed = {cause.id for cause in investigator.causes.all if cause.allowed}
    return [
        with_reproducer(context, info, one)
        if one.severity == "fault" or (info.library and proven_cause(one) not in allowed)
        else one
        for one in found
    ]


def of_file(context: ModelContext, file_checks: FileChecks) -> list[Finding]:
    return [
        _file_finding(context, name, *file_checks.seen[name]) for name in sorted(file_checks.seen)
    ]


def _file_finding(context: ModelContext, name: str, count: int, text: str) -> Finding:
    text = shrink(text, lambda texts: [name in about(context, t) for t in texts], Effort(100_000))
    mode = PLAIN if name in (REACHABLE, "no-control-from-plain") else ENCODE
    ids = context.ids(text, parse_special=mode.options["parse_special"])
    expected, actual = None, outcome(context, "reference", mode, ids, ids)
    if name in round_trip.LOSSES:
        property, cause = invariants.PROPERTIES["round-trip"], Cause(name, *round_trip.LOSSES[name])
    elif name == REACHABLE:
        property = invariants.PROPERTIES["no-control-from-plain"]
        cause = Cause(
            name, "model", "Plain text can yield a control id, as the model has its token"
        )
    else:
        property, cause = invariants.PROPERTIES[name], None
    if property.name == "round-trip":
        expected = Outcome("text", text=text)
        actual = outcome(context, "decoded", DECODE, context.reference.decode(ids), text)
    return Finding(
        id=finding_id(context, "", name),
        severity="note" if cause else "fault",
        property=property.name,
        engine="",
        clause=property.clause,
        text=text,
        cause=cause,
        model=context.definition.source.name,
        summary=f"{cause.title}."
        if cause
        else f"On this file it is not true that: {property.claim}.",
        count=count,
        call=to_call(mode, text),
        expected=expected,
        actual=actual,
        trace=trace(context.definition, mode, text),
        excuse="The tokenizer is made this way." if cause else "",
    )
