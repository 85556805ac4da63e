"""A group of wrong answers that is reported as one finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokspec.properties.cases import Case, Question
from tokspec.spec.causes import Cause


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
