"""What is to be checked, as a value from which any process can set itself up."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.loading import GivenTemplates, GivenTokens, SpecialTokens, read_model
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS
from tokspec.oracles.engine_spec import EngineSpec, ServerSpec, parse_engine
from tokspec.properties.inputs import input_kinds
from tokspec.properties.inputs.by_yield import Turn
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.model_context import ModelContext

Progress = Callable[[str, float, float], None]
"""Is told a label, the units done and their total."""


def no_progress(label: str, done: float, total: float) -> None:
    """Show nothing."""


@dataclass(frozen=True)
class Job:
    """One model, and the engines to check on it."""

    model: str
    subjects: tuple[EngineSpec, ...] = ()
    oracles: tuple[EngineSpec, ...] = ()
    default_oracles: bool = False
    """Whether to add every installed oracle that applies."""
    pattern: str | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    accept_declined: tuple[str, ...] = ()
    templates: GivenTemplates | None = None
    special_tokens: GivenTokens | None = None
    risky_inputs: bool = False
    """Whether a server is also sent the inputs that could end it."""
    unicode_version: str | None = None

    @classmethod
    def of(
        cls,
        model: str,
        subjects: Sequence[str] = (),
        oracles: Sequence[str] = (),
        *,
        pattern: str | None = None,
        special_tokens: SpecialTokens = None,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        accept_declined: Sequence[str] = (),
        chat_template: str | os.PathLike[str] | None = None,
        served_model: str | None = None,
        risky_inputs: bool = False,
        unicode_version: str | None = None,
    ) -> Self:
        """Parse what a user gave, or raise `UsageError`."""
        parsed = [*map(parse_engine, dict.fromkeys(subjects))]
        if served_model and not any(isinstance(one, ServerSpec) for one in parsed):
            raise UsageError("--served-model goes with a server: add --subject URL")
        return cls(
            model=model,
            subjects=tuple(one.serving(served_model or "") for one in parsed),
            risky_inputs=risky_inputs,
            unicode_version=unicode_version,
            oracles=tuple(map(parse_engine, dict.fromkeys(oracles))),
            default_oracles=not subjects and not oracles,
            pattern=pattern,
            special_tokens=GivenTokens.of(special_tokens),
            timeout_seconds=timeout_seconds,
            accept_declined=input_kinds.checked(accept_declined),
            templates=GivenTemplates.of(chat_template),
        )

    def load(self) -> Definition:
        return read_model(
            self.model,
            pattern=self.pattern,
            special_tokens=self.special_tokens,
            templates=self.templates,
            unicode_version=self.unicode_version,
        )


@dataclass(frozen=True)
class FixedInputs:
    """A unit of work whose inputs come with it, such as a part of a user's corpus."""

    sweep: str
    given: Sequence[Batch] = field(repr=False)

    def batches(self, context: ModelContext) -> Sequence[Batch]:
        return [batch for batch in self.given if batch.inputs]


@dataclass(frozen=True)
class SomeOperations:
    """Another unit of work, without the modes of other operations."""

    whole: "Work"
    operations: frozenset[str]

    @property
    def sweep(self) -> str:
        return self.whole.sweep

    def batches(self, context: ModelContext) -> Iterator[Batch]:
        for batch in self.whole.batches(context):
            if modes := tuple(mode for mode in batch.modes if mode.op in self.operations):
                yield replace(batch, modes=modes)


Work = Unit | Turn | FixedInputs | SomeOperations
