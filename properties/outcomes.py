"""Turn calls and answers into the records that reports are drawn from."""

from collections.abc import Sequence
from typing import Literal, cast

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.added import AddedToken
from tokspec.oracles.engine import Answer, Failure, Input, Mode
from tokspec.properties.traits import Traits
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


def first_difference(left: Sequence[object], right: Sequence[object]) -> int:
    """Return the length of the prefix that two sequences share."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))


def outcome(traits: Traits, who: str, mode: Mode, answer: Answer, other: Answer) -> Outcome:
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
    spellings = traits.definition.tokens
    tokens = tuple(Token(id, spellings.get(id), traits.bytes_of_ids([id]).hex()) for id in shown)
    total = len(answer) if len(shown) < len(answer) else None
    return Outcome(who, tokens, skipped_tokens=start, total_tokens=total)


class Tracer(reference.Observer):
    """Keeps what each stage left, and each merge if `merges` is on."""

    def __init__(self, definition: Definition, *, merges: bool = False) -> None:
        self.definition, self.with_merges = definition, merges
        self.steps: list[TraceStep] = []

    def stage(
        self, stage: str, clause: str, step: object, fragments: Sequence[reference.Fragment]
    ) -> None:
        parts = tuple(f.content if isinstance(f, AddedToken) else f.text for f in fragments)
        label = type(step).__name__ if step else "added tokens"
        self.steps.append(TraceStep(stage, clause, getattr(step, "form", label), parts))

    def merge(self, left: str, right: str, rank: float) -> None:
        if self.with_merges:
            clause = self.definition.model.clause
            label = f"score {-rank:g}" if clause == "BPE-8" else f"rank {rank:.0f}"
            self.steps.append(TraceStep("model", clause, f"merge, {label}", (left, right)))

    def tokens(self, stage: str, clause: str, label: str, ids: Sequence[int]) -> None:
        parts = tuple(self.definition.tokens.get(id, "") for id in ids)
        self.steps.append(TraceStep(stage, clause, label, parts))


def trace(
    definition: Definition, mode: Mode, input: Input, *, merges: bool = False
) -> tuple[TraceStep, ...]:
    """Return what each stage of the readable path does, as far as it gets."""
    tracer = Tracer(definition, merges=merges)
    try:
        if isinstance(input, str):
            ids = reference.encode(
                definition, input, parse_special=mode.parse_special, observer=tracer
            )
            tracer.tokens("model", definition.model.clause, definition.model.kind, ids)
            if mode.add_special:
                tracer.tokens("template", "TPL-1", "template", definition.template.apply(ids))
        else:
            tokens = reference.surfaces(definition, input, skip_special=mode.skip_special)
            tracer.steps.append(TraceStep("decode", "DEC-1", "tokens", tuple(tokens)))
            for step in definition.decoders:
                tokens = step.apply(tokens)
                label = type(step).__name__
                tracer.steps.append(TraceStep("decode", step.clause, label, tuple(tokens)))
    except EncodeError:
        pass
    return tuple(tracer.steps)
