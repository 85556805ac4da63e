"""Put a recorded finding to an engine again."""

from collections.abc import Sequence
from dataclasses import replace

from tokspec.findings import results
from tokspec.findings.build import of_engine, of_file, write_up
from tokspec.findings.outcomes import from_call
from tokspec.impl.errors import UsageError
from tokspec.oracles.engine import Engine, Role
from tokspec.properties.cases import Case, Question, ask_in_order, comparable, explains, predict
from tokspec.properties.compare import EngineComparison
from tokspec.properties.diagnosis import growth
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.invariants import WITHOUT_THE_REFERENCE
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Call, Finding

_SHORTEST_TIMED = 16_384


def question(call: Call) -> Question:
    """As `from_call`, for a record that anyone may have written."""
    try:
        mode, input = from_call(call)
        if isinstance(input, str):
            input.encode()
    except (TypeError, UnicodeEncodeError):
        raise UsageError("a recorded call has an unknown option or a lone surrogate") from None
    takes = {"encode": str, "decode": tuple, "stream": tuple}
    if type(input) is not takes.get(mode.op):
        raise UsageError("a recorded call must encode a text, or decode or stream ids")
    return mode, input


def ask_again(engine: Engine, call: Call, earlier: Sequence[Call] = ()) -> Case:
    """Return what a fresh engine says to `call`, after the earlier ones."""
    questions = [question(one) for one in (*earlier, call)]
    engine.restart()
    return Case(*questions[-1], ask_in_order(engine, questions)[-1], "replay")


def replay(
    context: ModelContext, engine: Engine | None, finding: Finding, role: Role = "subject"
) -> Finding:
    """Return the finding as things stand, under the same id.

    Its status is `still failing`, `fixed`, or None if the engine's answer shows neither; the
    summary then says why. A finding about the file itself needs no engine.
    """
    if finding.call is None:
        return _undecided(finding, "It records no call that could be made again.")
    if engine is None:
        return _on_the_file(context, finding, question(finding.call)[1])
    if finding.property == "growth":
        return _timed(context, engine, finding)
    case = ask_again(engine, finding.call, finding.earlier_calls)
    if not comparable(predict(context.reference, case.mode, case.input), case.actual):
        return _undecided(finding, "The engine or the reference has no answer to this call.")
    if explains(context.reference, case):
        if finding.property == "determinism" and not finding.earlier_calls:
            return _undecided(finding, "It is right now, but it also was just after it went wrong.")
        return _fixed(finding, "It now gives the reference's answer.")
    now = write_up(context, finding.engine, FailureGroup(case), "")
    if finding.earlier_calls or case.failure or _answers(now) == _answers(finding):
        return _still(finding, now)
    return _diagnosed(context, engine, finding, role, case)


def _answers(finding: Finding) -> object:
    return finding.expected, finding.actual and replace(finding.actual, who="", stderr="")


def _still(finding: Finding, now: Finding) -> Finding:
    if results.failure_kind(now) not in ("", results.failure_kind(finding)):
        # It fails in a new way, which the old cause does not explain.
        return replace(now, id=finding.id, replay=finding.replay, status="still failing")
    return replace(finding, expected=now.expected, actual=now.actual, status="still failing")


def _diagnosed(
    context: ModelContext, engine: Engine, finding: Finding, role: Role, case: Case
) -> Finding:
    """The answer is neither the right one nor the recorded one, so the old cause may not hold."""
    investigator = Investigator(context, engine, finding.engine, role)
    investigator.take(EngineComparison(disagreements=[case]))
    found = results.faults(of_engine(investigator))
    if not found:
        return _fixed(finding, "It now differs only in a way that is allowed.")
    first = next((one for one in found if one.cause and one.cause == finding.cause), found[0])
    summary = f"{first.summary} Its answer is not the one that was recorded."
    return replace(
        first, id=finding.id, replay=finding.replay, summary=summary, status="still failing"
    )


def _timed(context: ModelContext, engine: Engine, finding: Finding) -> Finding:
    assert finding.call
    case = ask_again(engine, finding.call)
    if not comparable([], case.actual):
        return _undecided(finding, "The engine has no answer to this call.")
    # A faster machine needs a longer text before the time can be measured at all.
    found = growth.measure(context, engine, max(2 * len(case.input), _SHORTEST_TIMED))
    if found:
        summary = (
            f"{len(found.text):,} characters take {found.seconds:.1f} s, "
            f"{found.ratio:.0f} times as long as a sixteenth of them."
        )
        return replace(finding, summary=summary, status="still failing")
    if case.failure:
        return _still(finding, write_up(context, finding.engine, FailureGroup(case), ""))
    return _fixed(finding, "Its time is now in step with the length of the text.")


def _on_the_file(context: ModelContext, finding: Finding, text: object) -> Finding:
    if not isinstance(text, str) or finding.property not in WITHOUT_THE_REFERENCE:
        return _undecided(finding, "It is about files; run the command that found it again.")
    file_checks = FileChecks()
    file_checks.observe(context, [text])
    kind = (finding.property, finding.severity)
    if any((one.property, one.severity) == kind for one in of_file(context, file_checks)):
        return replace(finding, status="still failing")
    return _fixed(finding, "The file no longer breaks this property.")


def _fixed(finding: Finding, summary: str) -> Finding:
    return replace(finding, summary=summary, status="fixed")


def _undecided(finding: Finding, summary: str) -> Finding:
    return replace(finding, summary=summary, status=None)
