"""Limit a run by time and by the number of inputs, and cut its work into parts that fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from time import monotonic

from tokspec.impl.definition import Definition
from tokspec.oracles.engine import Answer, BudgetSpent, Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.inputs.sweeps.base import Batch

_SLICE_SECONDS = 1.0
_FIRST_SLICE, _SMALLEST_SLICE, _LARGEST_SLICE = 20_000, 200, 2_000_000


@dataclass(frozen=True)
class Budget:
    """What a run may spend, shrinking and diagnosis included."""

    deadline: float = inf
    """A time of `time.monotonic()`."""
    inputs: float = inf
    """For each engine."""


UNLIMITED = Budget()


class BudgetedEngine:
    """Charges each request to the budget, so that a run can stop wherever an engine is asked."""

    def __init__(self, engine: Engine, budget: Budget) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._engine, self._deadline, self.inputs_left = engine, budget.deadline, budget.inputs
        if engine.info.ask_copy:
            self.info = replace(engine.info, ask_copy=self._ask_copy)

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        self._charge(len(inputs))
        return self._engine.ask(mode, inputs)

    def _ask_copy(self, definition: Definition, mode: Mode, input: Input) -> Answer:
        assert self._engine.info.ask_copy
        self._charge(1)
        return self._engine.info.ask_copy(definition, mode, input)

    def _charge(self, inputs: int) -> None:
        if monotonic() >= self._deadline:
            raise BudgetSpent("The run reached its deadline.")
        if inputs > self.inputs_left:
            raise BudgetSpent(f"{self.info.name} was given as many inputs as the run allows.")
        self.inputs_left -= inputs


class Slicer:
    """Cuts batches to about a second's work, so that a run can stop inside a unit."""

    def __init__(self, engines: Iterable[BudgetedEngine]) -> None:
        self._engines, self._size, self._was_full = [*engines], _FIRST_SLICE, False

    def slices(self, batches: Iterable[Batch], skip: int) -> Iterator[tuple[int, Batch]]:
        """Yield each slice with the number of inputs before it, passing over the first `skip`."""
        before = 0
        for batch in batches:
            start = end = max(skip - before, 0)
            while start < len(batch.inputs):
                room = self._size // len(batch.modes)
                left = min((engine.inputs_left for engine in self._engines), default=inf)
                # Half is kept for shrinking and diagnosing what the slice shows.
                last = min(len(batch.inputs), start + max(left / len(batch.modes) / 2, 1))
                while end + 1 <= last and room >= 0:
                    room -= len(batch.inputs[end]) + 20
                    end += 1
                self._was_full = room < 0
                yield before + start, replace(batch, inputs=batch.inputs[start:end])
                start = end
            before += len(batch.inputs)

    def took(self, seconds: float) -> None:
        """Size the next slice by the time that the last one took."""
        ratio = _SLICE_SECONDS / max(seconds, 1e-3)
        if ratio < 1 or self._was_full:
            size = self._size * min(max(ratio, 0.25), 4)
            self._size = int(min(max(size, _SMALLEST_SLICE), _LARGEST_SLICE))
