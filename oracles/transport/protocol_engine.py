"""An engine in a child process, which may do anything without ending the run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from tokspec.oracles.engine import (
    CAPABILITIES,
    Answer,
    EngineError,
    EngineInfo,
    Failure,
    Input,
    Mode,
)
from tokspec.oracles.exclusions import Exclusion
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.child_process import TransportError
from tokspec.oracles.transport.subprocess_transport import Launch, SubprocessTransport, size_of

SIZE_PER_TIMEOUT = 200_000
"""A request gets the base timeout, and as much again for each of this many characters."""
_PATIENCE = 4
_COST = {"crash": 1, "malformed": 1, "timeout": 2}
_SEARCH_SECONDS = 2.0
_SKIPPED = Failure("skipped", "not tried, after several failures in the same batch")


@dataclass
class _Search:
    """What is left of one batch's patience."""

    mode: Mode
    patience: int = _PATIENCE


class ProtocolEngine:
    def __init__(
        self,
        launch: Launch,
        *,
        library: str | None = None,
        reads: Literal["native", "derived"] = "native",
        copied: bool = False,
        exclusions: Mapping[str, Exclusion | None] | None = None,
    ) -> None:
        self._launch = launch
        self._slowness = 1.0
        self._round_trip_seconds = _SEARCH_SECONDS
        self.session: SubprocessTransport | None = SubprocessTransport(launch)
        greeting = self.session.greeting
        self.info = EngineInfo(
            spec=launch.spec,
            name=_label(greeting.get("name")) or launch.spec,
            version=_label(greeting.get("version")),
            can=frozenset(CAPABILITIES) & {"encode", *greeting.get("can", ())},
            reads="derived" if copied else reads,
            copied=copied and reads == "native",
            library=library,
            lacks=protocol.lacking(greeting),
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
            return self._settle(_Search(mode), inputs)
        reasons = [self._held_back(mode, input) for input in inputs]
        asked = [input for input, reason in zip(inputs, reasons, strict=True) if not reason]
        given = iter(self._settle(_Search(mode), asked))
        return [
            Failure("unsupported", why, excluded=True) if why else next(given) for why in reasons
        ]

    def _held_back(self, mode: Mode, input: Input) -> str | None:
        return next(filter(None, (exclusion(mode, input) for exclusion in self._exclusions)), None)

    def restart(self) -> None:
        if self.session and self.session.requests:
            self._drop()

    def close(self) -> None:
        session, self.session = self.session, None
        if session:
            session.close()

    def _drop(self) -> None:
        session, self.session = self.session, None
        if session:
            session.child.kill()

    def _settle(self, search: _Search, inputs: Sequence[Input]) -> list[Answer]:
        """Answer every input, dividing the batch for as long as it fails as a whole."""
        if not inputs or search.patience <= 0:
            return [_SKIPPED] * len(inputs)
        fresh = self.session is None or not self.session.requests
        outcome = self._try(search, inputs)
        if not isinstance(outcome, Failure):
            return outcome
        if outcome.kind == "unsupported":
            return [outcome] * len(inputs)
        if len(inputs) > 1 and search.patience > 0:
            return self._divide(search, inputs, outcome)
        if outcome.kind in _COST:
            if not fresh and not self._is_long_wait(outcome, inputs):
                again = self._try(search, inputs)
                outcome = (
                    again if isinstance(again, Failure) else _not_alone(outcome, "earlier calls")
                )
            search.patience -= _COST.get(outcome.kind, 0)
        return [outcome, *[_SKIPPED] * (len(inputs) - 1)]

    def _divide(self, search: _Search, inputs: Sequence[Input], failure: Failure) -> list[Answer]:
        # Each failure costs a restart or a timeout and a success costs little, so cut into as
        # many parts as round trips allow: halves for a sluggish engine, single inputs for most.
        began, patience, at = time.monotonic(), search.patience, 0
        found: list[Answer] = []
        while at < len(inputs):
            parts = max(2, int(_SEARCH_SECONDS / self._round_trip_seconds))
            step = -(-len(inputs) // parts) if at else 1  # the first one times a round trip
            found += self._settle(search, inputs[at : at + step])
            at += step
        if search.patience < patience or any(_is_like(answer, failure) for answer in found):
            return found
        if failure.kind == "timeout" and time.monotonic() - began > self._seconds(inputs) / 2:
            self._slowness *= 2  # it answered them all in the end: it is slow, not stuck
            return found
        search.patience -= _COST.get(failure.kind, 1)
        return [_not_alone(failure, f"a batch of {len(inputs):,} inputs"), *found[1:]]

    def _try(self, search: _Search, inputs: Sequence[Input]) -> list[Answer] | Failure:
        try:
            session = self.session = self.session or SubprocessTransport(self._launch)
        except EngineError as error:
            search.patience = 0
            return Failure("crash", f"on a restart, {error}", alone=False)
        began = time.monotonic()
        try:
            outcome = session.ask(search.mode, inputs, self._seconds(inputs))
        except TransportError as broken:
            self._drop()
            return Failure(broken.kind, broken.message, session.child.stderr())
        except BaseException:
            self._drop()  # interrupted: its next line would answer a request that nobody awaits
            raise
        elapsed = max(time.monotonic() - began, 1e-5)
        self._round_trip_seconds = min(self._round_trip_seconds, elapsed)
        return outcome

    def _seconds(self, inputs: Sequence[Input]) -> float:
        extra = self._slowness * size_of(inputs) / SIZE_PER_TIMEOUT
        return self._launch.timeout_seconds * (1 + extra)

    def _is_long_wait(self, failure: Failure, inputs: Sequence[Input]) -> bool:
        return failure.kind == "timeout" and size_of(inputs) > SIZE_PER_TIMEOUT


def _label(value: object) -> str:
    return "" if value is None else " ".join(protocol.printable(value).split())[:80]


def _is_like(answer: Answer, failure: Failure) -> bool:
    return isinstance(answer, Failure) and answer.kind in (failure.kind, "error", "malformed")


def _not_alone(failure: Failure, culprit: str) -> Failure:
    message = f"{failure.message}; no single input reproduces this, it took {culprit}"
    return replace(failure, message=message, alone=False)
