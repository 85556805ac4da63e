"""Shrink a failing input to a small and readable one, within a bounded effort.

Hypothesis shrinks only what it drew. This shrinks inputs from sweeps and corpora too, and asks in
batches, as an engine in another process needs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Generic, TypeVar, cast

from tokspec.oracles.operations import Input, Mode

Item = TypeVar("Item", bound=Sequence[object])
Fails = Callable[[list[Item]], Sequence[bool]]

_PLAINEST = "abA10 .\n"
_SHORT = 48
_LONG = 3000
_STEPS_AT_ONCE = 12
_STEPS_COMPARED = 60


@dataclass(frozen=True)
class Effort:
    """Limits on the work of one shrink."""

    size: int = 4_000_000
    """How many characters or ids may be tried in all."""
    successes: int = 400
    width: int = 64
    """How many candidates are tried at once."""
    is_tight: bool = False
    """Whether each candidate costs so much that only those with a fair chance are tried."""


THOROUGH = Effort()
COSTLY = Effort(size=3_000_000, successes=22, width=1)
"""For a failure that costs a restart each time it shows."""
TIGHT = Effort(width=1, is_tight=True)


def shrink(input: Item, fails: Fails[Item], effort: Effort = THOROUGH) -> Item:
    """Return a text or tuple no longer than `input` that `fails` still says True of."""
    return _Shrinker(input, fails, effort).run()


def shrink_input(mode: Mode, input: Input, fails: Fails[Input], effort: Effort = THOROUGH) -> Input:
    """Shrink the input of any operation, in the way that the operation chooses."""
    input = mode.operation.shrink(input, fails, partial(shrink, effort=effort))
    if next(mode.operation.simpler(input), None) is None:
        return input
    shrinker = _Shrinker(input, fails, replace(effort, width=min(effort.width, _STEPS_AT_ONCE)))
    if effort.is_tight:
        shrinker.largest_steps_first(mode.operation.simpler)
    while True:
        shrinker.passed.add(hash(shrinker.best))  # so that two steps cannot undo each other
        if not shrinker.take_first(mode.operation.simpler(shrinker.best)):
            return shrinker.best


class _Shrinker(Generic[Item]):
    def __init__(self, input: Item, fails: Fails[Item], effort: Effort) -> None:
        self.best: Item = input
        self.fails: Fails[Item] = fails
        self.width, self.size, self.successes = effort.width, effort.size, effort.successes
        self.is_tight = effort.is_tight
        self.passed: set[int] = set()

    def run(self) -> Item:
        self.take_first(() if self.is_tight else self.windows())
        while len(self.best) > (2 if self.is_tight else _SHORT) and self.take_first(self.halves()):
            pass
        if len(self.best) > _SHORT:
            self.take_first(self.uniform())
            self.bisect(lambda best, length: best[:length])
            self.take_first(self.uniform())
            self.bisect(lambda best, length: best[len(best) - length :])
        while self.delete() | self.simplify():
            pass
        return self.best

    def take_first(self, candidates: Iterable[Sequence[object]]) -> bool:
        """Move to the first candidate that fails, and say whether there was one."""
        fresh = (c for c in candidates if hash(c) not in self.passed and c != self.best)
        width = max(1, min(self.width, 20_000 // (len(self.best) + 1)))
        while self.size > 0 and self.successes > 0 and (batch := list(islice(fresh, width))):
            self.size -= sum(len(candidate) + 20 for candidate in batch)
            items = cast(list[Item], batch)
            for candidate, failed in zip(items, self.fails(items), strict=True):
                if failed:
                    self.best = candidate
                    self.successes -= 1
                    return True
                self.passed.add(hash(candidate))
        return False

    def largest_steps_first(self, simpler: Callable[[Item], Iterable[Item]]) -> None:
        """Take off about half, and then ever less, without going back to a larger step."""
        step = len(self.best) * 3 // 4
        while True:
            size = len(self.best)
            steps = islice(simpler(self.best), _STEPS_COMPARED)
            smaller = (one for one in steps if 0 < size - len(one) <= step)
            if not self.take_first(sorted(smaller, key=len)):
                return
            step = size - len(self.best)

    def windows(self) -> Iterator[Sequence[object]]:
        """Most faults show on a character or two, and trying those first costs one failure."""
        best = self.best
        for length in range(min(len(best), 4)):
            yield from dict.fromkeys(best[at : at + length] for at in range(min(len(best), 200)))

    def halves(self) -> list[Sequence[object]]:
        best, half = self.best, len(self.best) // 2
        return [best[:half], best[half:], best[half // 2 : half // 2 + half]]

    def bisect(self, cut: Callable[[Item, int], Sequence[object]]) -> None:
        passing = len(self.best) - 1
        if self.take_first([cut(self.best, passing)]):
            passing = len(self.best) // 2
        while passing + 1 < len(self.best) and self.size > 0:
            middle = (passing + len(self.best)) // 2
            passing = passing if self.take_first([cut(self.best, middle)]) else middle

    def uniform(self) -> Iterator[str]:
        """Where length is what matters, yield runs that keep only the end of the text."""
        if isinstance(text := self.best, str):
            for kept in (0, 2, 16):
                for unit in ("a ", "ab ", "a", text[:1]):  # short words are the quickest to encode
                    run = (unit * len(text))[: len(text) - kept] + text[len(text) - kept :]
                    if run == text:
                        return
                    yield run

    def delete(self) -> bool:
        before, size = len(self.best), max(len(self.best) // 2, 1)
        while size and len(self.best) // size <= (4 * _SHORT if before < _LONG else 8):
            if not self.take_first(self.without(size)):
                size = size // 2 if size > 3 else size - 1
        return len(self.best) < before

    def without(self, size: int) -> Iterator[Sequence[object]]:
        best = cast(tuple[object, ...], self.best)
        for at in range(0, len(best), size if size > 3 else 1):
            yield best[:at] + best[at + size :]

    def simplify(self) -> bool:
        text = self.best
        if not isinstance(text, str) or len(set(text)) > _SHORT:
            return False
        return self.take_first(
            text.replace(old, new)
            for old in dict.fromkeys(text)
            if old != " " or len(text) < _LONG  # a long text without spaces is slow to diagnose
            for new in _PLAINEST.partition(old)[0]
        )
