"""Sources of work for one model: where each stands, and whose turn it is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from random import Random
from zlib import crc32

from tokspec.campaign.records import Position, UnitProgress
from tokspec.campaign.tasks import ModelPlan, Timing, Work
from tokspec.properties.inputs.sweeps import SWEEPS, Unit
from tokspec.runner.job import FixedInputs

QUICK, MUTATION, CORPUS = "quick pass", "mutation", "corpus"
_TURNS_PER_ROUND = {CORPUS: 8, MUTATION: 3}
MOST_TRIES = 3

Maker = Callable[[int], Work | None]
"""Gives the unit of each number, or None past the last."""


@dataclass(frozen=True)
class Shard:
    """One of several shares of a campaign's work."""

    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def start(self, name: str) -> int:
        """Sources begin at different shards, or the first would have all that have one unit."""
        return (self.index + crc32(name.encode())) % self.count

    def seed(self, seed: int, name: str, number: int) -> int:
        return Random(f"{seed} {self} {name} {number}").getrandbits(48)


class InputSource:
    """A numbered series of units, resumed where the last run stopped. No unit runs twice a run."""

    def __init__(self, name: str, make: Maker, position: Position) -> None:
        self.name, self._make = name, make
        self.turns, self._last_used = 0, position.updated
        self._next = self._first = position.next
        self._waiting = sorted(position.unfinished, key=lambda step: not step.unanswered)
        self._running: list[UnitProgress] = []
        self._tries: dict[int, int] = {}
        self.wrapped = self._over = False

    @property
    def priority(self) -> tuple[bool, bool, float, str]:
        """The least goes next: what is to be asked again, the quick pass, then each in turn."""
        turn = self.turns / _TURNS_PER_ROUND.get(self.name, 1)
        return not self.has_unanswered, self.name != QUICK or self.wrapped, turn, self._last_used

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) or not self._over

    @property
    def is_finished(self) -> bool:
        """Whether this run has done every unit."""
        return not self.has_work and not self._running

    @property
    def has_unanswered(self) -> bool:
        """Whether a unit is waiting that left an earlier run incomplete."""
        return any(step.unanswered for step in self._waiting)

    @property
    def has_unanswered_left(self) -> bool:
        return any(step.unanswered for step in (*self._waiting, *self._running))

    def repeat_next_run(self, step: UnitProgress) -> None:
        if all(step.unit != other.unit for other in self._waiting if other.unanswered):
            self._waiting.append(replace(step, unanswered=True))

    @property
    def position(self) -> Position:
        unfinished = tuple(sorted([*self._running, *self._waiting], key=lambda step: step.unit))
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        return Position(self._next, unfinished, updated=now)

    def take(self) -> tuple[UnitProgress, Work] | None:
        while self.has_work:
            resumed = bool(self._waiting)
            step = self._waiting.pop(0) if resumed else UnitProgress(self._next)
            if not resumed and self.wrapped and step.unit >= self._first:
                self._over = True
            elif (work := self._make(step.unit)) is not None:
                self._next += not resumed
                self.turns += 1
                self._running.append(step)
                return step, work
            elif not resumed:
                self._next, self._over, self.wrapped = 0, self.wrapped, True
        return None

    def settle(self, step: UnitProgress, resume_at: int | None) -> None:
        self._running.remove(step)
        if resume_at is not None:
            at = 0 if step.unanswered else len(self._waiting)
            self._waiting.insert(at, replace(step, done=resume_at))

    def retry(self, step: UnitProgress) -> bool:
        """Put back a unit that was lost, unless it seems to be what kills its workers."""
        tries = self._tries[step.unit] = self._tries.get(step.unit, 0) + 1
        self.settle(step, step.done if tries < MOST_TRIES else None)
        return tries < MOST_TRIES


def _finite(name: str, works: Sequence[Work], shard: Shard, seed: int) -> Maker:
    own = works[shard.start(name) :: shard.count]

    def make(number: int) -> Work | None:
        work = own[number] if number < len(own) else None
        return replace(work, seed=seed) if isinstance(work, Unit) else work

    return make


def _endless(units: Sequence[Unit], shard: Shard, seed: int) -> Maker:
    name = units[0].sweep
    # Hypothesis cannot be stopped half way, and its deep parts take long to draw.
    profile = "standard" if name == "hypothesis" else units[0].profile
    return lambda number: replace(
        units[number % len(units)], profile=profile, seed=shard.seed(seed, name, number)
    )


def sweep_makers(model_plan: ModelPlan, shard: Shard, seed: int, night: int) -> dict[str, Maker]:
    """Return the quick pass, which finds most of what is newly broken, and each deep sweep."""
    quick: list[Work] = list(model_plan.quick)
    if any(engine.role == "subject" for engine in model_plan.model_run.engines):
        quick.insert(3, Timing())
    makers = {QUICK: _finite(QUICK, quick, shard, shard.seed(seed, QUICK, night))}
    for name, sweep in SWEEPS.items():
        if units := [unit for unit in model_plan.deep if unit.sweep == name]:
            makers[name] = (
                _endless(units, shard, seed) if sweep.seeded else _finite(name, units, shard, 0)
            )
    return makers


class CorpusMaker:
    """Reads a user's corpus forwards, and from its start again only to go back."""

    def __init__(self, units: Callable[[], Iterable[FixedInputs]], shard: Shard) -> None:
        self._units, self._shard = units, shard
        self._reader: Iterator[FixedInputs] | None = None
        self._last: FixedInputs | None = None
        self._at = -1

    def __call__(self, number: int) -> Work | None:
        if self._reader is None or number < self._at:
            start, step = self._shard.start(CORPUS), self._shard.count
            self._reader, self._at = islice(self._units(), start, None, step), -1
        if number > self._at:
            self._last = next(islice(self._reader, number - self._at - 1, None), None)
            self._at = number
        return self._last
