"""Reduce a wrong answer to the plainest mode and the smallest input that still show it."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, ask, explains, predict
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.shrinking import COSTLY, THOROUGH, TIGHT, Effort, shrink_input

_EFFORTS = {"crash": COSTLY, "malformed": COSTLY, "timeout": Effort(20_000, successes=2, width=1)}
_MOST_TIGHT_TRIES = 150
_MOST_ROUNDS = 12


def on_engine(engine: Engine, limits: Limits, case: Case, counts: Callable[[Case], bool]) -> Case:
    """Shrink by asking the engine. `counts` says whether an answer is still a wrong one."""
    meter = engine.info.meter
    enough = meter.spent + min(meter.left / 4, _MOST_TIGHT_TRIES) if meter.is_tight else inf

    def failing(mode: Mode, inputs: list[Input]) -> list[Case | None]:
        allowed = [one for one in inputs if meter.spent <= enough and limits.allow(mode, one)]
        answers = dict(zip(allowed, engine.ask(mode, allowed) if allowed else [], strict=True))
        cases = (Case(mode, input, answers.get(input, Failure("skipped"))) for input in inputs)
        return [one if one.failure == case.failure and counts(one) else None for one in cases]

    def in_plainest_mode(one: Case) -> Case:
        modes = one.mode.plainer() if one.failure != "timeout" else []
        offered = dict.fromkeys(filter(engine.info.offers, map(engine.info.fixed, modes)))
        tried = (failing(mode, [one.input])[0] for mode in offered if mode != one.mode)
        return next(filter(None, tried), one)

    def shrunk(one: Case) -> Case:
        plainest = in_plainest_mode(one)
        seen: dict[Input, Case] = {}

        def fails(inputs: list[Input]) -> list[bool]:
            cases = failing(plainest.mode, inputs)
            seen.update((one.input, one) for one in cases if one)
            return list(map(bool, cases))

        effort = _EFFORTS.get(case.failure, TIGHT if meter.is_tight else THOROUGH)
        input = shrink_input(one.mode, one.input, fails, effort)
        # Shrinking may have taken away what made an option matter.
        return in_plainest_mode(seen[input]) if input in seen else plainest

    before, small = case, shrunk(case)
    # A shorter limit lets the texts shrink further, and shorter texts the limit.
    for _ in range(_MOST_ROUNDS if case.mode.op == "prepare" and not case.stopped_engine else 0):
        if small.mode == before.mode:
            break
        before, small = small, shrunk(small)
    return replace(small, source=case.source)


def between(one: Tokenizer, other: Tokenizer, case: Case) -> Input:
    """Shrink the case's input to one on which two tokenizers in this process still differ."""

    def fails(inputs: list[Input]) -> list[bool]:
        return [predict(one, case.mode, i) != predict(other, case.mode, i) for i in inputs]

    return shrink_input(case.mode, case.input, fails, Effort(200_000))


def of_listed(engine: Engine, causes: KnownCauses, cause: Variation, case: Case) -> Case:
    """Shrink a listed deviation on its predictor, and keep the result if the engine agrees."""
    if case.failure or cause not in causes.all:
        return case
    input = between(causes.with_only(cause), causes.without(cause), case)
    small = replace(ask(engine, case.mode, input), source=case.source)
    agrees = explains(causes.predictor, small) and not explains(causes.reference, small)
    return small if agrees else case
