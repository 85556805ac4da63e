"""Put generated tokenizers to the engines. Findings are folded by cause, whatever the file."""

import base64
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import monotonic

from tokspec import outputs
from tokspec.campaign.records import (
    GENERATED,
    GeneratedModel,
    ModelRun,
    StoredFinding,
    generated_name,
)
from tokspec.campaign.task_runner import TaskRunner
from tokspec.campaign.tasks import (
    CampaignTask,
    FindingUpdate,
    Generation,
    ModelPlan,
    Replay,
    TaskResult,
    Work,
)
from tokspec.findings import property_rows
from tokspec.impl.errors import UnsupportedError
from tokspec.loading import read_model
from tokspec.oracles.engine_spec import LibrarySpec, parse_engine
from tokspec.oracles.registry import native_oracle
from tokspec.properties import generated
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, distinct
from tokspec.properties.inputs.sweeps.random_text import mixed_texts
from tokspec.reports.records import Checked, Finding, ModelInfo
from tokspec.runner.job import FixedInputs

_PER_TASK = 6
_NOTICE = "note: only faults are listed; other answers that diverge are known deviations"
_MODES = tuple(mode for mode in EVERY_MODE if mode.op in ("encode", "decode"))


def run(task: CampaignTask, scratch: Path) -> TaskResult:
    result, work, until = TaskResult(), task.work, monotonic() + task.seconds
    engines: dict[str, Checked] = {}
    if isinstance(work, Replay):
        for stored in work.findings:
            result.updates += _replay(task, stored, scratch)
    elif isinstance(work, Generation):
        for number in range(task.done, _PER_TASK):
            if number > task.done and (monotonic() > until or result.updates):
                result.resume_at = number
                break
            made = generated.generate(Random(f"{work.seed} {number}"), work.formats)
            engines |= {one.name: one for one in _check(task, made, scratch, result)}
    rows = tuple(replace(one, model=GENERATED) for one in engines.values())
    properties = (row for name in engines for row in property_rows.for_any_model(GENERATED, name))
    model = ModelInfo(GENERATED, notices=(_NOTICE,))
    result.model_plan = ModelPlan(ModelRun(model, rows, tuple(properties)))
    return result


def _task_runner(task: CampaignTask, folder: str, file_name: str, content: bytes) -> TaskRunner:
    (path := outputs.inside(Path(folder), file_name)).write_bytes(content)
    definition, job = read_model(str(path)), task.job
    source = replace(definition.source, name=generated_name(file_name, content))
    definition = replace(definition, source=source)
    # A library that cannot read the file would only test our conversion of a very odd tokenizer.
    native = native_oracle(definition)
    oracles = [s for s in job.oracles if not isinstance(s, LibrarySpec) or s.library == native]
    oracles += [parse_engine(native)] * job.default_oracles
    job = replace(job, oracles=tuple(oracles), default_oracles=False)
    return TaskRunner(job, definition, lambda message: None)


def _whole(runner: TaskRunner, task: CampaignTask, work: Work) -> Iterator[TaskResult]:
    """Run `work` to its end, with each part knowing what the earlier ones learned."""
    part = CampaignTask(task.job, work)
    while True:
        yield (result := runner.run_task(part))
        if result.resume_at is None:
            return
        cached_diagnoses = (*part.model_state.cached_diagnoses, *result.learned)
        model_state = replace(part.model_state, cached_diagnoses=cached_diagnoses)
        part = replace(part, done=result.resume_at, model_state=model_state)


def _check(
    task: CampaignTask, made: generated.Generated, scratch: Path, total: TaskResult
) -> tuple[Checked, ...]:
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            runner = _task_runner(task, folder, made.file_name, made.content)
        except UnsupportedError:
            return ()
        with closing(runner):
            model_run, faults = runner.describe(), dict[str, FindingUpdate]()
            texts = distinct([*made.texts, *mixed_texts(runner.context, Random(made.content), 60)])
            for result in _whole(runner, task, FixedInputs(GENERATED, [Batch(texts, _MODES)])):
                total.cases += result.cases
                total.absent |= result.absent
                for name, tally in result.tallies.items():
                    total.tallies[name].add(tally)
                faults |= {one.stored.finding.id: one for one in result.updates}
    specimen = GeneratedModel(model_run, made.file_name, base64.b64encode(made.content).decode())
    for update in filter(_is_fault, faults.values()):
        stored = _folded(update.stored, specimen)
        fresh = stored.finding.id not in task.model_state.open_findings
        total.updates.append(FindingUpdate(stored, count=stored.finding.count, fresh=fresh))
    return model_run.engines


def _is_fault(update: FindingUpdate) -> bool:
    """Notes, and what is true of the file alone, are of no interest in a file that nobody has."""
    finding = update.stored.finding
    return update.state == "failing" and finding.severity == "fault" and bool(finding.engine)


def _folded(stored: StoredFinding, specimen: GeneratedModel) -> StoredFinding:
    return StoredFinding(
        replace(stored.finding, id=_id(stored.finding)),
        stored.spec,
        specimen,
    )


def _id(finding: Finding) -> str:
    what = finding.cause.id if finding.cause else f"{finding.property} {finding.clause}"
    return sha256(f"{GENERATED}\0{finding.engine}\0{what}".encode()).hexdigest()[:8]


def _replay(task: CampaignTask, stored: StoredFinding, scratch: Path) -> list[FindingUpdate]:
    specimen = stored.specimen
    assert specimen
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            runner = _task_runner(
                task, folder, specimen.file_name, base64.b64decode(specimen.base64)
            )
        except UnsupportedError:  # the reference now refuses the file, so it accuses nobody
            return [FindingUpdate(stored, "fixed")]
        with closing(runner):
            updates = runner.run_task(CampaignTask(task.job, Replay((stored,)))).updates
    now = [_folded(update.stored, specimen) for update in filter(_is_fault, updates)]
    found = [FindingUpdate(one, fresh=True) for one in now]
    if stored.finding.id not in (one.finding.id for one in now) and updates:
        found.append(FindingUpdate(stored, "superseded" if now else "fixed"))
    return found
