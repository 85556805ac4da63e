"""Turn what a user asks for into a campaign's plan."""

import re
from collections.abc import Sequence

from tokspec.campaign.input_sources import Shard
from tokspec.campaign.schema import GENERATED
from tokspec.campaign.tasks import Target
from tokspec.impl.errors import UsageError, brief
from tokspec.properties.inputs import input_kinds
from tokspec.runner.engines import OTHER_FILE

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(s(?:ec)?|m(?:in)?|h|d) ?"


def duration(text: str) -> float:
    """Return the seconds in `90s`, `20m` or `1h30m`. A bare number is of seconds."""
    spelled = text.strip().lower()
    spelled += "s" * spelled.replace(".", "").isdigit()
    seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, spelled))
    if not seconds or not re.fullmatch(f"(?:{_PART})+", spelled):
        raise UsageError(f"{brief(text)} is not a duration; write it as 90s, 20m, 8h or 1h30m")
    return seconds


def shard(text: str) -> Shard:
    found = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"{brief(text)} is not a shard; write I/N with I from 1 to N, as in 2/4")
    return Shard(int(found[1]), int(found[2]))


def targets(
    models: Sequence[str],
    subjects: Sequence[str],
    oracles: Sequence[str],
    *,
    generated: bool | None = None,
    pattern: str | None = None,
    timeout_seconds: float = 10.0,
    accept_declined: Sequence[str] = (),
) -> tuple[list[Target], list[str]]:
    """Return every model with every engine, and sentences on what that leaves out.

    Generated tokenizers go to subjects only when asked for: a port that is made for one model
    owes nothing to a file with parts that the model lacks.
    """
    defaults, accepted = not subjects and not oracles, input_kinds.checked(accept_declined)
    found = [
        Target(model, tuple(subjects), tuple(oracles), defaults, pattern, timeout_seconds, accepted)
        for model in dict.fromkeys(models)
    ]
    if generated is False:
        return found, []
    subjects_now, oracles_now = (
        tuple(spec for spec in specs if not spec.startswith(OTHER_FILE))
        for specs in (subjects if generated else (), oracles)
    )
    if defaults or subjects_now or oracles_now:
        found.append(
            Target(GENERATED, subjects_now, oracles_now, defaults, None, timeout_seconds, accepted)
        )
    gap = "Generated tokenizers, on the subjects; add --generated if they take any file."
    return found, [gap] if subjects and not generated else []
