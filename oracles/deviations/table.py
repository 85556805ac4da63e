"""The known deviations as data: `known.toml` says what each is, and a `Change` how it behaves."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from tokspec.impl.definition import Definition
from tokspec.impl.stages.steps import Step
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.variation import Variation
from tokspec.spec.causes import Stage

_T = TypeVar("_T")


@dataclass(frozen=True)
class Change:
    """The code that predicts one deviation's output."""

    edit: Callable[[Definition], Definition] | None = None
    wrap: Callable[[Tokenizer], Tokenizer] | None = None
    detail: str = ""
    replaces: bool = False


Predictor = Callable[[Definition], Change | None]
"""Says how a deviation changes this tokenizer, or None if it cannot show in it."""
Recogniser = Callable[[Definition, Mode, Input, Failure], bool]
"""Says whether a failure is this deviation."""


@dataclass(frozen=True)
class Deviation:
    """One row of known.toml: a way in which a library differs from the spec."""

    id: str
    library: str
    versions: list[str]
    """Those in which it was seen. On any other, its example must show it again."""
    stage: Stage
    clause: str
    title: str
    source: str
    """Where in the library it comes from."""
    example: Mapping[str, Any]
    allowed: bool = False
    reads: str | None = None
    """`native` or `derived`, if it shows only in one."""

    def variation(self, change: Change) -> Variation:
        return Variation(
            self.id,
            self.stage,
            self.title,
            clause=self.clause,
            detail=change.detail or f"from {self.source}",
            allowed=self.allowed,
            edit=change.edit,
            wrap=change.wrap,
            replaces=change.replaces,
        )


@cache
def deviations() -> tuple[Deviation, ...]:
    """Return them in the order in which they are applied."""
    text = files(__package__).joinpath("known.toml").read_text(encoding="utf-8")
    return tuple(Deviation(id, **row) for id, row in tomllib.loads(text).items())


def recast(value: Any, kind: type[_T], **changes: object) -> _T:
    """Return a dataclass as an instance of its subclass `kind`."""
    return kind(**{field.name: getattr(value, field.name) for field in fields(value)} | changes)


def each_step(definition: Definition, swap: Callable[[Any], Step]) -> Change | None:
    """Put `swap(step)` for every normalizer, splitter and decoder, if that changes any."""

    def edit(edited: Definition) -> Definition:
        steps: dict[str, Any] = {
            stage: tuple(map(swap, getattr(edited, stage)))
            for stage in ("normalizers", "splitters", "decoders")
        }
        return replace(edited, **steps)

    steps = (*definition.normalizers, *definition.splitters, *definition.decoders)
    return Change(edit) if any(swap(step) != step for step in steps) else None
