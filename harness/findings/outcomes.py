"""Turn calls and answers into the records that reports are drawn from."""

from typing import Literal, cast

from tokspec.impl.definition import Definition
from tokspec.oracles.engine import Answer, Failure, Input, Mode
from tokspec.properties import tracing
from tokspec.properties.cases import first_difference
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Call, Outcome, Token, TraceStep

MOST_TOKENS = 60
LONGEST_TRACED = 300


def to_call(mode: Mode, input: Input) -> Call:
    if isinstance(input, str):
        return Call(mode.op, mode.options, text=input)
    return Call(mode.op, mode.options, ids=input)


def from_call(call: Call) -> tuple[Mode, Input]:
    mode = Mode(cast(Literal["encode", "decode", "stream"], call.op), **call.options)
    return mode, call.text if call.text is not None else tuple(call.ids or ())


def outcome(context: ModelContext, who: str, mode: Mode, answer: Answer, other: Answer) -> Outcome:
    """Record `answer`. A long list of ids is cut down to where it differs from `other`."""
    if isinstance(answer, Failure):
        return Outcome(who, failure=f"{answer.kind}: {answer.message}", stderr=answer.stderr)
    if isinstance(answer, str):
        return Outcome(who, text=answer)
    if mode.op == "stream":
        return Outcome(who, chunks=tuple(map(str, answer)))
    start = 0
    if isinstance(other, list) and max(len(answer), len(other)) > MOST_TOKENS:
        start = max(first_difference(answer, other) - 4, 0)
    shown = cast(list[int], answer[start : start + MOST_TOKENS])
    spellings = context.definition.tokens
    tokens = tuple(Token(id, spellings.get(id), context.bytes_of_ids([id]).hex()) for id in shown)
    total = len(answer) if len(shown) < len(answer) else None
    return Outcome(who, tokens, skipped_tokens=start, total_tokens=total)


def trace(definition: Definition, mode: Mode, input: Input) -> tuple[TraceStep, ...]:
    return tuple(TraceStep(*step) for step in tracing.trace(definition, mode, input))
