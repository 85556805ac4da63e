"""The disagreements that no cause explains yet, and which of them to investigate next."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter

from tokspec.properties.cases import Case, contains
from tokspec.properties.leads import Lead

Symptom = tuple[str, str]

MOST_DEAD_ENDS = 7
MOST_KEPT_OPEN = 300
"""For each symptom. The rest are only counted."""
MOST_FAILURES = {"crash": 80, "malformed": 80, "timeout": 8}
"""The failures that cost a restart, and how many unexplained ones retire an engine."""


class Backlog:
    def __init__(self) -> None:
        self.dead_ends: list[Lead] = []
        """Cases that were investigated without finding a cause that predicts them."""
        self._open: dict[Symptom, list[Case]] = {}
        self._overflow: Counter[Symptom] = Counter()
        self._tried: set[tuple[str, Symptom]] = set()
        self._failures: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return any(self._open.values())

    @property
    def too_costly(self) -> bool:
        return any(self._failures[kind] > most for kind, most in MOST_FAILURES.items())

    def like(self, case: Case) -> list[Case]:
        """Return the open cases that have the symptom of `case`."""
        return self._open.get(case.symptom, [])

    def add(self, cases: Iterable[Case]) -> None:
        for case in cases:
            self._open.setdefault(case.symptom, []).append(case)
            self._failures[case.failure] += 1
        for symptom, kept in self._open.items():
            self._overflow[symptom] += max(len(kept) - MOST_KEPT_OPEN, 0)
            kept[:] = _by_turns(kept)[:MOST_KEPT_OPEN]

    def add_to_count(self, symptom: Symptom, count: int) -> None:
        self._overflow[symptom] += count

    def next(self) -> Case | None:
        """Return a case to investigate: after a dead end, only one unlike it from a new source."""
        for symptom, cases in self._open.items():
            ends = [lead.case.input for lead in self._dead_ends_of(symptom)]
            if cases and not ends:
                return cases[0]
            if len(self.dead_ends) >= MOST_DEAD_ENDS:
                continue
            for case in cases:
                if (case.source, symptom) not in self._tried and not any(
                    case.input == end or contains(case.input, end) for end in ends
                ):
                    return case
        return None

    def give_up(self, case: Case, lead: Lead) -> None:
        """Record that investigating `case` got no further than `lead`."""
        self._tried.add((case.source, case.symptom))
        if lead.case.symptom != case.symptom:  # it turned out to fail in a plainer way too
            self._open.setdefault(lead.case.symptom, []).extend(self._open.pop(case.symptom))
            self._overflow[lead.case.symptom] += self._overflow.pop(case.symptom, 0)
        self.dead_ends.append(lead)

    def adopt(self, dead_end: Lead) -> None:
        """Hold open a dead end of an earlier investigation, without counting its failure again."""
        self._open.setdefault(dead_end.case.symptom, []).append(dead_end.case)
        self.give_up(dead_end.case, dead_end)

    def reopen(self) -> list[Case]:
        """Hand back every case, since a new cause may explain it or clear the way for another."""
        cases = [case for kept in self._open.values() for case in kept]
        self._open = {}
        self._failures.subtract(case.failure for case in cases)
        self.dead_ends = [end for end in self.dead_ends if end.case.failure in MOST_FAILURES]
        self._tried.clear()
        return cases

    def pop_settled_count(self) -> int:
        """Return, and forget, the number of cases not kept for symptoms now without open cases."""
        settled = [symptom for symptom in self._overflow if not self._open.get(symptom)]
        return sum(map(self._overflow.pop, settled))

    def leads(self) -> Iterator[Lead]:
        """Yield one lead for each symptom."""
        for symptom, cases in self._open.items():
            if cases:
                # An interrupted run may not have got round to shrinking any.
                best = min(self._dead_ends_of(symptom), key=_obscurity, default=Lead(cases[0]))
                yield replace(best, count=len(cases) + self._overflow[symptom])

    def _dead_ends_of(self, symptom: Symptom) -> list[Lead]:
        return [lead for lead in self.dead_ends if lead.case.symptom == symptom]


def _obscurity(lead: Lead) -> tuple[bool, bool, int]:
    """Rank a case that fails alone first, then one whose history is known, then by length."""
    return lead.earlier is not None, not lead.earlier, len(lead.case.input)


def _by_turns(cases: Iterable[Case]) -> list[Case]:
    """Take the shortest of each source in turn, so a loud fault leaves room for a quiet one."""
    seen: Counter[str] = Counter()
    turns: list[tuple[int, Case]] = []
    for case in sorted(cases, key=lambda case: len(case.input)):
        seen[case.source] += 1
        turns.append((seen[case.source], case))
    return [case for _, case in sorted(turns, key=itemgetter(0))]
