"""A group of wrong answers that is reported as one finding."""

import builtins
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tokspec.oracles.operations import Input
from tokspec.properties.cases import Case, Question
from tokspec.spec.causes import Cause


@dataclass(frozen=True)
class Trigger:
    """When an engine fails, in words, with calls that were made to show it."""

    description: str
    examples: tuple[Question, ...]
    near_misses: tuple[Question, ...]
    matches: Callable[[Input], bool] = field(compare=False, repr=False)
    """What the words say, as a test of `Case.varied`."""
    is_exact: bool = True
    """Whether an input that meets it fails. If not, it says only what failing ones have."""


@dataclass(frozen=True)
class Impact:
    """On how many of some ordinary inputs a fault shows."""

    failing: int
    of: int
    source: str


@dataclass
class FailureGroup:
    """Disagreements that are taken to be one: a shrunk one, and how many there were."""

    case: Case
    cause: Cause | None = None
    count: int = 0
    earlier: Sequence[Question] | None = None
    """Set if a fresh engine is right: the calls after which it is not, as far as they are known."""
    remark: str = ""
    property: str = ""
    digests: tuple[str, ...] | None = None
    """Of the wrong answers that it stands for, where no cause predicts them."""
    is_unsure: bool = False
    """Whether the budget was too small to tell it from an allowed answer."""
    is_cut_short: bool = False
    """Whether the run ended before it was shrunk and diagnosed."""
    trigger: Trigger | None = None
    """On which inputs it shows, if no cause says so."""
    split_from: "FailureGroup | None" = None
    """The group of the same symptom from which a trigger told it apart."""
    set_apart: tuple[Trigger, ...] = ()
    """The triggers of the groups that were split from it."""
    taken_in: tuple[str, ...] = ()
    """The ids of narrow causes that predict a part of it, and are not named."""
    tested: tuple[Case, ...] = ()
    """The wrong answers on which its trigger was tested."""
    impact: Impact | None = None
    decodes_alike: bool = False
    """Whether the engine decodes these wrong ids to the right text."""

    @builtins.property
    def needs_a_trigger(self) -> bool:
        is_named = self.cause and self.cause.is_identified
        is_settled = self.earlier is None and not (self.is_cut_short or self.is_unsure)
        mode = self.case.mode
        is_searched = mode.operation.takes in ("text", "ids", "chat") or mode.gives_encoding
        return is_settled and not is_named and is_searched
