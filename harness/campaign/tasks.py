"""What a campaign's driver asks of a worker, and what comes back. All of it can be pickled."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tokspec.campaign.records import CachedDiagnosis, CorpusEntry, ModelRun, State, StoredFinding
from tokspec.impl.definition import Format
from tokspec.impl.errors import TokspecError
from tokspec.oracles.engine import Answer
from tokspec.properties.compare import Tally
from tokspec.properties.crash_limits import Limits
from tokspec.properties.inputs.sweeps import Unit
from tokspec.runner.coverage import CoverageBits
from tokspec.runner.job import FixedInputs
from tokspec.runner.tasks import Task
from tokspec.runner.worker_main import WorkerState

GRACE_SECONDS = 10.0
"""What a task may take beyond its limit to finish diagnosing a disagreement."""


@dataclass(frozen=True)
class ModelBundle:
    """A model's files, for a worker that cannot see the driver's disk. The model is the first."""

    name: str
    sha256: str
    """Empty unless the model is a part of the file that it stands for."""
    files: Mapping[str, bytes] = field(repr=False)
    is_folder: bool = False
    """Whether the user named the folder, and so its settings too."""


@dataclass(frozen=True)
class OpenModel:
    """Load the model, start the engines and describe them."""


@dataclass(frozen=True)
class Replay:
    """Ask the calls of the stored findings and diagnoses again."""

    findings: tuple[StoredFinding, ...]
    cached_diagnoses: tuple[CachedDiagnosis, ...] = ()


@dataclass(frozen=True)
class Timing:
    """See whether a subject's time grows faster than its input."""


@dataclass(frozen=True)
class Mutation:
    """Compare random edits of these texts."""

    seed: int
    parents: tuple[str, ...]


@dataclass(frozen=True)
class Generation:
    """Check a few generated tokenizers."""

    seed: int
    formats: tuple[Format, ...]


Work = OpenModel | Replay | Unit | FixedInputs | Timing | Mutation | Generation
Reproduced = tuple[CachedDiagnosis, Answer]
"""A cached diagnosis, and the wrong answer that its call gets in this run."""


@dataclass(frozen=True)
class ModelState:
    """What the campaign knows of one model, so that no worker works it out a second time."""

    identity: str = ""
    open_findings: frozenset[str] = frozenset()
    cached_diagnoses: tuple[Reproduced, ...] = ()
    refuted: tuple[CachedDiagnosis, ...] = ()
    limits: Mapping[str, Limits] = field(default_factory=dict)
    reached: CoverageBits = field(default_factory=CoverageBits)


@dataclass(frozen=True)
class CampaignTask(Task):
    """One piece of a campaign's work, with all that a worker needs to know for it."""

    work: Work
    model_state: ModelState = field(default_factory=ModelState)
    done: int = 0
    """How many of the work's inputs to pass over."""
    seconds: float = 10.0
    """When to stop at the next convenient place."""
    remote: bool = False
    bundle: ModelBundle | None = None

    def run(self, state: "WorkerState") -> "TaskResult":
        from tokspec.campaign import worker  # which imports this module

        return worker.run(self, state)

    def extra_seconds(self, message: object) -> float:
        return GRACE_SECONDS if isinstance(message, TaskResult) and message.learned else 0.0


@dataclass(frozen=True)
class ModelPlan:
    """An opened model with its engines, and the units of its sweeps."""

    model_run: ModelRun
    quick: tuple[Unit, ...] = ()
    deep: tuple[Unit, ...] = ()
    takes_chats: bool = False


@dataclass(frozen=True)
class FindingUpdate:
    """What a task saw of one finding."""

    stored: StoredFinding
    state: State = "failing"
    count: int = 0
    fresh: bool = False
    """Whether this record is better than one that the store may have."""


@dataclass
class TaskResult:
    """Everything that a task has for the store."""

    final: bool = True
    """False for a message from a task that is still running."""
    model_plan: ModelPlan | None = None
    cases: int = 0
    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    updates: list[FindingUpdate] = field(default_factory=list)
    intermittent: list[str] = field(default_factory=list)
    """The ids of stored findings that did not show, but never could be made to."""
    learned: list[Reproduced] = field(default_factory=list)
    unlearned: list[str] = field(default_factory=list)
    refuted: list[CachedDiagnosis] = field(default_factory=list)
    limits: dict[str, Limits] = field(default_factory=dict)
    reached: CoverageBits = field(default_factory=CoverageBits)
    entries: list[CorpusEntry] = field(default_factory=list)
    resume_at: int | None = None
    """Set if the task stopped before the end of its inputs."""
    gaps: list[str] = field(default_factory=list)
    why_incomplete: list[str] = field(default_factory=list)
    """The runner's reasons. Those that depend on the whole night's tallies are the driver's."""
    absent: dict[str, str] = field(default_factory=dict)
    """The engines that were asked for and did not start, with the reason."""
    stalled: bool = False
    """An engine is taking far longer over some inputs than it has so far."""


Send = Callable[[TaskResult], None]


class NeedsModel(TokspecError):
    """A remote worker does not have the model."""
