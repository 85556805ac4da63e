"""Turn calls and answers into the records that reports are drawn from."""

import json
from dataclasses import replace
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.oracles.engine import Answer, Failure
from tokspec.oracles.operations import DECODE, ENCODE, Input, Mode
from tokspec.oracles.operations.encodings import Encoding
from tokspec.properties import tracing
from tokspec.properties.cases import first_difference
from tokspec.properties.model_context import ModelContext
from tokspec.reports import storage
from tokspec.reports.records import Call, Outcome, Token, TraceStep

MOST_TOKENS = 60
LONGEST_TRACED = 300


def to_call(mode: Mode, input: Input) -> Call:
    return Call(
        mode.op, dict(mode.options), **{mode.operation.takes: mode.operation.to_json(input)}
    )


def from_call(call: Call) -> tuple[Mode, Input]:
    """Return the question in a record that anyone may have written, or raise `UsageError`."""
    try:
        # A call may name the options of both encoding and decoding, of which only its own count.
        unused = {*ENCODE.options, *DECODE.options} - {*Mode(call.op).options}
        mode = Mode(call.op, **{k: v for k, v in call.options.items() if k not in unused})
        return mode, mode.operation.from_json(getattr(call, mode.operation.takes))
    except (UsageError, ValueError) as error:
        raise UsageError(f"a recorded call is wrong: {error}") from None


def for_digest(call: Call) -> dict[str, Any]:
    """Return what baselines and stores of schema 1 hash: `input` and `chat` only if set."""
    optional = ("input", "chat")
    return {k: v for k, v in storage.dump(call).items() if k not in optional or v is not None}


def outcome(context: ModelContext, who: str, mode: Mode, answer: Answer, other: Answer) -> Outcome:
    """Record `answer`. A long list of ids is cut down to where it differs from `other`."""
    if isinstance(answer, Failure):
        return Outcome(who, failure=f"{answer.kind}: {answer.message}", stderr=answer.stderr)
    if (kind := mode.operation.gives) == "chunks":
        return Outcome(who, chunks=tuple(answer))
    if kind == "count":
        return Outcome(who, count=answer)
    if kind == "encoding":
        return _of_encoding(context, who, answer, other)
    if kind != "ids":
        return Outcome(who, text=answer if kind == "text" else json.dumps(answer))
    start = 0
    if isinstance(other, list) and max(len(answer), len(other)) > MOST_TOKENS:
        start = max(first_difference(answer, other) - 4, 0)
    text = context.text_of_ids(answer) if mode.takes_chat else None
    return replace(_of_ids(context, who, answer, start), text=text)


def _of_ids(context: ModelContext, who: str, ids: list[int], start: int) -> Outcome:
    shown = ids[start : start + MOST_TOKENS]
    spellings = context.definition.tokens
    tokens = tuple(Token(id, spellings.get(id), context.bytes_of_ids([id]).hex()) for id in shown)
    total = len(ids) if len(shown) < len(ids) else None
    return Outcome(who, tokens, skipped_tokens=start, total_tokens=total)


def _of_encoding(context: ModelContext, who: str, answer: Encoding, other: Answer) -> Outcome:
    """Cut every list down to the same places, around the first difference in any of them."""
    start = 0
    if isinstance(other, dict) and max(len(answer["ids"]), len(other["ids"])) > MOST_TOKENS:
        places = (first_difference(v, other[k]) for k, v in answer.items() if v != other[k])
        start = max(min(places, default=0) - 4, 0)
    lists: dict[str, Any] = {
        name: tuple(tuple(v) if name == "offsets" else v for v in values[start:][:MOST_TOKENS])
        for name, values in answer.items()
        if name != "ids"
    }
    return replace(_of_ids(context, who, answer["ids"], start), **lists)


def trace(definition: Definition, mode: Mode, input: Input) -> tuple[TraceStep, ...]:
    return tuple(TraceStep(*step) for step in tracing.trace(definition, mode, input))
