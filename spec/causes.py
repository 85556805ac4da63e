"""The record of why something goes wrong, which diagnosis, `diff`, `lint` and reports share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

Stage = Literal[
    "load",
    "input",
    "added",
    "normalize",
    "split",
    "model",
    "template",
    "decode",
    "chat",
    "offsets",
    "prepare",
]
_STAGE_ONLY_IDS = {stage: f"unidentified-in-{stage}" for stage in get_args(Stage)}


@dataclass(frozen=True)
class Cause:
    """A named reason for a finding. Programs read `id` and `params`; the prose is for people."""

    id: str
    stage: str
    title: str
    fix: str = ""
    """What to change in a port or a file that has it."""
    detail: str = ""
    """The parameters in words: which merge, which characters, what length."""
    instances: tuple[str, ...] | None = None
    """The parameters as baselines name them, never reworded. None if `detail` holds those."""
    clause: str = field(default="", compare=False)
    params: tuple[dict[str, Any], ...] = field(default=(), compare=False)
    """The parameters by name, for each instance that was seen."""

    @property
    def is_identified(self) -> bool:
        """False if all that is known is the stage."""
        return self.id not in _STAGE_ONLY_IDS.values()

    def as_record(self) -> "Cause":
        """Return it without what a subclass adds, such as the code that predicts its answers."""
        return Cause(**{one.name: getattr(self, one.name) for one in fields(Cause)})


def in_stage(stage: Stage, clause: str, evidence: str) -> Cause:
    """Return what stands for a cause that is known only by its stage."""
    title = f"A fault in the {stage} stage that is not in the catalogue"
    return Cause(_STAGE_ONLY_IDS[stage], stage, title, detail=evidence, instances=(), clause=clause)


def merged(instances: Sequence[Cause]) -> Cause:
    """Return one record for several instances of one cause."""
    names = (name for one in instances for name in one.instances or ())
    return replace(
        instances[0].as_record(),
        detail="; ".join(dict.fromkeys(one.detail for one in instances if one.detail)),
        instances=tuple(dict.fromkeys(names)),
        params=tuple(params for one in instances for params in one.params),
    )
