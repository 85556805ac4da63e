"""Reduce a wrong answer to the plainest mode and the smallest input that still show it."""

from collections.abc import Callable
from dataclasses import replace

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import Case, predict
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.shrinking import COSTLY, THOROUGH, Effort, shrink_input

_EFFORTS = {"crash": COSTLY, "malformed": COSTLY, "timeout": Effort(20_000, successes=2, width=1)}


def on_engine(engine: Engine, limits: Limits, case: Case, counts: Callable[[Case], bool]) -> Case:
    """Shrink by asking the engine. `counts` says whether an answer is still a wrong one."""

    def failing(mode: Mode, inputs: list[Input]) -> list[Case | None]:
        allowed = [input for input in inputs if limits.allow(mode, input)]
        answers = dict(zip(allowed, engine.ask(mode, allowed) if allowed else [], strict=True))
        cases = (Case(mode, input, answers.get(input, Failure("skipped"))) for input in inputs)
        return [one if one.failure == case.failure and counts(one) else None for one in cases]

    modes = case.mode.plainer() if case.failure != "timeout" else []
    tried = (failing(mode, [case.input])[0] for mode in modes if mode.needs <= engine.info.can)
    plainest = next(filter(None, tried), case)
    seen: dict[Input, Case] = {}

    def fails(inputs: list[Input]) -> list[bool]:
        cases = failing(plainest.mode, inputs)
        seen.update((one.input, one) for one in cases if one)
        return list(map(bool, cases))

    input = shrink_input(case.mode, case.input, fails, _EFFORTS.get(case.failure, THOROUGH))
    return replace(seen.get(input, plainest), source=case.source)


def between(one: Tokenizer, other: Tokenizer, case: Case) -> Input:
    """Shrink the case's input to one on which two tokenizers in this process still differ."""

    def fails(inputs: list[Input]) -> list[bool]:
        return [predict(one, case.mode, i) != predict(other, case.mode, i) for i in inputs]

    return shrink_input(case.mode, case.input, fails, Effort(200_000))
