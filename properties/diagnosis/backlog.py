"""The disagreements that no cause explains yet, and which of them to investigate next."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from operator import itemgetter

from tokspec.properties.cases import Case
from tokspec.properties.diagnosis.failure_group import FailureGroup

Symptom = tuple[str, str]

MOST_UNDIAGNOSED = 7
MOST_KEPT_OPEN = 300
"""For each symptom. The rest wait until a cause explains all of these."""
MOST_WAITING_SIZE = 1_000_000
"""In characters or ids, for each symptom. Of the rest, only a count and a digest are kept."""
MOST_DIGESTS = 2000
MOST_FAILURES = {"crash": 80, "malformed": 80, "timeout": 8}
"""The failures that cost a restart, and after how many unexplained ones an engine is abandoned."""


class Backlog:
    """One engine's unexplained wrong answers, grouped by symptom."""

    def __init__(self) -> None:
        self.undiagnosed_groups: list[FailureGroup] = []
        """Cases that were investigated without finding a cause that predicts them."""
        self._open: dict[Symptom, list[Case]] = {}
        self._waiting: dict[Symptom, list[tuple[Case, bool]]] = {}
        """Each with whether it counts: an input that fails in several modes counts once."""
        self._dropped: Counter[Symptom] = Counter()
        self._dropped_digest: Counter[Symptom] = Counter()
        self._overflow: Counter[Symptom] = Counter()
        """How many cases count, beyond the open ones."""
        self.unverified = 0
        self._tried: set[tuple[str, Symptom]] = set()
        self._failures: Counter[str] = Counter()
        self._stateful: set[int] = set()

    def __bool__(self) -> bool:
        return any(self._open.values())

    @property
    def has_too_many_failures(self) -> bool:
        return any(self._failures[kind] > most for kind, most in MOST_FAILURES.items())

    def like(self, case: Case) -> list[Case]:
        """Return the open cases that have the symptom of `case`."""
        return self._open.get(case.symptom, [])

    def symptoms(self, *, stateful: bool) -> list[Symptom]:
        """Return the symptoms of undiagnosed groups that do, or do not, depend on earlier calls."""
        ends = (
            group for group in self.undiagnosed_groups if (group.earlier is not None) == stateful
        )
        return [*dict.fromkeys(group.case.symptom for group in ends)]

    def mark_stateful(self, cases: Iterable[Case], *, but: Iterable[Case]) -> None:
        """Leave these out of the digests, since another order of calls gives others."""
        self._stateful |= {*map(_digest, cases)} - {*map(_digest, but)}

    def add(self, cases: Iterable[Case], repeated: Iterable[Case] = ()) -> None:
        """`repeated` are cases whose inputs are among `cases` in another mode."""
        for case in cases:
            self._open.setdefault(case.symptom, []).append(case)
            self._failures[case.failure] += 1
        for symptom, kept in self._open.items():
            ordered = _interleaved(kept)
            kept[:], rest = ordered[:MOST_KEPT_OPEN], ordered[MOST_KEPT_OPEN:]
            self._overflow[symptom] += len(rest)
            self._waiting.setdefault(symptom, []).extend((case, True) for case in rest)
        for case in repeated:
            self._waiting.setdefault(case.symptom, []).append((case, False))

    def trim(self) -> None:
        """Bound the memory that a wide fault takes."""
        for symptom, waiting in self._waiting.items():
            size = sum(map(_size, waiting))
            while size > MOST_WAITING_SIZE:
                size -= _size(last := waiting.pop())
                self._dropped[symptom] += 1
                self._dropped_digest[symptom] += _digest(last[0])

    def add_to_count(self, symptom: Symptom, count: int) -> None:
        self._overflow[symptom] += count

    def next(self, most: int = MOST_UNDIAGNOSED) -> Case | None:
        """Return a case to investigate: after an undiagnosed one, only another kind."""
        for symptom, cases in self._open.items():
            ends = [group.case for group in self._undiagnosed_groups_of(symptom)]
            if cases and not ends:
                return cases[0]
            if len(self.undiagnosed_groups) >= most:
                continue
            for case in cases:
                if (case.source, symptom) not in self._tried and not any(map(case.contains, ends)):
                    return case
        return None

    def mark_undiagnosed(self, case: Case, group: FailureGroup) -> None:
        """Record that investigating `case` got no further than `group`."""
        self._tried.add((case.source, case.symptom))
        if group.case.symptom != case.symptom:  # it turned out to fail in a plainer way too
            old, new = case.symptom, group.case.symptom
            self._open.setdefault(new, []).extend(self._open.pop(old))
            self._waiting.setdefault(new, []).extend(self._waiting.pop(old, ()))
            for counter in (self._overflow, self._dropped, self._dropped_digest):
                counter[new] += counter.pop(old, 0)
        self.undiagnosed_groups.append(group)

    def adopt(self, undiagnosed_group: FailureGroup) -> None:
        """Hold open an undiagnosed group of an earlier run, without counting its failure again."""
        self._open.setdefault(undiagnosed_group.case.symptom, []).append(undiagnosed_group.case)
        self.mark_undiagnosed(undiagnosed_group.case, undiagnosed_group)

    def reopen(self, is_explained: Callable[[Case], bool]) -> list[Case]:
        """Hand back the open cases, which a new cause may explain or clear the way for.

        Where it explains them all, the waiting ones follow: another fault may be among those.
        """
        cases = [case for kept in self._open.values() for case in kept]
        self._failures.subtract(case.failure for case in cases)
        for symptom, kept in self._open.items():
            if self._waiting.get(symptom) and all(map(is_explained, kept)):
                for case, counts in self._waiting.pop(symptom):
                    cases.append(case)
                    self._overflow[symptom] -= counts
                    self._failures[case.failure] -= counts
        self._open = {}
        self.undiagnosed_groups = [
            end for end in self.undiagnosed_groups if end.case.failure in MOST_FAILURES
        ]
        self._tried.clear()
        return cases

    def pop_settled_count(self) -> int:
        """Return, and forget, the number of cases not kept for symptoms now without open cases."""
        settled = [symptom for symptom in self._overflow if not self._open.get(symptom)]
        for symptom in settled:
            self.unverified += self._dropped.pop(symptom, 0)
            del self._dropped_digest[symptom]
        return sum(map(self._overflow.pop, settled))

    def groups(self) -> Iterator[FailureGroup]:
        """Yield one group for each symptom."""
        for symptom, cases in self._open.items():
            if cases:
                # An interrupted run may not have got round to shrinking any.
                best = min(
                    self._undiagnosed_groups_of(symptom),
                    key=_reporting_order,
                    default=FailureGroup(cases[0]),
                )
                yield replace(best, count=len(cases) + self._overflow[symptom])

    def digests(
        self, group: FailureGroup, recorded_as: Callable[[Case], Case | None]
    ) -> tuple[str, ...]:
        """Return a digest of each wrong answer in a group; if too many, one of all."""
        symptom = group.case.symptom
        waiting = (case for case, _ in self._waiting.get(symptom, ()))
        cases = filter(None, map(recorded_as, (group.case, *self.like(group.case), *waiting)))
        digests = [one for one in map(_digest, cases) if one not in self._stateful]
        if len(set(digests)) <= MOST_DIGESTS and not self._dropped[symptom]:
            return tuple(f"{digest:012x}" for digest in sorted(set(digests)))
        # A sum does not depend on the order, nor on which cases were dropped.
        return (f"all {(sum(digests) + self._dropped_digest[symptom]) % 2**48:012x}",)

    def _undiagnosed_groups_of(self, symptom: Symptom) -> list[FailureGroup]:
        return [group for group in self.undiagnosed_groups if group.case.symptom == symptom]


def _size(waiting: tuple[Case, bool]) -> int:
    return waiting[0].size + 20


def _digest(case: Case) -> int:
    """Baselines store this, so it never changes. A failure's message may differ each time."""
    input = case.mode.operation.to_json(case.input)
    facts = [case.mode.op, case.mode.options, input, case.failure or [case.actual]]
    return int.from_bytes(sha256(json.dumps(facts).encode()).digest()[:6])


def _reporting_order(group: FailureGroup) -> tuple[int, ...]:
    """Rank a case that fails alone first, then one whose history is known, then by length."""
    doubts = group.is_unsure, group.is_cut_short
    return *doubts, group.earlier is not None, not group.earlier, group.case.size


def _interleaved(cases: Iterable[Case]) -> list[Case]:
    """Take the shortest of each source in turn, so a common fault leaves room for a rare one."""
    seen: Counter[str] = Counter()
    turns: list[tuple[int, Case]] = []
    for case in sorted(cases, key=lambda case: case.size):
        seen[case.source] += 1
        turns.append((seen[case.source], case))
    return [case for _, case in sorted(turns, key=itemgetter(0))]
