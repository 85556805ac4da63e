"""Charge each request to a run's budget, and cut its work into parts that fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf
from time import monotonic

from tokspec.impl.definition import Definition
from tokspec.oracles.budget import UNLIMITED, Budget, BudgetSpent, Meter, RunEnded
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.transport.protocol_engine import ProtocolEngine
from tokspec.properties.inputs.sweeps.base import Batch

_SLICE_SECONDS = 1.0
_FIRST_SLICE, _SMALLEST_SLICE, _LARGEST_SLICE = 20_000, 200, 2_000_000
_SERVER_SECONDS = 45
_SPARE_REQUESTS = 20
"""For recognising a server, and for retries."""
_STALL = 0.3
"""A request that is open for this share of the whole time, when that ends, may have hung."""


def seconds_for(engines: Iterable[Engine], budget: Budget) -> float:
    """A run on servers that only tokenize has a limit on its time, unless the user gives any."""
    servers = [engine.info.server for engine in engines]
    is_quick = servers and all(one and not one.generates for one in servers)
    return _SERVER_SECONDS * len(servers) if is_quick and budget == UNLIMITED else budget.seconds


def deadline_of(began: float, seconds: float) -> float:
    """Return when the asking ends. The rest of the time is for writing up."""
    return began + seconds - min(seconds / 10, 1)


def meter_for(engine: Engine, budget: Budget, deadline: float) -> Meter:
    """A server has a limit of its own, unless the user gives one on what it costs."""
    server = engine.info.server
    if not server or budget.inputs < inf or (budget.seconds < inf and not server.generates):
        return Meter(deadline, budget.inputs)
    if server.generates:
        server.usage.most_requests = server.default_inputs
    return Meter(deadline, server.default_inputs - _SPARE_REQUESTS * server.generates)


class BudgetedEngine:
    """Charges each request to a meter, so that a run can stop wherever an engine is asked."""

    def __init__(self, engine: Engine, meter: Meter) -> None:
        self._engine, self.restart, self.close = engine, engine.restart, engine.close
        ask_copy = engine.info.ask_copy and self._ask_copy
        self.info = replace(engine.info, meter=meter, ask_copy=ask_copy)
        self._stall_seconds = _STALL * (meter.deadline - monotonic())
        self.ended: RunEnded | None = None
        """Why it is asked no more."""
        if isinstance(engine, ProtocolEngine):
            engine.meter = meter

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        if self.ended:
            raise self.ended
        meter, began = self.info.meter, monotonic()
        try:
            meter.spend(len(inputs))
            answers = self._engine.ask(mode, inputs)
        except RunEnded as reason:
            self.ended, waited = reason, monotonic() - began
            if isinstance(reason, BudgetSpent) and waited > max(self._stall_seconds, 1):
                self.ended = RunEnded(f"had not answered for {waited:.0f} s when the time was up")
            raise self.ended from None
        if meter.inputs < inf:
            failures = (one for one in answers if isinstance(one, Failure))
            meter.spent -= sum(one.excluded and not one.was_sent for one in failures)
        return answers

    def _ask_copy(self, definition: Definition, mode: Mode, input: Input) -> Answer:
        assert self._engine.info.ask_copy
        self.info.meter.spend(1)
        return self._engine.info.ask_copy(definition, mode, input)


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
                left = min((e.info.meter.left for e in self._engines if not e.ended), default=inf)
                # Most is kept for shrinking and diagnosing what the slice shows.
                last = min(len(batch.inputs), start + max(left / len(batch.modes) / 4, 1))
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
