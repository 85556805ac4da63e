"""Look for a violation of one property with Hypothesis, and report it as `check` would."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.database import ExampleDatabase

from tokspec.findings import property_rows, results
from tokspec.findings.baseline import Baseline
from tokspec.findings.build import of_engine, write_up
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import NOT_ASKED, Case, explains, is_wrong
from tokspec.properties.compare import Asked, EngineComparison
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.inputs import strategies
from tokspec.properties.invariants import Property
from tokspec.properties.unanswered import UnansweredRecorder
from tokspec.reports.records import Finding, PropertyRow, Result
from tokspec.runner.result_builder import build_result, describe_model
from tokspec.runner.runner import Runner

_REMEMBERED_CALLS = 2000
_COSTLY_SHRINKS = {"timeout": 0, "crash": 15, "malformed": 15}


class _Violation(Exception):
    """Tells Hypothesis that a text fails."""


class _PrefixedDatabase(ExampleDatabase):
    """One test's part of a database. Hypothesis keys by function, and all our tests share one."""

    def __init__(self, whole: ExampleDatabase, name: str) -> None:
        super().__init__()
        self._whole, self._prefix = whole, f"tokspec {name}\0".encode()

    def save(self, key: bytes, value: bytes) -> None:
        self._whole.save(self._prefix + key, value)

    def fetch(self, key: bytes) -> Iterable[bytes]:
        return self._whole.fetch(self._prefix + key)

    def delete(self, key: bytes, value: bytes) -> None:
        self._whole.delete(self._prefix + key, value)


class _RecordingEngine:
    """An engine whose calls are counted and kept, in case an answer depends on earlier ones."""

    def __init__(self, engine: Engine, recorder: UnansweredRecorder, counts: Counter[str]) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._engine, self._recorder, self.counts = engine, recorder, counts
        self.calls: deque[Asked] = deque(maxlen=_REMEMBERED_CALLS)

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        self.calls.append((mode, inputs))
        answers = self._engine.ask(mode, inputs)
        for input, answer in zip(inputs, answers, strict=True):
            if isinstance(answer, Failure) and answer.kind in NOT_ASKED:
                self.counts["unsupported"] += 1
                # Some properties ask in a mode without looking whether the engine offers it.
                if not self.info.refusal(mode):
                    self._recorder.declined(mode, input, answer)
            else:
                self.counts["agreed"] += 1  # until a property finds it wrong
                self._recorder.answered(mode)
        return answers


class PropertySearch:
    """One property of one engine. Notes and known faults are passed over, and it goes on."""

    def __init__(self, runner: Runner, baseline: Baseline) -> None:
        self._runner, self._context, self._baseline = runner, runner.context, baseline
        ((name, self._engine),) = runner.engines.items()
        self._role, self._tally = runner.engine_set.roles[name], runner.totals.tallies[name]
        accepted, unanswered = runner.engine_set.job.accept_declined, self._tally.unanswered
        recorder = UnansweredRecorder(self._context, accepted, "hypothesis", unanswered)
        self._recording = _RecordingEngine(self._engine, recorder, self._tally.counts)
        self._models = (describe_model(self._context.definition),)
        self._investigator = self._fresh()
        self._excused = self._investigator.causes.predictor
        """Predicts the answers that are wrong and known to be no fault."""
        self._accepted: list[Case] = []
        """The cases of findings that the baseline accepts and no cause predicts."""
        self._met_accepted = False
        self._passed_over: dict[tuple[str, str], Finding] = {}
        self._verdicts: dict[str, Case | None] = {}
        self._judged: list[str] = []
        """The texts about which the engine gave some answer."""
        self._failed: list[Case] = []
        self._shrank_to_known = False
        self.smallest: str | None = None
        """The text that Hypothesis ended with."""

    def _fresh(self) -> Investigator:
        return Investigator(self._context, self._engine, self._engine.info.name, self._role)

    def run(self, property: Property, examples: int, key: str) -> Result:
        """`key` tells this test from others in the example database."""
        began, inherited = monotonic(), settings()

        @settings(
            max_examples=examples,
            database=inherited.database and _PrefixedDatabase(inherited.database, key),
            deadline=None,
            phases=[phase for phase in inherited.phases if phase != Phase.explain],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(getattr(strategies, property.strategy)(self._context))
        def holds(text: str) -> None:
            # A text is judged once, so that an engine with state cannot make the test flaky.
            if text not in self._verdicts:
                declined, asked = self._tally.counts["unsupported"], self._tally.counts.total()
                self._verdicts[text] = self._violation(property, text)
                declined = self._tally.counts["unsupported"] - declined
                if self._tally.counts.total() - asked > declined:
                    self._judged.append(text)
            if self._verdicts[text]:
                self.smallest = text
                raise _Violation

        with suppress(_Violation):
            holds()
        if self.smallest is not None and (case := self._verdicts[self.smallest]):
            if case is not self._failed[0]:
                self._investigate(case)
        return self._result(monotonic() - began, self._row(property))

    def _row(self, property: Property) -> PropertyRow:
        context, info = self._context, self._engine.info
        judged = [text for text in self._judged if property.applies(context, text)]
        counts = self._tally.properties
        counts.inputs[property.name] = len(judged)
        if self.smallest is not None:
            counts.failing[property.name] = sum(map(bool, self._verdicts.values()))
            counts.examples[property.name] = self.smallest
        name = "equivalence" if info.is_other_model else property.name
        rows = (row for row in property_rows.planned(context, [info]) if row.name == name)
        return next(property_rows.counted(rows, {info.name: self._tally}))

    def _violation(self, property: Property, text: str) -> Case | None:
        failure = self._failed[0].failure if self._failed else ""
        if len(self._failed) > _COSTLY_SHRINKS.get(failure, len(self._failed)):
            return None  # each costs a restart or a timeout, and the finding is shrunk already
        for case in property.violations(self._context, self._recording, text):
            case = replace(case, source="hypothesis")
            # Where the reference breaks a property too, the file is to blame; the sweeps say so.
            if is_wrong(self._context.reference, case):
                self._recording.counts["agreed"] -= 1
                self._recording.counts["errored" if case.failure else "diverged"] += 1
                judge = self._is_same_fault if self._failed else self._is_fault
                if not self._is_known(case) and judge(case):
                    self._failed.append(case)
                    return case
                if rest := self._without_accepted(text):
                    self._met_accepted = True
                    return self._violation(property, rest)
        return None

    def _without_accepted(self, text: str) -> str:
        """Return the rest of a text that holds an accepted input: it may hold another fault."""
        inputs = (one.input for one in self._accepted if one.mode.takes_text)
        held = next((input for input in inputs if input and input in text), None)
        return text.replace(held, "") if held else ""

    def _is_known(self, case: Case) -> bool:
        return explains(self._excused, case) or any(
            one.failure == case.failure and case.contains(one) for one in self._accepted
        )

    def _is_same_fault(self, case: Case) -> bool:
        """Keep shrinking from slipping to another cause, which may be a note or a known fault."""
        if explains(self._investigator.causes.predictor, self._failed[0]):
            return explains(self._investigator.causes.predictor, case)
        return case.symptom == self._failed[0].symptom

    def _investigate(self, case: Case) -> None:
        self._investigator.take(
            EngineComparison(disagreements=[case], calls=[*self._recording.calls])
        )

    def _findings(self, *, experiment: bool) -> tuple[Finding, ...]:
        # A search ends at its first fault, so how often it met one says nothing.
        found = (
            replace(finding, count=1, wrong_answers=())
            for finding in of_engine(self._investigator, experiment=experiment)
        )
        rows = self._runner.engine_rows()
        result = build_result("check", found, models=self._models, engines=rows)
        return self._baseline.apply(result).findings

    def _predictor_without(self, faults: Iterable[Finding]) -> Tokenizer:
        blamed = {one.cause.id for one in faults if one.cause}
        rest = [one for one in self._investigator.causes.all if one.id not in blamed]
        return apply_variations(self._context.definition, rest)

    def _is_fault(self, case: Case) -> bool:
        self._investigate(case)
        found = self._findings(experiment=False)
        self._excused = self._predictor_without(results.faults(found))
        if results.faults(found):
            return not self._is_known(case)  # diagnosing a known fault can turn up a new one
        if not self._investigator.undiagnosed_groups:
            return False
        self._accepted += [group.case for group in self._investigator.undiagnosed_groups]
        if not self._is_known(case):
            # It only shrank to a known input, as another fault with the same symptom can.
            whole, self._baseline = self._baseline, self._baseline.without_counted()
            if results.faults(self._findings(experiment=False)):
                self._shrank_to_known = True
                return True
            self._baseline = whole
        # Whatever else nothing explains would be folded into these, and accepted with them.
        self._passed_over |= {(one.id, one.severity): one for one in found}
        self._investigator = self._fresh()
        return False

    def _result(self, seconds: float, row: PropertyRow) -> Result:
        latest = {(one.id, one.severity): one for one in self._findings(experiment=True)}
        if self._shrank_to_known and (case := self._verdicts[self.smallest or ""]):
            own = write_up(self._context, self._engine.info.name, FailureGroup(case), "")
            latest = {key: one for key, one in latest.items() if results.proven_cause(one)}
            latest[own.id, own.severity] = own
        name = self._engine.info.name
        gaps = [*self._tally.unanswered.not_checked(name)]
        if self._met_accepted:
            gaps.append(
                "Drawn texts that hold the input of a baselined finding without a cause were "
                "judged without that part; the sweeps compare such answers with the baseline's."
            )
        return build_result(
            "check",
            (self._passed_over | latest).values(),
            cases=len(self._verdicts),
            seconds=seconds,
            why_incomplete=self._tally.why_incomplete(name),
            models=self._models,
            engines=self._runner.engine_rows(),
            properties=[row],
            not_checked=tuple(gaps),
        )
