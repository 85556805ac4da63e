"""Turn what a user asks for into a campaign's plan."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tokspec.campaign.input_sources import Shard
from tokspec.campaign.records import GENERATED
from tokspec.impl.errors import UsageError, brief
from tokspec.oracles.engine_spec import OtherModelSpec
from tokspec.runner.job import Job


def shard(text: str) -> Shard:
    found = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"{brief(text)} is not a shard; write I/N with I from 1 to N, as in 2/4")
    return Shard(int(found[1]), int(found[2]))


def with_generated(jobs: Sequence[Job], generated: bool | None) -> tuple[list[Job], list[str]]:
    """Add the job for generated tokenizers, and return sentences on what that leaves out.

    They go to subjects only when asked for: a port that is made for one model need not load a
    file with parts that the model lacks.
    """
    if generated is False:
        return [*jobs], []
    job = jobs[0]
    subjects, oracles = (
        tuple(spec for spec in specs if not isinstance(spec, OtherModelSpec))
        for specs in (job.subjects if generated else (), job.oracles)
    )
    extra = replace(
        job,
        model=GENERATED,
        subjects=subjects,
        oracles=oracles,
        pattern=None,
        special_tokens=None,
        templates=None,
    )
    gap = "Generated tokenizers, on the subjects; add --generated if they take any file."
    wanted = bool(job.default_oracles or subjects or oracles)
    return [*jobs, *[extra] * wanted], [gap] * bool(job.subjects and not generated)
