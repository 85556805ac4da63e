"""Measure how often a fault shows on ordinary inputs, by which findings are ranked."""

from collections.abc import Sequence
from functools import cache
from random import Random

from tokspec import corpora
from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import NOT_ASKED, Case, inputs_for
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import FailureGroup, Impact
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext

_MOST_TEXTS = 200
_MOST_CHATS = 20
_MOST_RESTARTS = 8
_LONGEST = 2000


@cache
def _lines() -> list[str]:
    lines = (line for page in corpora.texts().values() for line in page.splitlines(keepends=True))
    return distinct([line for line in lines if line.strip()])


class Impacts:
    """A cause is measured on its predictor. For a fault without one, the engine is asked."""

    def __init__(self, context: ModelContext, engine: Engine, causes: KnownCauses) -> None:
        self._context, self._engine, self._causes = context, engine, causes
        self._own: list[str] = []
        self._seen, self._random = 0, Random(0)
        self._measured: dict[object, Impact | None] = {}

    def sample(self, texts: Sequence[str]) -> None:
        """Keep an even sample of a user's texts, which take the place of the built-in ones."""
        for text in texts:
            self._seen += 1
            at = self._random.randrange(self._seen) if self._seen > _MOST_TEXTS else self._seen - 1
            if at < _MOST_TEXTS:
                self._own[at : at + 1] = [text[:_LONGEST]]

    def of(self, group: FailureGroup, limits: Limits) -> Impact | None:
        """Return nothing for a fault of time or of state, or if asking would cost too much."""
        case = group.case
        if group.earlier is not None or group.property or case.failure == "timeout":
            return None
        if case.mode.op == "prepare":  # how often it shows depends on the caller's lengths
            return None
        key = case.mode, case.input, self._seen, len(self._causes.all)
        if key not in self._measured:
            outcomes = self._outcomes(group, self._inputs(case.mode), limits)
            own = "texts of your corpus" if self._own else "lines of ordinary text"
            source = "everyday chats" if case.mode.takes_chat else own
            self._measured[key] = Impact(sum(outcomes), len(outcomes), source) if outcomes else None
        return self._measured[key]

    def _inputs(self, mode: Mode) -> Sequence[Input]:
        if not mode.takes_chat:
            return inputs_for(self._context, mode, self._own or _lines())
        batches = Unit("everyday chats", "quick", seed=0).batches(self._context)
        return spread([chat for batch in batches for chat in batch.inputs], _MOST_CHATS)

    def _outcomes(self, group: FailureGroup, inputs: Sequence[Input], limits: Limits) -> list[bool]:
        case, causes, info = group.case, self._causes, self._engine.info
        if own := [one for one in causes.all if group.cause and one.id == group.cause.id]:
            if not case.failure:
                return [any(causes.shows(one, case.mode, i) for one in own) for i in inputs]
        if info.meter.is_tight or info.server or limits.abandoned:
            return []
        inputs = spread(inputs, _MOST_RESTARTS) if case.stopped_engine else inputs
        cases = map(Case, [case.mode] * len(inputs), inputs, self._engine.ask(case.mode, inputs))
        answered = (one for one in cases if one.failure not in NOT_ASKED)
        is_wrong = causes.leaving_out(group.taken_in).is_wrong
        return [is_wrong(one) and _belongs(one, group) for one in answered]


def _belongs(wrong: Case, group: FailureGroup) -> bool:
    """One that meets no trigger counts under the group from which the others were split."""
    if wrong.failure != group.case.failure:
        return False
    if group.trigger and group.trigger.matches(wrong.input):
        return True
    return not group.split_from and not any(one.matches(wrong.input) for one in group.set_apart)
