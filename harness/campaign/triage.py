"""Group new mismatches into findings, and say how the stored findings are to be updated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tokspec.campaign.diagnosis_cache import CachingInvestigator
from tokspec.campaign.records import State, StoredFinding
from tokspec.campaign.tasks import FindingUpdate, ModelState, Replay, Reproduced, Send, TaskResult
from tokspec.findings.build import of_engine, of_file, write_up
from tokspec.findings.ids import finding_id
from tokspec.findings.outcomes import from_call
from tokspec.properties.cases import Case, is_wrong
from tokspec.properties.compare import EngineComparison
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.file_checks import FileChecks
from tokspec.reports.records import Finding
from tokspec.runner.replay import Replayer, recheck_file
from tokspec.runner.runner import Runner


class Triage:
    """Gives a runner investigators that know what the campaign does, and reports what they add."""

    def __init__(self, runner: Runner, send: Send) -> None:
        self._runner, self._context, self._send = runner, runner.context, send
        self._investigators: dict[str, CachingInvestigator] = {}
        self._offered: dict[str, set[str]] = {}
        """By engine: the keys of the cached diagnoses that its investigator started from."""
        self._reported: dict[str, dict[str, Finding]] = {}
        self._open: frozenset[str] = frozenset()
        self.investigated: set[str] = set()
        """The engines on which this task has met something new."""

    @contextmanager
    def recording(self, state: ModelState, result: TaskResult) -> Iterator[None]:
        """Catch up with `state`, and put into `result` what the block adds to it."""
        self._open, self.investigated = state.open_findings, set()
        before = {name: self._catch_up(name, state) for name in self._runner.engines}
        yield
        for name, investigator in self._investigators.items():
            now = {pair[0].key: pair for pair in investigator.cached_diagnoses()}
            gone = [pair[0] for key, pair in before[name].items() if key not in now]
            result.learned += [pair for key, pair in now.items() if key not in before[name]]
            result.unlearned += [cached.key for cached in gone]
            result.refuted += filter(investigator.has_refuted, gone)
            result.limits[name] = investigator.limits
            result.updates += self._changes(name)
        for name, (count, text) in self._runner.totals.file_checks.seen.items():
            result.updates.append(self._on_the_file(name, count, text))

    def _catch_up(self, name: str, state: ModelState) -> dict[str, Reproduced]:
        own = [pair for pair in state.cached_diagnoses if pair[0].engine == name]
        keys, held = {cached.key for cached, _ in own}, self._investigators.get(name)
        held_keys = {cached.key for cached, _ in held.cached_diagnoses()} if held else None
        if not held or keys not in (self._offered[name], held_keys):
            held = self._new_investigator(name)
            held.recall(own, [one for one in state.refuted if one.engine == name])
            self._reported[name] = self._findings(name, experiment=False)
        self._offered[name] = keys
        held.limits = held.limits.joined(state.limits.get(name, Limits()))
        return {pair[0].key: pair for pair in held.cached_diagnoses()}

    def _new_investigator(self, name: str) -> CachingInvestigator:
        engine, role = self._runner.engines[name], self._runner.engine_set.roles[name]
        new = CachingInvestigator(self._context, engine, name, role, self._announce)
        self._runner.investigators[name] = self._investigators[name] = new
        self._offered[name], self._reported[name] = set(), {}
        return new

    def _announce(self, investigator: CachingInvestigator, case: Case) -> None:
        """Get a disagreement into the store before anything can happen to this process."""
        self.investigated.add(investigator.name)
        message = TaskResult(final=False, learned=[investigator.suspect(case)])
        # A different answer may yet prove to be one that the spec allows. No answer never is.
        if case.stopped_engine:
            finding = write_up(self._context, investigator.name, FailureGroup(case), "")
            self._reported[investigator.name].setdefault(finding.id, replace(finding, count=0))
            fresh = finding.id not in self._open
            message.updates.append(FindingUpdate(self._stored(finding), fresh=fresh))
        self._send(message)

    def _stored(self, finding: Finding) -> StoredFinding:
        return StoredFinding(finding, self._runner.engines[finding.engine].info.spec)

    def _findings(self, name: str, *, experiment: bool) -> dict[str, Finding]:
        return {one.id: one for one in of_engine(self._investigators[name], experiment=experiment)}

    def _changes(self, name: str) -> Iterator[FindingUpdate]:
        before, now = self._reported[name], self._findings(name, experiment=False)
        investigated = name in self.investigated
        if investigated or not self._open.issuperset(now):
            now = self._findings(name, experiment=True)
        self._reported[name] = now
        for id, finding in now.items():
            more = finding.count - (before[id].count if id in before else 0)
            fresh = id not in self._open or (investigated and not finding.excuse)
            if more > 0 or fresh:
                yield FindingUpdate(self._stored(finding), count=max(more, 0), fresh=fresh)
        for id in before.keys() - now.keys():
            yield FindingUpdate(self._stored(before[id]), "superseded")

    def _on_the_file(self, name: str, count: int, text: str) -> FindingUpdate:
        if (id := finding_id(self._context, "", name)) in self._open:  # so it is not shrunk again
            known = Finding(id, "note", property="", engine="", clause="", text=text)
            return FindingUpdate(StoredFinding(known), count=count)
        (finding,) = of_file(self._context, FileChecks({name: (count, text)}))
        return FindingUpdate(StoredFinding(finding), count=count, fresh=True)

    def replay(self, work: Replay, result: TaskResult) -> None:
        """Say of each stored finding whether it still fails, and keep the diagnoses that hold."""
        self._open = frozenset(one.finding.id for one in work.findings)
        engines = self._runner.engines
        for name, engine in engines.items():
            own = [one for one in work.findings if one.finding.engine == name]
            # An engine that has been renamed is still the one that its command starts.
            others = (one for one in work.findings if one.finding.engine not in engines)
            own += [one for one in others if one.spec == engine.info.spec]
            self._replay_engine(name, own, work, result)
        kept = {cached.key for cached, _ in result.learned}
        ours = (one.key for one in work.cached_diagnoses if one.engine in engines)
        result.unlearned += [key for key in ours if key not in kept]
        for stored in work.findings:
            result.updates += () if stored.finding.engine else self._replay_on_the_file(stored)

    def _replay_on_the_file(self, stored: StoredFinding) -> Iterator[FindingUpdate]:
        now = recheck_file(self._context, stored.finding)
        if any(one.id == stored.finding.id for one in now):
            yield FindingUpdate(stored)
            return
        # On a file that has been replaced, the same flaw has another id.
        for one in now:
            yield FindingUpdate(StoredFinding(one), fresh=one.id not in self._open)
        yield FindingUpdate(stored, "superseded" if now else "fixed")

    def _replay_engine(
        self, name: str, stored: Sequence[StoredFinding], work: Replay, result: TaskResult
    ) -> None:
        investigator = self._new_investigator(name)
        replayer = Replayer(self._context, investigator.engine)
        own = (cached for cached in work.cached_diagnoses if cached.engine == name)
        asked = [(one, replayer.ask(one.witness, one.earlier, one.source)) for one in own]
        wrong = [(one, case) for one, case in asked if is_wrong(self._context.reference, case)]
        investigator.recall(
            (one, case.actual) for one, case in wrong if one.versions == investigator.versions
        )
        for cached, case in wrong:
            if cached.kind == "suspect":
                investigator.take(EngineComparison(disagreements=[case]))
        states = [_replay_finding(investigator, replayer, one.finding, result) for one in stored]
        now = self._findings(name, experiment=False)
        unchanged = {f.finding.id for f in stored if _is_same(f.finding, now.get(f.finding.id))}
        if now.keys() - unchanged:
            now = self._findings(name, experiment=True)
        announced, self._reported[name] = self._reported[name], now
        for id in announced.keys() - now.keys():
            result.updates.append(FindingUpdate(self._stored(announced[id]), "superseded"))
        for id, finding in now.items():
            result.updates.append(FindingUpdate(self._stored(finding), fresh=id not in unchanged))
        for one, state in zip(stored, states, strict=True):
            if state and one.finding.id not in now:
                result.updates.append(FindingUpdate(one, state))
        result.learned += investigator.cached_diagnoses()
        result.limits[name] = investigator.limits


def _replay_finding(
    investigator: CachingInvestigator, replayer: Replayer, finding: Finding, result: TaskResult
) -> State | None:
    """Return what has become of a finding, should it not come up again. None is "unknown"."""
    found = replayer.recheck(finding)
    if found.state == "intermittent":
        result.intermittent.append(finding.id)
    if found.state != "failing":
        return "fixed" if found.state == "fixed" else None
    if found.slow:
        investigator.add_growth(found.slow)
    else:
        questions = (*map(from_call, finding.earlier_calls), (found.case.mode, found.case.input))
        calls = [(mode, [input]) for mode, input in questions]
        investigator.take(EngineComparison(disagreements=[found.case], calls=[*calls]))
    return "superseded"


def _is_same(stored: Finding, now: Finding | None) -> bool:
    def gist(finding: Finding) -> object:
        answer = finding.actual and replace(finding.actual, stderr="")
        return finding.severity, finding.call, finding.cause, answer

    return now is not None and gist(stored) == gist(now)
