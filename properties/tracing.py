"""Follow one input through the readable path."""

from collections.abc import Sequence
from typing import NamedTuple

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.added import AddedToken
from tokspec.oracles.operations import Input, Mode


class Traced(NamedTuple):
    """What one step of the reference produced."""

    stage: str
    clause: str
    label: str
    parts: tuple[str, ...]


class Tracer(reference.Observer):
    """Keeps what each stage left, and each merge if `merges` is on."""

    def __init__(self, definition: Definition, *, merges: bool = False) -> None:
        self.definition, self.with_merges = definition, merges
        self.steps: list[Traced] = []

    def stage(
        self, stage: str, clause: str, step: object, fragments: Sequence[reference.Fragment]
    ) -> None:
        parts = tuple(f.content if isinstance(f, AddedToken) else f.text for f in fragments)
        label = type(step).__name__ if step else "added tokens"
        self.steps.append(Traced(stage, clause, getattr(step, "form", label), parts))

    def merge(self, left: str, right: str, rank: float) -> None:
        if self.with_merges:
            clause = self.definition.model.clause
            label = f"score {-rank:g}" if clause == "BPE-8" else f"rank {rank:.0f}"
            self.steps.append(Traced("model", clause, f"merge, {label}", (left, right)))

    def tokens(self, stage: str, clause: str, label: str, ids: Sequence[int]) -> None:
        parts = tuple(self.definition.tokens.get(id, "") for id in ids)
        self.steps.append(Traced(stage, clause, label, parts))


def trace(
    definition: Definition, mode: Mode, input: Input, *, merges: bool = False
) -> tuple[Traced, ...]:
    """Return what each stage of the readable path does, as far as it gets."""
    tracer = Tracer(definition, merges=merges)
    try:
        if mode.takes_text:
            ids = reference.encode(
                definition, input, parse_special=mode.parses_special, observer=tracer
            )
            tracer.tokens("model", definition.model.clause, definition.model.kind, ids)
            if mode.options["add_special"]:
                tracer.tokens("template", "TPL-1", "template", definition.template.apply(ids))
        elif mode.takes_ids:
            tokens = reference.surfaces(
                definition, input, skip_special=mode.options["skip_special"]
            )
            tracer.steps.append(Traced("decode", "DEC-1", "tokens", tuple(tokens)))
            for step in definition.decoders:
                tokens = step.apply(tokens)
                label = type(step).__name__
                tracer.steps.append(Traced("decode", step.clause, label, tuple(tokens)))
    except EncodeError:
        pass
    return tuple(tracer.steps)
