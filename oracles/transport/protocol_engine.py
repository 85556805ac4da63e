"""An engine behind any transport, which may crash, hang or lie without ending the run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS, BudgetSpent, Meter, RunEnded
from tokspec.oracles.engine import Answer, EngineError, EngineInfo, Failure
from tokspec.oracles.exclusions import Exclusion
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.base import Transport, TransportError

SIZE_PER_TIMEOUT = 200_000
"""A request gets the base timeout, and as much again for each of this many characters."""
_START_FACTOR = 6
_SHORTEST_START_SECONDS = 5.0
_FAILURES_PER_BATCH = 4
_COST = {"crash": 1, "malformed": 1, "timeout": 2}
_SEARCH_SECONDS = 2.0
_SKIPPED = Failure("skipped", "not tried, after several failures in the same batch")


@dataclass
class _Bisection:
    """How many more costly failures one batch may have before the rest of it is skipped."""

    mode: Mode
    failures_left: int = _FAILURES_PER_BATCH
    failure: Failure | None = None
    """The first, after which every request is a repeated one."""


class ProtocolEngine:
    """Sends batches, and bisects one that fails until the failure is pinned on one input."""

    def __init__(
        self,
        spec: str,
        connect: Callable[[], Transport],
        start: Mapping[str, object],
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        *,
        library: str | None = None,
        reads: Literal["native", "derived"] = "native",
        copied: bool = False,
        exclusions: Mapping[str, Exclusion | None] | None = None,
    ) -> None:
        """`start` has the fields of the start request. Raises `EngineError` if that fails."""
        self._spec, self._connect, self._start = spec, connect, start
        self._timeout_seconds, self._slowness = timeout_seconds, 1.0
        self._round_trip_seconds = _SEARCH_SECONDS
        self.transport: Transport | None = None
        self.meter = Meter()
        """It is charged for the inputs that are sent again."""
        self.requests = 0
        """How many the current connection has had."""
        can_restart = self._connected().can_restart
        self.info = EngineInfo(
            spec=spec,
            name=_label(self.greeting.get("name")) or spec,
            version=_label(self.greeting.get("version")),
            can=protocol.offered(self.greeting),
            reads="derived" if copied else reads,
            copied=copied and reads == "native",
            library=library,
            lacks=protocol.lacking(self.greeting),
            always=tuple(protocol.always(self.greeting).items()),
            offset_unit=protocol.offset_unit(self.greeting),
            can_restart=can_restart,
        )
        self._exclusions = [
            exclusion
            for versions, exclusion in (exclusions or {}).items()
            if exclusion and self.info.version.startswith(versions)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        if refusal := self.info.refusal(mode):
            return [refusal] * len(inputs)
        if not self._exclusions:
            return self._answer_batch(mode, inputs)
        reasons = [self._why_excluded(mode, input) for input in inputs]
        asked = [input for input, reason in zip(inputs, reasons, strict=True) if not reason]
        given = iter(self._answer_batch(mode, asked))
        return [
            Failure("unsupported", why, excluded=True) if why else next(given) for why in reasons
        ]

    def _why_excluded(self, mode: Mode, input: Input) -> str | None:
        return next(filter(None, (exclusion(mode, input) for exclusion in self._exclusions)), None)

    def restart(self) -> None:
        if self.requests and self.info.can_restart:
            self._drop()

    def close(self) -> None:
        transport, self.transport = self.transport, None
        if transport:
            transport.close()

    def _drop(self) -> None:
        transport, self.transport = self.transport, None
        if transport:
            transport.abort()

    def _connected(self) -> Transport:
        if self.transport is None:
            try:
                self.transport, self.requests = self._connect(), 0
                self.greeting = self._greet(self.transport)
            except EngineError as error:
                self._drop()
                raise EngineError(f"{self._spec} {error}") from None
            except BaseException:
                self._drop()
                raise
        return self.transport

    def _greet(self, transport: Transport) -> Mapping[str, Any]:
        request = {"op": "start", "protocol": protocol.VERSION, **self._start}
        seconds = max(_START_FACTOR * self._timeout_seconds, _SHORTEST_START_SECONDS)
        try:
            reply = transport.exchange(request, seconds)
        except TransportError as error:
            raise EngineError(f"could not start: it {error.message}") from None
        if refused := protocol.refusal(reply):
            raise EngineError(f"could not start: {' '.join(refused.message.split())}")
        can = reply.get("can", [])
        if not isinstance(can, list) or not all(isinstance(name, str) for name in can):
            raise EngineError('could not start: "can" must be a list of strings')
        protocol.offset_unit(reply)
        return reply

    def _answer_batch(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        bisection = _Bisection(mode)
        try:
            return self._answer_all(bisection, inputs)
        except BudgetSpent:
            if not bisection.failure:
                raise
            raise RunEnded(
                f"failed on a batch ({bisection.failure.kind}: {bisection.failure.message}), and "
                "the budget ended before the input was found"
            ) from None

    def _answer_all(self, bisection: _Bisection, inputs: Sequence[Input]) -> list[Answer]:
        """Answer every input, dividing the batch for as long as it fails as a whole."""
        if not inputs or bisection.failures_left <= 0:
            return [_SKIPPED] * len(inputs)
        fresh = self.transport is None or not self.requests
        outcome = self._try(bisection, inputs)
        if not isinstance(outcome, Failure):
            return outcome
        if outcome.kind == "unsupported":
            return [outcome] * len(inputs)
        bisection.failure = bisection.failure or outcome
        if len(inputs) > 1 and bisection.failures_left > 0:
            return self._divide(bisection, inputs, outcome)
        if outcome.kind in _COST:
            long_wait = outcome.kind == "timeout" and bisection.mode.size(inputs) > SIZE_PER_TIMEOUT
            if not fresh and not long_wait:
                again = self._try(bisection, inputs)
                outcome = (
                    again if isinstance(again, Failure) else _not_alone(outcome, "earlier calls")
                )
            bisection.failures_left -= _COST.get(outcome.kind, 0)
        return [outcome, *[_SKIPPED] * (len(inputs) - 1)]

    def _divide(
        self, bisection: _Bisection, inputs: Sequence[Input], failure: Failure
    ) -> list[Answer]:
        # Each failure costs a restart or a timeout and a success costs little, so cut into as
        # many parts as round trips allow: halves for a sluggish engine, single inputs for most.
        began, failures_left, at = time.monotonic(), bisection.failures_left, 0
        found: list[Answer] = []
        while at < len(inputs):
            parts = max(2, int(_SEARCH_SECONDS / self._round_trip_seconds))
            step = -(-len(inputs) // parts) if at else 1  # the first one times a round trip
            found += self._answer_all(bisection, inputs[at : at + step])
            at += step
        if bisection.failures_left < failures_left or any(
            _is_like(answer, failure) for answer in found
        ):
            return found
        if (
            failure.kind == "timeout"
            and time.monotonic() - began > self._seconds(bisection.mode, inputs) / 2
        ):
            self._slowness *= 2  # it answered them all in the end: it is slow, not stuck
            return found
        bisection.failures_left -= _COST.get(failure.kind, 1)
        return [_not_alone(failure, f"a batch of {len(inputs):,} inputs"), *found[1:]]

    def _try(self, bisection: _Bisection, inputs: Sequence[Input]) -> list[Answer] | Failure:
        if bisection.failure:
            self.meter.spend(len(inputs))
        try:
            transport, mode = self._connected(), bisection.mode
        except EngineError as error:
            bisection.failures_left = 0
            return Failure("crash", f"on a restart, {error}", alone=False)
        began = time.monotonic()
        self.requests += 1
        try:
            reply = transport.exchange(protocol.request(mode, inputs), self._seconds(mode, inputs))
            refused = None if mode.operation.answers_key in reply else protocol.refusal(reply)
            outcome = refused or protocol.answers(reply, mode, inputs, self.info.offset_unit)
        except TransportError as error:
            self._drop()
            return Failure(error.kind, error.message, transport.log())
        except BaseException:
            self._drop()  # interrupted: its next line would answer a request that nobody awaits
            raise
        elapsed = max(time.monotonic() - began, 1e-5)
        self._round_trip_seconds = min(self._round_trip_seconds, elapsed)
        return outcome

    def _seconds(self, mode: Mode, inputs: Sequence[Input]) -> float:
        extra = self._slowness * mode.size(inputs) / SIZE_PER_TIMEOUT
        return self._timeout_seconds * (1 + extra)


def _label(value: object) -> str:
    return "" if value is None else " ".join(protocol.printable(value).split())[:80]


def _is_like(answer: Answer, failure: Failure) -> bool:
    return isinstance(answer, Failure) and answer.kind in (failure.kind, "error", "malformed")


def _not_alone(failure: Failure, what: str) -> Failure:
    message = f"{failure.message}; no single input reproduces this, it took {what}"
    return replace(failure, message=message, alone=False)
