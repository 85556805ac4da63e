"""Ask an engine whether inputs fail as one case does, within what that may cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import (
    NOT_ASKED,
    Case,
    ask,
    ask_in_order,
    explains,
    question_of,
)
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.effects import Effect, effect_of

LEAST_SHARE = 0.95
"""Of the fresh inputs that meet a condition, so many must fail, and the other way round."""
LONG = 200
"""From this size on, few variants of an input are tried."""
_VERY_LONG = 10_000
MOST_INPUTS = 20_000
_MOST_SIZE = 3_000_000
"""In characters or ids."""
_MOST_RESTARTS = 40
_FEW_INPUTS = 4000
_SAMPLE_SIZE, _SMALL_SAMPLE_SIZE = 700, 60
_A_FEW = 40
_ORDINARY_IF_COSTLY = 24


class Trials:
    """The calls that were made for one trigger."""

    def __init__(
        self, context: ModelContext, engine: Engine, limits: Limits, case: Case, causes: KnownCauses
    ) -> None:
        self._context, self._kinds = context, dict[Input, str]()
        self._engine, self._case, self._causes = engine, case, causes
        self._limits = replace(limits, abandoned=False)  # the restarts have a limit of their own
        meter = engine.info.meter
        self._inputs = min(MOST_INPUTS, meter.left // 3) if meter.left < inf else MOST_INPUTS
        self._size, self._restarts = max(_MOST_SIZE, 30 * case.size), _MOST_RESTARTS
        self.is_costly = case.stopped_engine
        """Whether each failure costs a restart of the engine."""
        self.is_slow = case.failure == "timeout"
        """Whether each failure costs so much time that only one more can be afforded."""
        self.has_few_inputs = (
            self.is_costly or self._inputs < _FEW_INPUTS or bool(engine.info.server)
        )
        self.sample_size = _SAMPLE_SIZE if case.size <= LONG else _SMALL_SAMPLE_SIZE
        """How many inputs are drawn to compare conditions on."""
        if self.has_few_inputs:
            self.sample_size = (
                0 if self.is_costly else min(_SMALL_SAMPLE_SIZE, int(self._inputs) // 3)
            )
        self.is_very_long = case.size > _VERY_LONG
        """Whether matching a pattern to such inputs would take too long."""
        if self.is_very_long:
            self.sample_size = min(self.sample_size, self._size // (4 * case.size))
        self.ordinary = _ORDINARY_IF_COSTLY * (self.is_costly and not self.is_slow)
        """How many ordinary inputs are drawn instead. Those that pass cost no restart."""
        self.most_known = max(self.sample_size // 2, 20)
        self.cases: dict[Input, Case] = {case.varied: case}
        self.outcomes: dict[Input, bool | None] = {case.varied: True}
        """Whether each input fails. None if it has no answer, or fails in another way."""

    def allow_a_few_more(self, restarts: int = 2) -> None:
        """Allow a few more inputs, for a step that must not go without."""
        self._inputs, self._restarts = self._inputs + _A_FEW, self._restarts + restarts
        self._size += 8 * self._case.size + 1000

    def add(self, cases: Iterable[Case]) -> None:
        """Take in wrong answers that the engine has already given."""
        for case in cases:
            if self._causes.is_wrong(case):
                self.cases[case.varied], self.outcomes[case.varied] = case, True

    def effect_on(self, input: Input, matched: str = "") -> Effect:
        return effect_of(self._context, self._causes.predictor, self.cases[input], matched)

    def kind_of(self, input: Input) -> str:
        """Return the kind of effect on an input, or nothing if it has not been asked."""
        if input not in self._kinds and input in self.cases:
            self._kinds[input] = self.effect_on(input).kind
        return self._kinds.get(input, "")

    def in_other_modes(self, input: Input) -> dict[Mode, bool]:
        """Say whether an input fails with each other value of the options, where that is clear."""
        mode, info = self._case.mode, self._engine.info
        modes = distinct(info.fixed(Mode(mode.op, **one)) for one in mode.operation.variants)
        offered = (one for one in modes if one != mode and info.offers(one) and not self.is_slow)
        outcomes = {one: self._outcome(ask(self._engine, one, input)) for one in offered}
        return {one: fails for one, fails in outcomes.items() if fails is not None}

    def fail(self, inputs: Sequence[Input]) -> list[bool | None]:
        """Return each input's outcome, which is None too for one that could not be afforded."""
        mode = self._case.mode
        fresh = [one for one in distinct(inputs) if one not in self.outcomes]
        calls = {one: question_of(mode, one) for one in fresh}
        # The limits hold back what is known to crash, which is here the very question.
        fresh = [one for one in fresh if self.is_costly or self._limits.allow(*calls[one])]
        for batch in [[one] for one in fresh] if self.is_costly else [fresh]:
            asked = [calls[one] for one in batch if self._afford(one)]
            for call, given in zip(asked, ask_in_order(self._engine, asked), strict=True):
                self._record(Case(*call, given))
        return [self.outcomes.get(input) for input in inputs]

    def _afford(self, input: Input) -> bool:
        if self._inputs < 1 or self._size < len(input) or not self._restarts:
            return False
        self._inputs, self._size = self._inputs - 1, self._size - len(input)
        return True

    def _record(self, case: Case) -> None:
        self.cases[case.varied] = case
        cost = _MOST_RESTARTS if case.failure == "timeout" else case.stopped_engine
        self._restarts = max(self._restarts - cost, 0)
        self.outcomes[case.varied] = self._outcome(case)

    def _outcome(self, case: Case) -> bool | None:
        if case.failure in NOT_ASKED:
            return None
        if self._causes.is_wrong(case):
            return case.failure == self._case.failure or None
        return False if self._is_right(case) else None

    def _is_right(self, case: Case) -> bool:
        """An answer may be neither wrong nor right, as for half a character in a stream."""
        tokenizers = (self._causes.predictor, self._causes.reference)
        return not case.failure and any(explains(one, case) for one in tokenizers)
