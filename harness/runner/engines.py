"""What is to be checked, as a value from which any process can set itself up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

from tokspec.impl.definition import Definition
from tokspec.impl.formats.text_io import unusual_encoding
from tokspec.impl.tokenizer import Tokenizer
from tokspec.loading import read_model
from tokspec.oracles.engine import Engine, EngineError, Input, LocalEngine, Mode, Role
from tokspec.oracles.registry import open_engine
from tokspec.properties.compare import Comparer, Comparison
from tokspec.properties.crash_limits import Limits
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.model_context import ModelContext

OTHER_FILE = "model:"
Progress = Callable[[str, float, float], None]
"""Is told a label, the units done and their total."""


@dataclass(frozen=True)
class EngineConfig:
    """An engine's place in a run."""

    spec: str
    role: Role
    name: str


@dataclass(frozen=True)
class Job:
    model: str
    seats: tuple[EngineConfig, ...] = ()
    pattern: str | None = None
    timeout_seconds: float = 10.0
    accept_declined: tuple[str, ...] = ()


@dataclass(frozen=True)
class FixedInputs:
    """A unit of work whose inputs come with it, such as a part of a user's corpus."""

    sweep: str
    given: Sequence[Batch] = field(repr=False)

    def batches(self, context: ModelContext) -> Sequence[Batch]:
        return [batch for batch in self.given if batch.inputs]


Work = Unit | FixedInputs


def start_engine(spec: str, role: Role, definition: Definition, timeout_seconds: float) -> Engine:
    """As `open_engine`, with `model:MODEL` for the reference on another file."""
    if not spec.startswith(OTHER_FILE):
        try:
            return open_engine(spec, definition, role=role, timeout_seconds=timeout_seconds)
        except EngineError as error:
            raise EngineError(f"{error}{_on_encoding(definition, role)}") from None
    other = read_model(spec.removeprefix(OTHER_FILE))
    return LocalEngine(Tokenizer(other), other.source.name)


def _on_encoding(definition: Definition, role: Role) -> str:
    path = definition.source.path
    is_text = path and definition.source.format not in ("GGUF", "SentencePiece")
    encoding = path and is_text and role == "subject" and unusual_encoding(path)
    return f"; the file is {encoding}, so try saving it as plain UTF-8" if encoding else ""


class EngineSet:
    """A loaded model and running engines, in one process."""

    def __init__(
        self,
        context: ModelContext,
        engines: Mapping[str, Engine],
        accept_declined: Sequence[str] = (),
    ) -> None:
        self.context, self.engines = context, dict(engines)
        self._comparer = Comparer(context, self.engines, accept_declined)

    @classmethod
    def of(cls, job: Job) -> Self:
        engine_set = cls(
            ModelContext(read_model(job.model, pattern=job.pattern)), {}, job.accept_declined
        )
        try:
            for seat in job.seats:
                definition = engine_set.context.definition
                engine_set.engines[seat.name] = start_engine(
                    seat.spec, seat.role, definition, job.timeout_seconds
                )
        except BaseException:
            engine_set.close()
            raise
        return engine_set

    def run(self, work: Work, limits: Mapping[str, Limits] | None = None) -> Comparison:
        return self._comparer.compare(work.sweep, work.batches(self.context), limits)

    def with_postponed(
        self, comparison: Comparison, limits: Callable[[], Mapping[str, Limits]]
    ) -> Iterator[Comparison]:
        """Yield `comparison`, then reports on whatever a crash or a hang kept from being asked.

        Investigate each before taking the next, so that `limits` spares the engine the same crash.
        """
        comparisons = [comparison]
        for one in comparisons:
            yield one
            for name, part in one.engines.items():
                inputs: dict[Mode, dict[Input, None]] = {}
                for mode, input in part.postponed:
                    inputs.setdefault(mode, {})[input] = None
                if batches := [Batch([*some], (mode,)) for mode, some in inputs.items()]:
                    comparisons.append(self._comparer.compare(one.source, batches, limits(), name))

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
