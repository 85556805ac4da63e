"""Put generated tokenizers to the engines. Findings are folded by cause, whatever the file."""

import base64
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import monotonic

from tokspec import outputs
from tokspec.campaign.coverage_bits import CoverageBits, bits
from tokspec.campaign.mutation import hashed
from tokspec.campaign.schema import (
    GENERATED,
    GeneratedModel,
    ModelRun,
    StoredFinding,
    specimen_name,
)
from tokspec.campaign.task_runner import TaskRunner
from tokspec.campaign.tasks import (
    FindingUpdate,
    Generation,
    ModelPlan,
    Replay,
    Task,
    TaskResult,
    Work,
)
from tokspec.impl.errors import UnsupportedError
from tokspec.loading import read_model
from tokspec.oracles.libraries import LIBRARIES
from tokspec.oracles.registry import native_oracle
from tokspec.properties import generated
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, distinct
from tokspec.properties.inputs.sweeps.random_text import mixed_texts
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Checked, Finding, ModelInfo
from tokspec.runner.engines import FixedInputs

_PER_TASK = 6
_NOTICE = "note: only faults are listed; other answers that diverge are known deviations"
_MODES = tuple(mode for mode in EVERY_MODE if mode.op != "stream")


def run(task: Task, scratch: Path) -> TaskResult:
    task_result, work, until = TaskResult(), task.work, monotonic() + task.seconds
    engines: dict[str, Checked] = {}
    if isinstance(work, Replay):
        for stored_finding in work.findings:
            task_result.updates += _replay(task, stored_finding, scratch)
    elif isinstance(work, Generation):
        for number in range(task.done, _PER_TASK):
            if number > task.done and (monotonic() > until or task_result.updates):
                task_result.resume_at = number
                break
            made = generated.generate(Random(f"{work.seed} {number}"), work.formats)
            engines |= {one.name: one for one in _check(task, made, scratch, task_result)}
    rows = tuple(replace(one, model=GENERATED) for one in engines.values())
    task_result.model_plan = ModelPlan(ModelRun(ModelInfo(GENERATED, notices=(_NOTICE,)), rows))
    return task_result


def _task_runner(task: Task, folder: str, file_name: str, content: bytes) -> TaskRunner:
    (path := outputs.inside(Path(folder), file_name)).write_bytes(content)
    definition, target = read_model(str(path)), task.target
    source = replace(definition.source, name=specimen_name(file_name, content))
    definition = replace(definition, source=source)
    # A library that cannot read the file would only test our conversion of a very odd tokenizer.
    native = native_oracle(definition)
    others = LIBRARIES.keys() - {native}
    oracles = [spec for spec in target.oracles if spec.partition("@")[0] not in others]
    oracles += [native] * target.default_oracles
    target = replace(target, oracles=tuple(oracles), default_oracles=False)
    return TaskRunner(target, definition, lambda news: None)


def _whole(task_runner: TaskRunner, task: Task, work: Work) -> Iterator[TaskResult]:
    """Run `work` to its end, with each part knowing what the earlier ones learned."""
    part = Task(task.target, work)
    while True:
        yield (task_result := task_runner.run(part))
        if task_result.resume_at is None:
            return
        cached_diagnoses = (*part.model_state.cached_diagnoses, *task_result.learned)
        model_state = replace(part.model_state, cached_diagnoses=cached_diagnoses)
        part = replace(part, done=task_result.resume_at, model_state=model_state)


def _check(
    task: Task, made: generated.Generated, scratch: Path, total: TaskResult
) -> tuple[Checked, ...]:
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            task_runner = _task_runner(task, folder, made.file_name, made.content)
        except UnsupportedError:
            return ()
        with closing(task_runner):
            visit, faults = task_runner.visit()[0], dict[str, FindingUpdate]()
            texts = distinct(
                [*made.texts, *mixed_texts(task_runner.context, Random(made.content), 60)]
            )
            for task_result in _whole(
                task_runner, task, FixedInputs(GENERATED, [Batch(texts, _MODES)])
            ):
                total.cases += task_result.cases
                total.absent |= task_result.absent
                for name, counts in task_result.counts.items():
                    total.counts.setdefault(name, Counter()).update(counts)
                for name, unanswered in task_result.unanswered.items():
                    total.unanswered.setdefault(name, Unanswered()).add(unanswered)
                # What is new in a generated tokenizer is which of its parts meet.
                pairs = combinations(sorted(task_result.reached.clauses), 2)
                total.reached |= CoverageBits(features=bits(hashed(*pair) for pair in pairs))
                faults |= {one.stored_finding.finding.id: one for one in task_result.updates}
    specimen = GeneratedModel(visit, made.file_name, base64.b64encode(made.content).decode())
    for update in filter(_is_fault, faults.values()):
        stored_finding = _folded(update.stored_finding, specimen)
        fresh = stored_finding.finding.id not in task.model_state.open_findings
        total.updates.append(
            FindingUpdate(stored_finding, count=stored_finding.finding.count, fresh=fresh)
        )
    return visit.engines


def _is_fault(update: FindingUpdate) -> bool:
    """Notes, and what is true of the file alone, are of no interest in a file that nobody has."""
    finding = update.stored_finding.finding
    return update.state == "failing" and finding.severity == "fault" and bool(finding.engine)


def _folded(stored_finding: StoredFinding, specimen: GeneratedModel) -> StoredFinding:
    return StoredFinding(
        replace(stored_finding.finding, id=_id(stored_finding.finding)),
        stored_finding.spec,
        specimen,
    )


def _id(finding: Finding) -> str:
    what = finding.cause.id if finding.cause else f"{finding.property} {finding.clause}"
    return sha256(f"{GENERATED}\0{finding.engine}\0{what}".encode()).hexdigest()[:8]


def _replay(task: Task, stored_finding: StoredFinding, scratch: Path) -> list[FindingUpdate]:
    specimen = stored_finding.specimen
    assert specimen
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            task_runner = _task_runner(
                task, folder, specimen.file_name, base64.b64decode(specimen.base64)
            )
        except UnsupportedError:  # the reference now refuses the file, so it accuses nobody
            return [FindingUpdate(stored_finding, "fixed")]
        with closing(task_runner):
            updates = task_runner.run(Task(task.target, Replay((stored_finding,)))).updates
    now = [_folded(update.stored_finding, specimen) for update in filter(_is_fault, updates)]
    found = [FindingUpdate(one, fresh=True) for one in now]
    if stored_finding.finding.id not in (one.finding.id for one in now) and updates:
        found.append(FindingUpdate(stored_finding, "superseded" if now else "fixed"))
    return found
