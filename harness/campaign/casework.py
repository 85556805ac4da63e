"""Turn a desk's disagreements into news for the store, shrinking only what is not known."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tokspec.campaign.kept import Filed, State
from tokspec.campaign.recalling import Recaller
from tokspec.campaign.tasks import Harvest, Knowledge, Replay, Sighting, Tell, Witnessed
from tokspec.findings import finding_id, of_engine, of_file, write_up
from tokspec.jobs import OTHER_FILE, Bench, Seat
from tokspec.oracles.engine import Failure
from tokspec.outcomes import from_call
from tokspec.properties.cases import Case, comparable, explains, predict
from tokspec.properties.comparing import EngineReport, Report
from tokspec.properties.leads import Lead
from tokspec.properties.limits import Limits
from tokspec.properties.remarks import Remarks
from tokspec.properties.unanswered import Unanswered
from tokspec.replaying import ask_again, question
from tokspec.reports.records import Call, Finding

_LONGEST_TIMED = 65_536
_TIMINGS_TO_CLEAR = 3


class Casework:
    def __init__(self, bench: Bench, seats: Sequence[Seat], tell: Tell) -> None:
        self._bench, self._traits, self._tell = bench, bench.traits, tell
        self._seats = {seat.name: seat for seat in seats}
        self._recallers: dict[str, Recaller] = {}
        self._offered: dict[str, set[str]] = {}
        self._written_up: dict[str, dict[str, Finding]] = {}
        self._remarks = Remarks()
        self._open: frozenset[str] = frozenset()
        self._investigated: set[str] = set()
        self._stirred: set[str] = set()

    @property
    def limits(self) -> dict[str, Limits]:
        return {name: recaller.limits for name, recaller in self._recallers.items()}

    @property
    def has_news(self) -> bool:
        return bool(self._investigated)

    def take(self, report: Report) -> None:
        self._remarks.merge(report.remarks)
        for name, part in report.engines.items():
            self._recallers[name].take(part)
            self._stirred |= {name} if part.disagreements else set()

    def measure_growth(self) -> None:
        for name, recaller in self._recallers.items():
            if recaller.role == "subject" and not recaller.limits.retired:
                recaller.measure_growth(_LONGEST_TIMED)
                self._stirred.add(name)

    @contextmanager
    def recording(self, knowledge: Knowledge, harvest: Harvest) -> Iterator[None]:
        """Catch up with `knowledge`, and put into `harvest` what the block adds to it."""
        self._open, self._remarks = knowledge.open_findings, Remarks()
        self._investigated, self._stirred = set(), set()
        before = {name: self._catch_up(name, knowledge) for name in self._seats}
        unverified = {name: one.unverified for name, one in self._recallers.items()}
        yield
        for name, recaller in self._recallers.items():
            if more := recaller.unverified - unverified[name]:
                harvest.unanswered.setdefault(name, Unanswered()).unverified += more
            now = {pair[0].key: pair for pair in recaller.lessons()}
            gone = [pair[0] for key, pair in before[name].items() if key not in now]
            harvest.learned += [pair for key, pair in now.items() if key not in before[name]]
            harvest.unlearned += [lesson.key for lesson in gone]
            harvest.refuted += filter(recaller.has_refuted, gone)
            harvest.limits[name] = recaller.limits
            # Another worker's cause may have superseded a finding that still stands here.
            unheard = not self._open.issuperset(self._written_up[name])
            if gone or unheard or name in self._stirred | self._investigated:
                harvest.sightings += self._changes(name)
        harvest.sightings += self._remarked()

    def _catch_up(self, name: str, knowledge: Knowledge) -> dict[str, Witnessed]:
        lessons = [pair for pair in knowledge.lessons if pair[0].engine == name]
        keys = {lesson.key for lesson, _ in lessons}
        held = self._recallers.get(name)
        if not held or keys not in (self._offered[name], {p[0].key for p in held.lessons()}):
            held = self._begin(name)
            held.recall(lessons, [one for one in knowledge.refuted if one.engine == name])
            self._written_up[name] = self._findings(name, experiment=False)
        self._offered[name] = keys
        held.limits = held.limits.joined(knowledge.limits.get(name, Limits()))
        return {pair[0].key: pair for pair in held.lessons()}

    def _begin(self, name: str) -> Recaller:
        engine, role = self._bench.engines[name], self._seats[name].role
        self._recallers[name] = Recaller(self._traits, engine, name, role, self._announce)
        self._offered[name], self._written_up[name] = set(), {}
        return self._recallers[name]

    def _announce(self, recaller: Recaller, case: Case) -> None:
        """Get a disagreement into the store before anything can happen to this process."""
        self._investigated.add(recaller.name)
        news = Harvest(final=False, learned=[recaller.suspect(case)])
        # A different answer may yet prove to be one that the spec allows. No answer never is.
        if case.failure not in ("", "error"):
            finding = write_up(self._traits, recaller.name, Lead(case), "")
            self._written_up[recaller.name].setdefault(finding.id, replace(finding, count=0))
            news.sightings.append(
                Sighting(self._filed(finding), fresh=finding.id not in self._open)
            )
        self._tell(news)

    def _filed(self, finding: Finding) -> Filed:
        spec = self._seats[finding.engine].spec
        if spec.startswith(OTHER_FILE):
            finding = replace(finding, property="equivalence")
        return Filed(finding, spec)

    def _findings(self, name: str, *, experiment: bool) -> dict[str, Finding]:
        return {one.id: one for one in of_engine(self._recallers[name], experiment=experiment)}

    def _changes(self, name: str) -> Iterator[Sighting]:
        before, now = self._written_up[name], self._findings(name, experiment=False)
        investigated = name in self._investigated
        if investigated or not self._open.issuperset(now):
            now = self._findings(name, experiment=True)
        self._written_up[name] = now
        for id, finding in now.items():
            more = finding.count - (before[id].count if id in before else 0)
            fresh = id not in self._open or (investigated and not finding.excuse)
            if more > 0 or fresh:
                yield Sighting(self._filed(finding), count=max(more, 0), fresh=fresh)
        for id in before.keys() - now.keys():
            yield Sighting(self._filed(before[id]), "superseded")

    def _remarked(self) -> Iterator[Sighting]:
        for name, (count, text) in self._remarks.seen.items():
            id = finding_id(self._traits, "", name)
            if id in self._open:
                yield Sighting(Filed(Finding(id, "note", "", "", "", text)), count=count)
            else:
                (finding,) = of_file(self._traits, Remarks({name: (count, text)}))
                yield Sighting(Filed(finding), count=count, fresh=True)

    def replay(self, work: Replay, harvest: Harvest) -> None:
        """Say of each stored finding whether it still fails, and keep the lessons that hold."""
        self._open = frozenset(filed.finding.id for filed in work.findings)
        self._investigated = set()
        for seat in self._seats.values():
            own = [filed for filed in work.findings if filed.finding.engine == seat.name]
            # An engine that has been renamed is still the one that its command starts.
            own += [f for f in work.findings if f.spec == seat.spec and not self._is_seated(f)]
            self._replay_engine(seat.name, own, work, harvest)
        kept = {lesson.key for lesson, _ in harvest.learned}
        harvest.unlearned += [
            one.key for one in work.lessons if one.engine in self._seats and one.key not in kept
        ]
        for filed in work.findings:
            if not filed.finding.engine:
                harvest.sightings += self._replay_remark(filed)

    def _is_seated(self, filed: Filed) -> bool:
        return filed.finding.engine in self._seats

    def _replay_remark(self, filed: Filed) -> Iterator[Sighting]:
        remarks = Remarks()
        remarks.observe(self._traits, [filed.finding.text or ""])
        if filed.finding.id in (finding_id(self._traits, "", name) for name in remarks.seen):
            yield Sighting(filed)
            return
        # On a file that has been replaced, the same remark has another id.
        now = [f for f in of_file(self._traits, remarks) if f.property == filed.finding.property]
        yield from (Sighting(Filed(one), fresh=one.id not in self._open) for one in now)
        yield Sighting(filed, "superseded" if now else "fixed")

    def _replay_engine(
        self, name: str, stored: Sequence[Filed], work: Replay, harvest: Harvest
    ) -> None:
        recaller, asking = self._begin(name), _Asking(self._bench, name)
        lessons = [lesson for lesson in work.lessons if lesson.engine == name]
        answered = [(one, asking.wrong(one.witness, one.earlier, one.source)) for one in lessons]
        recaller.recall(
            (one, case.actual)
            for one, case in answered
            if case and one.versions == recaller.versions
        )
        for lesson, case in answered:
            if case and lesson.kind == "suspect":
                recaller.take(EngineReport(disagreements=[case]))
        states = [self._replay_finding(recaller, asking, filed.finding) for filed in stored]
        _time_again(recaller, [filed.finding for filed in stored])
        now = self._findings(name, experiment=False)
        unchanged = {f.finding.id for f in stored if _is_same(f.finding, now.get(f.finding.id))}
        if now.keys() - unchanged:
            now = self._findings(name, experiment=True)
        announced, self._written_up[name] = self._written_up[name], now
        for id in announced.keys() - now.keys():
            harvest.sightings.append(Sighting(self._filed(announced[id]), "superseded"))
        for id, finding in now.items():
            harvest.sightings.append(Sighting(self._filed(finding), fresh=id not in unchanged))
        for filed, state in zip(stored, states, strict=True):
            if state and filed.finding.id not in now:
                harvest.sightings.append(Sighting(filed, state))
        harvest.learned += recaller.lessons()
        harvest.limits[name] = recaller.limits

    def _replay_finding(
        self, recaller: Recaller, asking: "_Asking", finding: Finding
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
        recaller.take(EngineReport(disagreements=[case], calls=list(calls)))
        return "superseded"


def _time_again(recaller: Recaller, stored: Sequence[Finding]) -> None:
    """A busy machine can hide slowness, so one quiet timing does not make it fixed."""
    lengths = [len(one.text or "") for one in stored if one.property == "growth"]
    for _ in range(_TIMINGS_TO_CLEAR if lengths else 0):
        recaller.measure_growth(max(_LONGEST_TIMED, 2 * max(lengths)))
        if any(one.property == "growth" for one in of_engine(recaller, experiment=False)):
            return


def _is_same(stored: Finding, now: Finding | None) -> bool:
    def gist(finding: Finding) -> object:
        answer = finding.actual and replace(finding.actual, stderr="")
        return finding.severity, finding.call, finding.cause, answer

    return now is not None and gist(stored) == gist(now)


class _Asking:
    """Puts stored calls to an engine, each once, since a hang costs as much every time."""

    def __init__(self, bench: Bench, name: str) -> None:
        self._reference, self._engine = bench.traits.reference, bench.engines[name]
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
