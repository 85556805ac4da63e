"""What a run may spend on an engine, and the exceptions that end the asking."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from threading import current_thread, main_thread
from time import monotonic

from tokspec.impl.errors import UsageError

DEFAULT_TIMEOUT_SECONDS = 10.0
"""How long a short input may take."""
_TIGHT = 20_000
"""With fewer inputs left than this, a full shrink and diagnosis might not fit."""
_TIME_IS_UP = "the limit on its time"


class RunEnded(BaseException):
    """An engine is to be asked no more, and its run is incomplete. The message says why.

    Like Ctrl-C it can arrive anywhere, so no `except Exception` may take it for a fault.
    """


class BudgetSpent(RunEnded):
    """The run has done all that its budget allows, and so is complete. The message is the limit."""


@dataclass(frozen=True)
class Budget:
    """What a run may spend, shrinking and diagnosis included."""

    seconds: float = inf
    inputs: float = inf
    """For each engine."""

    @classmethod
    def of(cls, seconds: float | None, inputs: int | None) -> "Budget":
        """Take what a user gave, or raise `UsageError`."""
        if not all(limit is None or limit > 0 for limit in (seconds, inputs)):
            raise UsageError("a budget must be more than 0")
        return cls(seconds or inf, inputs or inf)


UNLIMITED = Budget()


@dataclass
class Meter:
    """One engine's share of a budget, as it is spent."""

    deadline: float = inf
    """A time of `time.monotonic()`."""
    inputs: float = inf
    spent: int = 0

    @property
    def left(self) -> float:
        return self.inputs - self.spent

    @property
    def is_limited(self) -> bool:
        return min(self.deadline, self.inputs) < inf

    @property
    def is_tight(self) -> bool:
        return self.left < _TIGHT

    def spend(self, inputs: int) -> None:
        """Count inputs that are about to be sent, or raise `BudgetSpent`."""
        if monotonic() >= self.deadline:
            raise BudgetSpent(_TIME_IS_UP)
        if inputs > self.left:
            raise BudgetSpent(f"the limit of {self.inputs:,} inputs")
        self.spent += inputs


@dataclass
class Usage:
    """What a server has been made to do."""

    requests: int = 0
    tokens: int = 0
    """As it reports them, of prompts and of output."""
    most_requests: float = inf


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Raise `BudgetSpent` inside the block at the deadline, where a signal can do that.

    Elsewhere the deadline is noticed at the next request.
    """
    if deadline == inf or not hasattr(signal, "setitimer") or current_thread() != main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise BudgetSpent(_TIME_IS_UP)

    began, handler = monotonic(), signal.signal(signal.SIGALRM, interrupt)
    other = 0.0
    try:
        # It repeats, as Python drops an exception that is raised in a finalizer.
        other, _ = signal.setitimer(signal.ITIMER_REAL, max(deadline - began, 1e-4), 0.25)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if other:
            signal.setitimer(signal.ITIMER_REAL, max(other - (monotonic() - began), 1e-4))
