"""Turn a desk's disagreements into news for the store, shrinking only what is not known."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tokspec.campaign.diagnosis_cache import CachingInvestigator
from tokspec.campaign.schema import State, StoredFinding
from tokspec.campaign.tasks import FindingUpdate, ModelState, Replay, Reproduced, TaskResult, Tell
from tokspec.findings.build import finding_id, of_engine, of_file, write_up
from tokspec.findings.outcomes import from_call
from tokspec.oracles.engine import Failure
from tokspec.properties.cases import Case, comparable, explains, predict
from tokspec.properties.compare import Comparison, EngineComparison
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.file_checks import FileChecks
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Call, Finding
from tokspec.runner.engines import OTHER_FILE, EngineConfig, EngineSet
from tokspec.runner.replay import ask_again, question

_LONGEST_TIMED = 65_536
_TIMINGS_TO_CLEAR = 3


class Triage:
    def __init__(self, engine_set: EngineSet, seats: Sequence[EngineConfig], tell: Tell) -> None:
        self._engine_set, self._context, self._tell = engine_set, engine_set.context, tell
        self._seats = {seat.name: seat for seat in seats}
        self._investigators: dict[str, CachingInvestigator] = {}
        self._offered: dict[str, set[str]] = {}
        self._written_up: dict[str, dict[str, Finding]] = {}
        self._file_checks = FileChecks()
        self._open: frozenset[str] = frozenset()
        self._investigated: set[str] = set()
        self._stirred: set[str] = set()

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: investigator.limits for name, investigator in self._investigators.items()}

    @property
    def has_news(self) -> bool:
        return bool(self._investigated)

    def take(self, comparison: Comparison) -> None:
        self._file_checks.merge(comparison.file_checks)
        for name, part in comparison.engines.items():
            self._investigators[name].take(part)
            self._stirred |= {name} if part.disagreements else set()

    def measure_growth(self) -> None:
        for name, investigator in self._investigators.items():
            if investigator.role == "subject" and not investigator.limits.abandoned:
                investigator.measure_growth(_LONGEST_TIMED)
                self._stirred.add(name)

    @contextmanager
    def recording(self, model_state: ModelState, task_result: TaskResult) -> Iterator[None]:
        """Catch up with `model_state`, and put into `task_result` what the block adds to it."""
        self._open, self._file_checks = model_state.open_findings, FileChecks()
        self._investigated, self._stirred = set(), set()
        before = {name: self._catch_up(name, model_state) for name in self._seats}
        unverified = {name: one.unverified for name, one in self._investigators.items()}
        yield
        for name, investigator in self._investigators.items():
            if more := investigator.unverified - unverified[name]:
                task_result.unanswered.setdefault(name, Unanswered()).unverified += more
            now = {pair[0].key: pair for pair in investigator.cached_diagnoses()}
            gone = [pair[0] for key, pair in before[name].items() if key not in now]
            task_result.learned += [pair for key, pair in now.items() if key not in before[name]]
            task_result.unlearned += [cached.key for cached in gone]
            task_result.refuted += filter(investigator.has_refuted, gone)
            task_result.limits[name] = investigator.limits
            # Another worker's cause may have superseded a finding that still stands here.
            unheard = not self._open.issuperset(self._written_up[name])
            if gone or unheard or name in self._stirred | self._investigated:
                task_result.updates += self._changes(name)
        task_result.updates += self._remarked()

    def _catch_up(self, name: str, model_state: ModelState) -> dict[str, Reproduced]:
        cached_diagnoses = [pair for pair in model_state.cached_diagnoses if pair[0].engine == name]
        keys = {cached.key for cached, _ in cached_diagnoses}
        held = self._investigators.get(name)
        if not held or keys not in (
            self._offered[name],
            {p[0].key for p in held.cached_diagnoses()},
        ):
            held = self._begin(name)
            held.recall(
                cached_diagnoses, [one for one in model_state.refuted if one.engine == name]
            )
            self._written_up[name] = self._findings(name, experiment=False)
        self._offered[name] = keys
        held.limits = held.limits.joined(model_state.limits.get(name, Limits()))
        return {pair[0].key: pair for pair in held.cached_diagnoses()}

    def _begin(self, name: str) -> CachingInvestigator:
        engine, role = self._engine_set.engines[name], self._seats[name].role
        self._investigators[name] = CachingInvestigator(
            self._context, engine, name, role, self._announce
        )
        self._offered[name], self._written_up[name] = set(), {}
        return self._investigators[name]

    def _announce(self, investigator: CachingInvestigator, case: Case) -> None:
        """Get a disagreement into the store before anything can happen to this process."""
        self._investigated.add(investigator.name)
        news = TaskResult(final=False, learned=[investigator.suspect(case)])
        # A different answer may yet prove to be one that the spec allows. No answer never is.
        if case.failure not in ("", "error"):
            finding = write_up(self._context, investigator.name, FailureGroup(case), "")
            self._written_up[investigator.name].setdefault(finding.id, replace(finding, count=0))
            news.updates.append(
                FindingUpdate(self._stored_finding(finding), fresh=finding.id not in self._open)
            )
        self._tell(news)

    def _stored_finding(self, finding: Finding) -> StoredFinding:
        spec = self._seats[finding.engine].spec
        if spec.startswith(OTHER_FILE):
            finding = replace(finding, property="equivalence")
        return StoredFinding(finding, spec)

    def _findings(self, name: str, *, experiment: bool) -> dict[str, Finding]:
        return {one.id: one for one in of_engine(self._investigators[name], experiment=experiment)}

    def _changes(self, name: str) -> Iterator[FindingUpdate]:
        before, now = self._written_up[name], self._findings(name, experiment=False)
        investigated = name in self._investigated
        if investigated or not self._open.issuperset(now):
            now = self._findings(name, experiment=True)
        self._written_up[name] = now
        for id, finding in now.items():
            more = finding.count - (before[id].count if id in before else 0)
            fresh = id not in self._open or (investigated and not finding.excuse)
            if more > 0 or fresh:
                yield FindingUpdate(self._stored_finding(finding), count=max(more, 0), fresh=fresh)
        for id in before.keys() - now.keys():
            yield FindingUpdate(self._stored_finding(before[id]), "superseded")

    def _remarked(self) -> Iterator[FindingUpdate]:
        for name, (count, text) in self._file_checks.seen.items():
            id = finding_id(self._context, "", name)
            if id in self._open:
                yield FindingUpdate(
                    StoredFinding(Finding(id, "note", "", "", "", text)), count=count
                )
            else:
                (finding,) = of_file(self._context, FileChecks({name: (count, text)}))
                yield FindingUpdate(StoredFinding(finding), count=count, fresh=True)

    def replay(self, work: Replay, task_result: TaskResult) -> None:
        """Say of each stored finding whether it still fails, and keep the lessons that hold."""
        self._open = frozenset(stored_finding.finding.id for stored_finding in work.findings)
        self._investigated = set()
        for seat in self._seats.values():
            own = [
                stored_finding
                for stored_finding in work.findings
                if stored_finding.finding.engine == seat.name
            ]
            # An engine that has been renamed is still the one that its command starts.
            own += [f for f in work.findings if f.spec == seat.spec and not self._is_seated(f)]
            self._replay_engine(seat.name, own, work, task_result)
        kept = {cached.key for cached, _ in task_result.learned}
        task_result.unlearned += [
            one.key
            for one in work.cached_diagnoses
            if one.engine in self._seats and one.key not in kept
        ]
        for stored_finding in work.findings:
            if not stored_finding.finding.engine:
                task_result.updates += self._replay_remark(stored_finding)

    def _is_seated(self, stored_finding: StoredFinding) -> bool:
        return stored_finding.finding.engine in self._seats

    def _replay_remark(self, stored_finding: StoredFinding) -> Iterator[FindingUpdate]:
        file_checks = FileChecks()
        file_checks.observe(self._context, [stored_finding.finding.text or ""])
        if stored_finding.finding.id in (
            finding_id(self._context, "", name) for name in file_checks.seen
        ):
            yield FindingUpdate(stored_finding)
            return
        # On a file that has been replaced, the same remark has another id.
        now = [
            f
            for f in of_file(self._context, file_checks)
            if f.property == stored_finding.finding.property
        ]
        yield from (
            FindingUpdate(StoredFinding(one), fresh=one.id not in self._open) for one in now
        )
        yield FindingUpdate(stored_finding, "superseded" if now else "fixed")

    def _replay_engine(
        self, name: str, stored: Sequence[StoredFinding], work: Replay, task_result: TaskResult
    ) -> None:
        investigator, asking = self._begin(name), _EngineBatch(self._engine_set, name)
        cached_diagnoses = [cached for cached in work.cached_diagnoses if cached.engine == name]
        answered = [
            (one, asking.wrong(one.witness, one.earlier, one.source)) for one in cached_diagnoses
        ]
        investigator.recall(
            (one, case.actual)
            for one, case in answered
            if case and one.versions == investigator.versions
        )
        for cached, case in answered:
            if case and cached.kind == "suspect":
                investigator.take(EngineComparison(disagreements=[case]))
        states = [
            self._replay_finding(investigator, asking, stored_finding.finding)
            for stored_finding in stored
        ]
        _time_again(investigator, [stored_finding.finding for stored_finding in stored])
        now = self._findings(name, experiment=False)
        unchanged = {f.finding.id for f in stored if _is_same(f.finding, now.get(f.finding.id))}
        if now.keys() - unchanged:
            now = self._findings(name, experiment=True)
        announced, self._written_up[name] = self._written_up[name], now
        for id in announced.keys() - now.keys():
            task_result.updates.append(
                FindingUpdate(self._stored_finding(announced[id]), "superseded")
            )
        for id, finding in now.items():
            task_result.updates.append(
                FindingUpdate(self._stored_finding(finding), fresh=id not in unchanged)
            )
        for stored_finding, state in zip(stored, states, strict=True):
            if state and stored_finding.finding.id not in now:
                task_result.updates.append(FindingUpdate(stored_finding, state))
        task_result.learned += investigator.cached_diagnoses()
        task_result.limits[name] = investigator.limits

    def _replay_finding(
        self, investigator: CachingInvestigator, asking: "_EngineBatch", finding: Finding
    ) -> State | None:
        """Return what has become of a finding, should it not come up again. None is "unknown"."""
        if finding.property == "growth":
            return "fixed"
        assert finding.call
        case = asking.wrong(finding.call, finding.earlier_calls, finding.found_by)
        if case is None:
            return None if asking.declined else "fixed"
        calls = [(mode, [input]) for mode, input in map(from_call, finding.earlier_calls)]
        calls.append((case.mode, [case.input]))
        investigator.take(EngineComparison(disagreements=[case], calls=list(calls)))
        return "superseded"


def _time_again(investigator: CachingInvestigator, stored: Sequence[Finding]) -> None:
    """A busy machine can hide slowness, so one quiet timing does not make it fixed."""
    lengths = [len(one.text or "") for one in stored if one.property == "growth"]
    for _ in range(_TIMINGS_TO_CLEAR if lengths else 0):
        investigator.measure_growth(max(_LONGEST_TIMED, 2 * max(lengths)))
        if any(one.property == "growth" for one in of_engine(investigator, experiment=False)):
            return


def _is_same(stored: Finding, now: Finding | None) -> bool:
    def gist(finding: Finding) -> object:
        answer = finding.actual and replace(finding.actual, stderr="")
        return finding.severity, finding.call, finding.cause, answer

    return now is not None and gist(stored) == gist(now)


class _EngineBatch:
    """Puts stored calls to an engine, each once, since a hang costs as much every time."""

    def __init__(self, engine_set: EngineSet, name: str) -> None:
        self._reference, self._engine = engine_set.context.reference, engine_set.engines[name]
        self._cases: dict[object, Case] = {}
        self.declined = False
        """Whether the engine would not answer the last call, which so proves nothing."""

    def wrong(self, call: Call, earlier: Sequence[Call] | None, source: str) -> Case | None:
        questions = tuple(map(question, (*(earlier or ()), call)))
        if questions not in self._cases and earlier:
            self._cases[questions] = ask_again(self._engine, call, earlier)
            self._engine.restart()
        elif questions not in self._cases:
            mode, input = questions[0]
            self._cases[questions] = Case(mode, input, self._engine.ask(mode, [input])[0])
        case = replace(self._cases[questions], source=source)
        self.declined = not comparable([], case.actual)
        expected = predict(self._reference, case.mode, case.input)
        if self.declined or isinstance(expected, Failure) or explains(self._reference, case):
            return None
        return case
