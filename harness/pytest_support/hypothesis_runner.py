"""Look for a breach of one property with Hypothesis, and report it as `check` would."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.database import ExampleDatabase

from tokspec.findings import results
from tokspec.findings.baseline import Baseline
from tokspec.findings.build import of_engine, write_up
from tokspec.findings.verdicts import concluded
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import CAPABILITIES, Answer, Engine, Failure, Input, Mode, Role
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import NOT_ASKED, Case, comparable, contains, explains, predict
from tokspec.properties.compare import Asked, EngineComparison
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.inputs import strategies
from tokspec.properties.invariants import Property
from tokspec.properties.model_context import ModelContext
from tokspec.properties.unanswered import Unanswered, UnansweredRecorder
from tokspec.reports.records import Checked, Finding, ModelInfo, Result
from tokspec.runner.runner import version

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

    def __init__(self, engine: Engine, recorder: UnansweredRecorder) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._engine, self.recorder = engine, recorder
        self.calls: deque[Asked] = deque(maxlen=_REMEMBERED_CALLS)
        self.counts: Counter[str] = Counter()

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        self.calls.append((mode, inputs))
        answers = self._engine.ask(mode, inputs)
        for input, answer in zip(inputs, answers, strict=True):
            if isinstance(answer, Failure) and answer.kind in NOT_ASKED:
                self.counts["unsupported"] += 1
                # Some properties ask in a mode without looking whether the engine offers it.
                if not self.info.refusal(mode):
                    self.recorder.declined(mode, input, answer)
            else:
                self.counts["answered"] += 1
                self.recorder.answered(mode)
        return answers


class PropertySearch:
    """One property of one engine. Notes and known faults are passed over, and it goes on."""

    def __init__(
        self,
        context: ModelContext,
        model: ModelInfo,
        engine: Engine,
        role: Role,
        baseline: Baseline,
        accept_declined: Sequence[str] = (),
    ) -> None:
        self._context, self._engine, self._baseline = context, engine, baseline
        recorder = UnansweredRecorder(context, accept_declined, "hypothesis", Unanswered())
        self._role, self._watched = role, _RecordingEngine(engine, recorder)
        info = engine.info
        can = tuple(one for one in CAPABILITIES if one in info.can)
        seat = Checked(model.name, info.name, info.spec, info.version, role, info.reads, can)
        self._frame = Result("check", "pass", 0, 0.0, models=(model,), engines=(seat,))
        self._investigator = self._fresh()
        self._excused = self._investigator.causes.predictor
        """Predicts the answers that are wrong and known to be no fault."""
        self._pinned: list[Case] = []
        """The cases of findings that the baseline accepts and no predictor predicts."""
        self._met_pinned = False
        self._passed_over: dict[tuple[str, str], Finding] = {}
        self._verdicts: dict[str, Case | None] = {}
        self._failed: list[Case] = []
        self._slipped = False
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
                self._verdicts[text] = self._violation(property, text)
            if self._verdicts[text]:
                self.smallest = text
                raise _Violation

        with suppress(_Violation):
            holds()
        if self.smallest is not None and (case := self._verdicts[self.smallest]):
            if case is not self._failed[0]:
                self._file(case)
        return self._result(monotonic() - began)

    def _violation(self, property: Property, text: str) -> Case | None:
        failure = self._failed[0].failure if self._failed else ""
        if len(self._failed) > _COSTLY_SHRINKS.get(failure, len(self._failed)):
            return None  # each costs a restart or a timeout, and the finding is shrunk already
        for case in property.violations(self._context, self._watched, text):
            case = replace(case, source="hypothesis")
            if self._is_wrong(case):
                self._watched.counts["errored" if case.failure else "diverged"] += 1
                judge = self._is_same_fault if self._failed else self._is_fault
                if not self._is_known(case) and judge(case):
                    self._failed.append(case)
                    return case
                if rest := self._without_pinned(text):
                    self._met_pinned = True
                    return self._violation(property, rest)
        return None

    def _without_pinned(self, text: str) -> str:
        """Return the rest of a text that holds an accepted input: it may hold another fault."""
        inputs = (one.input for one in self._pinned if isinstance(one.input, str))
        held = next((input for input in inputs if contains(text, input)), None)
        return text.replace(held, "") if held else ""

    def _is_wrong(self, case: Case) -> bool:
        """Where the reference breaks a property too, the file is to blame; the sweeps say so."""
        reference = self._context.reference
        right = predict(reference, case.mode, case.input)
        return comparable(right, case.actual) and not explains(reference, case)

    def _is_known(self, case: Case) -> bool:
        return explains(self._excused, case) or any(
            one.failure == case.failure
            and (one.input == case.input or contains(case.input, one.input))
            for one in self._pinned
        )

    def _is_same_fault(self, case: Case) -> bool:
        """Keep shrinking from slipping to another cause, which may be a note or a known fault."""
        if explains(self._investigator.causes.predictor, self._failed[0]):
            return explains(self._investigator.causes.predictor, case)
        return case.symptom == self._failed[0].symptom

    def _file(self, case: Case) -> None:
        self._investigator.take(
            EngineComparison(disagreements=[case], calls=[*self._watched.calls])
        )

    def _findings(self, *, experiment: bool) -> tuple[Finding, ...]:
        # A search ends at its first fault, so how often it met one says nothing.
        found = (
            replace(finding, count=1, wrong_answers=())
            for finding in of_engine(self._investigator, experiment=experiment)
        )
        return self._baseline.apply(replace(self._frame, findings=tuple(found))).findings

    def _predictor_without(self, faults: Iterable[Finding]) -> Tokenizer:
        blamed = {one.cause.id for one in faults if one.cause}
        rest = [one for one in self._investigator.causes.all if one.id not in blamed]
        return apply_variations(self._context.definition, rest)

    def _is_fault(self, case: Case) -> bool:
        self._file(case)
        found = self._findings(experiment=False)
        self._excused = self._predictor_without(results.faults(found))
        if results.faults(found):
            return not self._is_known(case)  # diagnosing a known fault can turn up a new one
        if not self._investigator.undiagnosed_groups:
            return False
        self._pinned += [group.case for group in self._investigator.undiagnosed_groups]
        if not self._is_known(case):
            # It only shrank to a known input, as another fault with the same symptom can.
            whole, self._baseline = self._baseline, self._baseline.without_counted()
            if results.faults(self._findings(experiment=False)):
                self._slipped = True
                return True
            self._baseline = whole
        # Whatever else nothing explains would be folded into these, and accepted with them.
        self._passed_over |= {(one.id, one.severity): one for one in found}
        self._investigator = self._fresh()
        return False

    def _result(self, seconds: float) -> Result:
        latest = {(one.id, one.severity): one for one in self._findings(experiment=True)}
        if self._slipped and (case := self._verdicts[self.smallest or ""]):
            own = write_up(self._context, self._engine.info.name, FailureGroup(case), "")
            latest = {key: one for key, one in latest.items() if results.proven_cause(one)}
            latest[own.id, own.severity] = own
        findings, counts = tuple((self._passed_over | latest).values()), self._watched.counts
        unanswered = self._watched.recorder.record
        seat = replace(
            self._frame.engines[0],
            agreed=counts["answered"] - counts["diverged"] - counts["errored"],
            diverged=counts["diverged"],
            unsupported=counts["unsupported"],
            errored=counts["errored"],
            accepted_declines=tuple(unanswered.accepted),
        )
        gaps = [*unanswered.not_checked(seat.name)]
        if self._met_pinned:
            gaps.append(
                "Drawn texts that hold the input of a baselined finding without a cause were "
                "judged without that part; the sweeps compare such answers with the baseline's."
            )
        result = replace(
            self._frame,
            not_checked=tuple(gaps),
            cases=len(self._verdicts),
            seconds=round(seconds, 1),
            findings=findings,
            engines=(seat,),
            tokspec=version(),
        )
        silent = [f"{seat.name} answered nothing."] * (not counts["answered"])
        return concluded(result, *unanswered.why_incomplete(seat.name), *silent)
