"""Put a recorded finding to an engine again, for `replay` and at the start of a campaign."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tokspec.findings import results
from tokspec.findings.build import of_engine, of_file, write_up
from tokspec.findings.outcomes import from_call
from tokspec.oracles.engine import Engine, Role
from tokspec.properties.cases import Case, ask_in_order, is_wrong, judge, predict
from tokspec.properties.compare import EngineComparison
from tokspec.properties.diagnosis import growth
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.invariants import WITHOUT_THE_REFERENCE
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Call, Finding

_TIMINGS_TO_CLEAR = 3
_SUMMARIES = {
    "fixed": "It now gives the reference's answer.",
    "intermittent": "It is right now, but it also was just after it went wrong.",
    "unanswered": "The engine or the reference has no answer to this call.",
}


@dataclass(frozen=True)
class Recheck:
    """What a recorded finding's call shows now."""

    state: Literal["failing", "fixed", "intermittent", "unanswered"]
    """One right answer cannot clear a finding that is `intermittent`."""
    case: Case
    slow: growth.Growth | None = None


class Replayer:
    """Puts recorded calls to an engine, each once, since a hang costs as much every time."""

    def __init__(self, context: ModelContext, engine: Engine) -> None:
        self._context, self._engine = context, engine
        self._cases: dict[object, Case] = {}

    def ask(self, call: Call, earlier: Sequence[Call] | None, source: str) -> Case:
        """Return the answer to `call`. Any `earlier` calls go first, to a fresh engine."""
        questions = tuple(map(from_call, (*(earlier or ()), call)))
        if questions not in self._cases:
            if earlier:
                self._engine.restart()
            self._cases[questions] = Case(*questions[-1], ask_in_order(self._engine, questions)[-1])
            if earlier:
                self._engine.restart()
        return replace(self._cases[questions], source=source)

    def recheck(self, finding: Finding) -> Recheck:
        assert finding.call
        case = self.ask(finding.call, finding.earlier_calls, finding.found_by)
        expected = predict(self._context.reference, case.mode, case.input)
        if judge(case.mode, expected, case.actual) == "unsupported":
            return Recheck("unanswered", case)
        if finding.property == "growth":
            # A busy machine can hide slowness, and a faster one needs a longer text to show it.
            longest = max(2 * case.size, growth.LONGEST_TIMED["standard"])
            for _ in range(_TIMINGS_TO_CLEAR):
                if slow := growth.measure(self._context, self._engine, longest):
                    return Recheck("failing", case, slow)
            return Recheck("failing" if case.failure else "fixed", case)
        if is_wrong(self._context.reference, case):
            return Recheck("failing", case)
        unrepeatable = finding.property == "determinism" and not finding.earlier_calls
        return Recheck("intermittent" if unrepeatable else "fixed", case)


def recheck_file(context: ModelContext, finding: Finding) -> list[Finding]:
    """Return what the text of a finding about the file now shows of the same property."""
    file_checks = FileChecks()
    file_checks.observe(context, [finding.text or ""])
    return [one for one in of_file(context, file_checks) if one.property == finding.property]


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
        return _on_the_file(context, finding, from_call(finding.call)[1])
    found = Replayer(context, engine).recheck(finding)
    if found.slow:
        return replace(finding, summary=found.slow.describe(finding.engine), status="still failing")
    if found.state == "fixed" and finding.property == "growth":
        return _fixed(finding, "Its time is now in step with the length of the text.")
    if found.state != "failing":
        return (_fixed if found.state == "fixed" else _undecided)(finding, _SUMMARIES[found.state])
    now = write_up(context, finding.engine, FailureGroup(found.case), "")
    if finding.earlier_calls or found.case.failure or _answers(now) == _answers(finding):
        return _still(finding, now)
    return _diagnosed(Investigator(context, engine, finding.engine, role), finding, found.case)


def _answers(finding: Finding) -> object:
    return finding.expected, finding.actual and replace(finding.actual, who="", stderr="")


def _still(finding: Finding, now: Finding) -> Finding:
    if results.failure_kind(now) not in ("", results.failure_kind(finding)):
        # It fails in a new way, which the old cause does not explain.
        return replace(now, id=finding.id, replay=finding.replay, status="still failing")
    return replace(finding, expected=now.expected, actual=now.actual, status="still failing")


def _diagnosed(investigator: Investigator, finding: Finding, case: Case) -> Finding:
    """The answer is neither the right one nor the recorded one, so the old cause may not hold."""
    investigator.take(EngineComparison(disagreements=[case]))
    found = results.faults(of_engine(investigator))
    if not found:
        return _fixed(finding, "It now differs only in a way that is allowed.")
    first = next((one for one in found if one.cause and one.cause == finding.cause), found[0])
    summary = f"{first.summary} Its answer is not the one that was recorded."
    return replace(
        first, id=finding.id, replay=finding.replay, summary=summary, status="still failing"
    )


def _on_the_file(context: ModelContext, finding: Finding, text: str) -> Finding:
    if finding.text != text or finding.property not in WITHOUT_THE_REFERENCE:
        return _undecided(finding, "It is about files; run the command that found it again.")
    if any(one.severity == finding.severity for one in recheck_file(context, finding)):
        return replace(finding, status="still failing")
    return _fixed(finding, "The file no longer breaks this property.")


def _fixed(finding: Finding, summary: str) -> Finding:
    return replace(finding, summary=summary, status="fixed")


def _undecided(finding: Finding, summary: str) -> Finding:
    return replace(finding, summary=summary, status=None)
