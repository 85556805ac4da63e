"""What the driver asks of a clerk, and what comes back. All of it can be pickled."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tokspec.campaign.coverage_bits import CoverageBits
from tokspec.campaign.schema import CachedDiagnosis, CorpusEntry, ModelRun, State, StoredFinding
from tokspec.impl.definition import Format
from tokspec.impl.errors import TokspecError
from tokspec.oracles.engine import Answer
from tokspec.properties.crash_limits import Limits
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.unanswered import Unanswered
from tokspec.runner.engines import FixedInputs


@dataclass(frozen=True)
class Target:
    """A row of the matrix."""

    model: str
    subjects: tuple[str, ...] = ()
    oracles: tuple[str, ...] = ()
    default_oracles: bool = False
    pattern: str | None = None
    timeout_seconds: float = 10.0
    accept_declined: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelBundle:
    """A model's files, for a worker that cannot see the driver's disk. The model is the first."""

    name: str
    sha256: str
    """Empty unless the model is a part of the file that it stands for."""
    files: Mapping[str, bytes] = field(repr=False)


@dataclass(frozen=True)
class OpenModel:
    """Load the model, start the engines and describe them."""


@dataclass(frozen=True)
class Replay:
    findings: tuple[StoredFinding, ...]
    cached_diagnoses: tuple[CachedDiagnosis, ...] = ()


@dataclass(frozen=True)
class Timing:
    """See whether a subject's time grows faster than its input."""


@dataclass(frozen=True)
class Mutation:
    seed: int
    parents: tuple[str, ...]


@dataclass(frozen=True)
class Generation:
    seed: int
    formats: tuple[Format, ...]


Work = OpenModel | Replay | Unit | FixedInputs | Timing | Mutation | Generation
Reproduced = tuple[CachedDiagnosis, Answer]
"""A lesson, and the wrong answer that its witness gets tonight."""


@dataclass(frozen=True)
class ModelState:
    """What the campaign knows of one model, so that no clerk works it out a second time."""

    sha256: str = ""
    open_findings: frozenset[str] = frozenset()
    cached_diagnoses: tuple[Reproduced, ...] = ()
    refuted: tuple[CachedDiagnosis, ...] = ()
    limits: Mapping[str, Limits] = field(default_factory=dict)
    reached: CoverageBits = field(default_factory=CoverageBits)


@dataclass(frozen=True)
class Task:
    target: Target
    work: Work
    model_state: ModelState = field(default_factory=ModelState)
    done: int = 0
    """How many of the work's inputs to pass over."""
    seconds: float = 10.0
    """When to stop at the next convenient place."""
    limit_seconds: float = 3600.0
    """When to be stopped, wherever that is."""
    remote: bool = False
    bundle: ModelBundle | None = None


@dataclass(frozen=True)
class ModelPlan:
    visit: ModelRun
    quick: tuple[Unit, ...] = ()
    deep: tuple[Unit, ...] = ()


@dataclass(frozen=True)
class FindingUpdate:
    stored_finding: StoredFinding
    state: State = "failing"
    count: int = 0
    fresh: bool = False
    """Whether this record is better than one that the store may have."""


@dataclass
class TaskResult:
    final: bool = True
    """False for news from a task that is still running."""
    model_plan: ModelPlan | None = None
    cases: int = 0
    counts: dict[str, Counter[str]] = field(default_factory=dict)
    unanswered: dict[str, Unanswered] = field(default_factory=dict)
    updates: list[FindingUpdate] = field(default_factory=list)
    learned: list[Reproduced] = field(default_factory=list)
    unlearned: list[str] = field(default_factory=list)
    refuted: list[CachedDiagnosis] = field(default_factory=list)
    limits: dict[str, Limits] = field(default_factory=dict)
    reached: CoverageBits = field(default_factory=CoverageBits)
    entries: list[CorpusEntry] = field(default_factory=list)
    resume_at: int | None = None
    """Set if the task stopped before the end of its inputs."""
    gaps: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    """The engines that were asked for and did not start, with the reason."""
    stalled: bool = False
    """An engine is taking far longer over some inputs than it has so far."""


Tell = Callable[[TaskResult], None]


class TaskLost(TokspecError):
    """A task ended without a harvest: its worker died, or tokspec has a bug."""


class OutOfTime(TaskLost):
    """The task was still running at its limit."""


class NeedsModel(TokspecError):
    """A remote clerk does not have the model."""
