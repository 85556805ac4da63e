"""Ask an engine whether inputs fail as one case does, within what that may cost."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input
from tokspec.properties.cases import NOT_ASKED, Case, explains
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.inputs.sweeps.base import distinct

MOST_INPUTS = 12_000
_MOST_SIZE = 3_000_000
"""In characters or ids."""
_MOST_RESTARTS = 40
_FEW_INPUTS = 4000
_FOR_NEAR_MISSES = 40


class Trials:
    """The calls that were made for one trigger."""

    def __init__(self, engine: Engine, limits: Limits, case: Case, causes: KnownCauses) -> None:
        self._engine, self._case, self._causes = engine, case, causes
        self._limits = replace(limits, abandoned=False)  # the restarts have a limit of their own
        meter = engine.info.meter
        self._inputs = min(MOST_INPUTS, meter.left // 3) if meter.left < inf else MOST_INPUTS
        self._size, self._restarts = max(_MOST_SIZE, 30 * case.size), _MOST_RESTARTS
        self.is_costly = case.stopped_engine
        """Whether each failure costs a restart of the engine."""
        self.is_frugal = self.is_costly or self._inputs < _FEW_INPUTS or bool(engine.info.server)
        self.cases: dict[Input, Case] = {case.input: case}
        self.outcomes: dict[Input, bool | None] = {case.input: True}
        """Whether each input fails. None if it has no answer, or fails in another way."""

    def allow_a_few_more(self) -> None:
        """Allow a few more inputs, which are for near misses."""
        self._inputs, self._restarts = self._inputs + _FOR_NEAR_MISSES, self._restarts + 2
        self._size += 8 * self._case.size + 1000

    def fail(self, inputs: Sequence[Input]) -> list[bool | None]:
        """Return each input's outcome, which is None too for one that could not be afforded."""
        mode = self._case.mode
        fresh = [one for one in distinct(inputs) if one not in self.outcomes]
        # The limits hold back what is known to crash, which is here the very question.
        fresh = [one for one in fresh if self.is_costly or self._limits.allow(mode, one)]
        for batch in [[one] for one in fresh] if self.is_costly else [fresh]:
            if batch := [*filter(self._afford, batch)]:
                for input, given in zip(batch, self._engine.ask(mode, batch), strict=True):
                    self._record(Case(mode, input, given))
        return [self.outcomes.get(input) for input in inputs]

    def _afford(self, input: Input) -> bool:
        if self._inputs < 1 or self._size < len(input) or not self._restarts:
            return False
        self._inputs, self._size = self._inputs - 1, self._size - len(input)
        return True

    def _record(self, case: Case) -> None:
        self.cases[case.input] = case
        cost = _MOST_RESTARTS if case.failure == "timeout" else case.stopped_engine
        self._restarts = max(self._restarts - cost, 0)
        if case.failure in NOT_ASKED:
            self.outcomes[case.input] = None
        elif self._causes.is_wrong(case):
            self.outcomes[case.input] = case.failure == self._case.failure or None
        else:
            self.outcomes[case.input] = False if self._is_right(case) else None

    def _is_right(self, case: Case) -> bool:
        """An answer may be neither wrong nor right, as for half a character in a stream."""
        tokenizers = (self._causes.predictor, self._causes.reference)
        return not case.failure and any(explains(one, case) for one in tokenizers)
