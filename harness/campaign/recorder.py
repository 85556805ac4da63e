"""Write the findings, diagnoses and coverage of a task's result into the store."""

from collections.abc import Sequence
from dataclasses import replace

from tokspec.campaign import mutation
from tokspec.campaign.history import History
from tokspec.campaign.records import State
from tokspec.campaign.store import Store
from tokspec.campaign.tasks import ModelState, TaskResult
from tokspec.properties.crash_limits import Limits
from tokspec.reports.records import Finding
from tokspec.runner.coverage import holds


class Recorder:
    """Writes one model's results into the open transaction, and keeps `state` up to date."""

    def __init__(self, store: Store, history: History, run: str, opened: "list[Recorder]") -> None:
        """`opened` is the run's list of the recorders whose model is known."""
        self._opened = opened
        self._store, self._history, self._run, self._key = store, history, run, ""
        self.state = ModelState()

    def open(self, key: str, identity: str) -> None:
        """Start from what the store has on the model, once its hash is known."""
        self._key, self.state = key, ModelState(identity, reached=self._store.reached(key))
        self._opened.append(self)

    def record_findings(self, result: TaskResult) -> list[Finding]:
        """Return the findings that were not open before."""
        run, open, opened = self._run, set(self.state.open_findings), []
        for update in result.updates:
            finding = update.stored.finding
            if update.fresh:
                self._store.put_finding(run, self._key, update.stored)
            self.put_state(finding.id, update.state, update.count)
            if update.state != "failing":
                open.discard(finding.id)
            elif finding.id not in open:
                open.add(finding.id)
                opened += [] if self._history.was_open(finding.id) else [finding]
        self.state = replace(self.state, open_findings=frozenset(open))
        return opened

    def put_state(self, id: str, state: State, count: int) -> None:
        """Models that share a file share findings, and one stays open while it fails on any."""
        others = (one.state.open_findings for one in self._opened if one is not self)
        if state == "failing" or not any(id in failing for failing in others):
            self._store.put_state(self._run, id, state, count)

    def record_diagnoses(self, result: TaskResult, cleared: Sequence[str]) -> None:
        known = self.state
        cached_diagnoses = {pair[0].key: pair for pair in known.cached_diagnoses}
        for key in (*cleared, *result.unlearned):
            cached_diagnoses.pop(key, None)
            self._store.drop_cached(self._key, key)
        refuted = {cached.key: cached for cached in (*known.refuted, *result.refuted)}
        for cached, answer in result.learned:
            if cached.key not in refuted and cached.key not in cached_diagnoses:
                cached_diagnoses[cached.key] = cached, answer
                self._store.put_cached(self._key, cached)
        limits = dict(known.limits)
        for name, found in result.limits.items():
            limits[name] = limits.get(name, Limits()).joined(found)
        self.state = replace(
            known,
            cached_diagnoses=tuple(cached_diagnoses.values()),
            refuted=tuple(refuted.values()),
            limits=limits,
        )

    def record_coverage(self, result: TaskResult) -> None:
        before = self.state.reached
        # Another worker may have got there while this one was out.
        seen = mutation.seen_in(before)
        entries = [e for e in result.entries if not all(holds(seen, f) for f in e.features)]
        self._store.put_corpus(self._key, entries)
        if entries and self._store.corpus_size(self._key) > mutation.MOST_ENTRIES:
            room = mutation.MOST_ENTRIES * 9 // 10
            kept = mutation.trimmed(self._store.corpus(self._key), room)
            self._store.put_corpus(self._key, kept, only=True)
        if (reached := before | result.reached) != before:
            self._store.put_reached(self._key, reached)
            self.state = replace(self.state, reached=reached)
