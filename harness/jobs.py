"""What is to be checked, as a value from which any process can set itself up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

from tokspec.impl.definition import Definition
from tokspec.impl.formats.decoding import unusual_encoding
from tokspec.impl.tokenizer import Tokenizer
from tokspec.loading import read_model
from tokspec.oracles.engine import Engine, EngineError, Input, LocalEngine, Mode, Role
from tokspec.oracles.opening import open_engine
from tokspec.properties.comparing import Comparer, Report
from tokspec.properties.limits import Limits
from tokspec.properties.sweeps import Unit
from tokspec.properties.sweeps.base import Batch
from tokspec.properties.traits import Traits

OTHER_FILE = "model:"
Progress = Callable[[str, float, float], None]
"""Is told a label, the units done and their total."""


@dataclass(frozen=True)
class Seat:
    """An engine's place in a run."""

    spec: str
    role: Role
    name: str


@dataclass(frozen=True)
class Job:
    model: str
    seats: tuple[Seat, ...] = ()
    pattern: str | None = None
    timeout_seconds: float = 10.0
    accept_declined: tuple[str, ...] = ()


@dataclass(frozen=True)
class Given:
    """A unit of work whose inputs come with it, such as a part of a user's corpus."""

    sweep: str
    given: Sequence[Batch] = field(repr=False)

    def batches(self, traits: Traits) -> Sequence[Batch]:
        return [batch for batch in self.given if batch.inputs]


Work = Unit | Given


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


class Bench:
    """A loaded model and running engines, in one process."""

    def __init__(
        self, traits: Traits, engines: Mapping[str, Engine], accept_declined: Sequence[str] = ()
    ) -> None:
        self.traits, self.engines = traits, dict(engines)
        self._comparer = Comparer(traits, self.engines, accept_declined)

    @classmethod
    def of(cls, job: Job) -> Self:
        bench = cls(Traits(read_model(job.model, pattern=job.pattern)), {}, job.accept_declined)
        try:
            for seat in job.seats:
                definition = bench.traits.definition
                bench.engines[seat.name] = start_engine(
                    seat.spec, seat.role, definition, job.timeout_seconds
                )
        except BaseException:
            bench.close()
            raise
        return bench

    def run(self, work: Work, limits: Mapping[str, Limits] | None = None) -> Report:
        return self._comparer.compare(work.sweep, work.batches(self.traits), limits)

    def with_postponed(
        self, report: Report, limits: Callable[[], Mapping[str, Limits]]
    ) -> Iterator[Report]:
        """Yield `report`, then reports on whatever a crash or a hang kept from being asked.

        Investigate each before taking the next, so that `limits` spares the engine the same crash.
        """
        reports = [report]
        for one in reports:
            yield one
            for name, part in one.engines.items():
                inputs: dict[Mode, dict[Input, None]] = {}
                for mode, input in part.postponed:
                    inputs.setdefault(mode, {})[input] = None
                if batches := [Batch([*some], (mode,)) for mode, some in inputs.items()]:
                    reports.append(self._comparer.compare(one.source, batches, limits(), name))

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
