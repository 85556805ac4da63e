"""Work out nights, and each finding's status, from what every run saw.

Nothing of this is stored, so that stores can be merged by taking the union of their rows.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from tokspec.campaign.records import Run, State
from tokspec.campaign.store import Store
from tokspec.reports.records import Status

_LONGEST_PAUSE = timedelta(hours=12)


def nights_of(runs: Iterable[Run]) -> list[list[Run]]:
    """Group runs, in order: a night is each shard once, with the runs that it took to finish."""
    nights: list[list[Run]] = []
    for run in runs:
        if nights and _carries_on(nights[-1], run):
            nights[-1].append(run)
        else:
            nights.append([run])
    return nights


def _carries_on(night: Sequence[Run], run: Run) -> bool:
    pause = datetime.fromisoformat(run.started) - datetime.fromisoformat(night[0].started)
    over = any(earlier.finished and earlier.shard == run.shard for earlier in night)
    return not over and run.shards == night[0].shards and pause < _LONGEST_PAUSE


class History:
    """The nights of a store, and the status of each finding over them."""

    def __init__(self, store: Store) -> None:
        self.nights = nights_of(store.runs())
        self.counts: Counter[str] = Counter()
        self._states: dict[str, dict[int, State]] = {}
        for number, night in enumerate(self.nights):
            last: dict[tuple[str, int], State] = {}
            for run in night:
                query = "SELECT finding, state, count FROM sightings WHERE run = ?"
                for id, state, count in store.rows(query, run.id):
                    last[id, run.shard] = state
                    self.counts[id] += count
            # One shard's witness may pass while another shard finds the fault again.
            for (id, _), state in sorted(last.items(), key=lambda item: item[1] == "failing"):
                self._states.setdefault(id, {})[number] = state

    def is_superseded(self, id: str) -> bool:
        return [*self._states.get(id, {}).values()][-1:] == ["superseded"]

    def was_open(self, id: str) -> bool:
        return [*self._states.get(id, {}).values()][-1:] == ["failing"]

    def was_seen_last_night(self, id: str) -> bool:
        return len(self.nights) - 1 in self._states.get(id, {})

    def status(self, id: str) -> Status:
        states = [state for state in self._states.get(id, {}).values() if state != "superseded"]
        if states[-1:] == ["fixed"]:
            return "fixed"
        if len(states) < 2:
            return "new"
        return "back again" if states[-2] == "fixed" else "still failing"

    def tally(self, faults: Iterable[str]) -> list[Counter[str]]:
        """Return for each night how many of these were `open`, `new` or back, and newly `fixed`."""
        tallies: list[Counter[str]] = [Counter() for _ in self.nights]
        for id in faults:
            seen, failing = self._states.get(id, {}), False
            for number, tally in enumerate(tallies):
                was = failing
                if number in seen:
                    failing = seen[number] == "failing"
                tally["open"] += failing
                tally["new"] += failing and not was
                tally["fixed"] += was and seen.get(number) == "fixed"
        return tallies
