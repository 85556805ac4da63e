"""What a run found, as plain data. Every view is drawn from these records alone."""

from dataclasses import dataclass, field
from sys import float_info
from typing import Annotated, Any, Literal

from msgspec import Meta

from tokspec.spec.causes import Cause as Cause

SCHEMA = 1

Seconds = Annotated[float, Meta(ge=-float_info.max, le=float_info.max)]  # so not NaN or infinite
Position = int | float
Severity = Literal["fault", "note"]
Verdict = Literal["pass", "fail", "inconclusive"]
Place = Literal["model file", "server flag", "server code"]
Status = Literal["new", "still failing", "fixed", "back again"]


@dataclass(frozen=True)
class Token:
    """One token of an answer."""

    id: int
    spelling: str | None
    """As the vocabulary spells it; None if it has no such id."""
    hex: str
    """The bytes that it stands for, on which two token streams are aligned."""

    def __post_init__(self) -> None:
        bytes.fromhex(self.hex)


@dataclass(frozen=True)
class Outcome:
    """One side's answer: `tokens`, `text`, `chunks`, `count` or `failure`."""

    who: str
    tokens: tuple[Token, ...] | None = None
    skipped_tokens: int = 0
    """How many tokens, equal on both sides, were left out before those of a long answer."""
    total_tokens: int | None = None
    """The length of the whole answer, where `tokens` is a part of it."""
    text: str | None = None
    chunks: tuple[str, ...] | None = None
    failure: str | None = None
    stderr: str = ""
    count: int | None = None
    offsets: tuple[tuple[Position, ...], ...] | None = None
    """The start and end of each of `tokens`, in code points."""
    type_ids: tuple[int, ...] | None = None
    attention_mask: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Call:
    """One request of the protocol, with one input."""

    op: str = "encode"
    options: dict[str, bool | int | str | None] = field(default_factory=dict)
    text: str | None = None
    ids: tuple[int, ...] | None = None
    input: Any = None
    """The input as JSON, where it is not a text, ids or a chat."""
    chat: dict[str, Any] | None = None


@dataclass(frozen=True)
class Trigger:
    """On which inputs a finding shows, as learned by experiment and tested on fresh inputs."""

    description: str
    examples: tuple[Call, ...] = ()
    """Calls that were made and fail."""
    near_misses: tuple[Call, ...] = ()
    """Calls that were made and do not."""


@dataclass(frozen=True)
class Impact:
    """On how many of some ordinary inputs a fault shows."""

    failing: int
    of: int
    source: str
    """What those inputs are, such as `lines of ordinary text`."""


@dataclass(frozen=True)
class TraceStep:
    """What one stage of the reference left."""

    stage: str
    clause: str
    label: str
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Reproducer:
    """A few lines that show a finding without tokspec. They print the answer, and fail."""

    language: str
    """`python`, `javascript` or `sh`."""
    code: str
    setup: str = ""
    """The commands that install or start the engine, where they are known."""


@dataclass(frozen=True)
class Finding:
    """One fault or note, with its smallest input and both answers."""

    id: str
    severity: Severity
    property: str
    engine: str
    """The `name` of a `Checked`; empty for a finding about the file itself."""
    clause: str
    text: str | None
    """The shrunk input. For a finding on ids, their text; for one on a chat, its prompt."""
    cause: Cause | None = None
    model: str = ""
    """The `name` of a `ModelInfo`."""
    summary: str = ""
    """What was observed, in a sentence."""
    stage: str | None = None
    """Where the evidence points, also when `cause` is null."""
    count: int = 1
    call: Call | None = None
    earlier_calls: tuple[Call, ...] = ()
    """What a fresh engine must be asked first for the finding to show."""
    expected: Outcome | None = None
    actual: Outcome | None = None
    trace: tuple[TraceStep, ...] = ()
    found_by: str = ""
    excuse: str = ""
    """Why this is a note."""
    replay: str = ""
    """The command that runs it again."""
    status: Status | None = None
    wrong_answers: tuple[str, ...] | None = None
    """Digests of the wrong answers that it stands for, where no cause predicts them."""
    fix_in: Place | None = None
    """For a fault of a server, where the fix lies, if its cause tells."""
    trigger: Trigger | None = None
    split_from: str | None = None
    """The id of the finding with the same symptom from which its trigger tells it apart."""
    impact: Impact | None = None
    reproducer: Reproducer | None = None
    confirmed_by: str = ""
    """The authority that gives the expected answer, where the scoreboard has asked one."""


@dataclass(frozen=True)
class Share:
    """How many of some total were exercised."""

    reached: int
    total: int


@dataclass(frozen=True)
class Coverage:
    """What the inputs that were compared made the reference do."""

    clauses: tuple[str, ...] = ()
    clauses_missed: tuple[str, ...] = ()
    """Clauses that bear on this model and that no input exercised."""
    shares: dict[str, Share] = field(default_factory=dict)
    """Of `tokens`, `merges`, `code points` and `template branches`."""
    cases_by_source: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelInfo:
    """A model that a run checked."""

    name: str
    argument: str = ""
    """The MODEL argument that loads it again."""
    format: str = ""
    kind: str = ""
    sha256: str = ""
    vocabulary_size: int = 0
    notices: tuple[str, ...] = ()
    coverage: Coverage | None = None
    load_options: dict[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    """The names of the files that were read for the ids of a text."""
    identity: str = ""
    """A digest of the file with its chat templates and settings. For a file alone, `sha256`."""


@dataclass(frozen=True)
class Checked:
    """One engine on one model: a cell of the matrix. The counts are of answers."""

    model: str
    name: str
    spec: str = ""
    """The ENGINE argument that opens it again."""
    version: str = ""
    role: Literal["oracle", "subject"] = "subject"
    reads: Literal["native", "derived"] = "native"
    can: tuple[str, ...] = ()
    agreed: int = 0
    diverged: int = 0
    unsupported: int = 0
    errored: int = 0
    accepted_declines: tuple[str, ...] = ()
    """The kinds of input that it left unanswered, and that the user accepts."""
    description: str = ""
    """For a server: what was found at the URL, and what it lets us check."""
    requests: int | None = None
    tokens: int | None = None
    """What a server that generates was made to read and write."""


@dataclass(frozen=True)
class PropertyRow:
    """Whether one property held of one engine, and on how many inputs."""

    name: str
    engine: str
    """The `name` of a `Checked`; empty for a row about the files."""
    status: Literal["held", "broken", "not checked"]
    inputs: int
    """How many inputs were judged: they met its precondition, and the engine answered them."""
    model: str = ""
    failing: int = 0
    """On how many of them it did not hold."""
    excused: int = 0
    """On how many more it did not hold, in a way that a note allows."""
    example: str | None = None
    """The shortest failing text."""
    reason: str = ""
    """Why it was not checked, or what else the status rests on."""


@dataclass(frozen=True)
class Night:
    """One run of a campaign."""

    started: str
    seconds: Seconds
    cases: int
    open_faults: int
    new_faults: int
    fixed: int
    coverage: dict[str, Share] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """Everything that one command found, and its verdict."""

    command: str
    verdict: Verdict
    cases: int
    seconds: Seconds
    findings: tuple[Finding, ...] = ()
    summary: str = ""
    """The verdict in a sentence, where the views should not work it out themselves."""
    models: tuple[ModelInfo, ...] = ()
    engines: tuple[Checked, ...] = ()
    not_checked: tuple[str, ...] = ()
    facts: dict[str, str] = field(default_factory=dict)
    """Settings and figures to show as they are: the profile, the seed."""
    comparison: Literal["identical", "no difference found", "different"] | None = None
    """The verdict of `diff`."""
    nights: tuple[Night, ...] = ()
    partial: bool = False
    started: str = ""
    tokspec: str = ""
    schema: int = SCHEMA
    complete: bool = False
    """Whether the whole planned run was done."""
    why_incomplete: tuple[str, ...] = ()
    properties: tuple[PropertyRow, ...] = ()

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "inconclusive": 2}[self.verdict]
