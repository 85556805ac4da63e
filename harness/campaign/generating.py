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
from tokspec.campaign.desk import Desk
from tokspec.campaign.kept import GENERATED, Filed, Specimen, Visit, specimen_name
from tokspec.campaign.mutation import hashed
from tokspec.campaign.reached import Reached, bits
from tokspec.campaign.tasks import Generation, Harvest, Replay, Sighting, Survey, Task, Work
from tokspec.impl.errors import UnsupportedError
from tokspec.jobs import Given
from tokspec.loading import read_model
from tokspec.oracles.libraries import LIBRARIES
from tokspec.oracles.opening import native_oracle
from tokspec.properties import generated
from tokspec.properties.sweeps.base import EVERY_MODE, Batch, distinct
from tokspec.properties.sweeps.drawn import mixed_texts
from tokspec.properties.unanswered import Unanswered
from tokspec.reports.records import Checked, Finding, ModelInfo

_PER_TASK = 6
_NOTICE = "note: only faults are listed; other answers that diverge are known deviations"
_MODES = tuple(mode for mode in EVERY_MODE if mode.op != "stream")


def run(task: Task, scratch: Path) -> Harvest:
    harvest, work, until = Harvest(), task.work, monotonic() + task.seconds
    engines: dict[str, Checked] = {}
    if isinstance(work, Replay):
        for filed in work.findings:
            harvest.sightings += _replay(task, filed, scratch)
    elif isinstance(work, Generation):
        for number in range(task.done, _PER_TASK):
            if number > task.done and (monotonic() > until or harvest.sightings):
                harvest.resume_at = number
                break
            made = generated.generate(Random(f"{work.seed} {number}"), work.formats)
            engines |= {one.name: one for one in _check(task, made, scratch, harvest)}
    rows = tuple(replace(one, model=GENERATED) for one in engines.values())
    harvest.survey = Survey(Visit(ModelInfo(GENERATED, notices=(_NOTICE,)), rows))
    return harvest


def _desk(task: Task, folder: str, file_name: str, content: bytes) -> Desk:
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
    return Desk(target, definition, lambda news: None)


def _whole(desk: Desk, task: Task, work: Work) -> Iterator[Harvest]:
    """Run `work` to its end, with each part knowing what the earlier ones learned."""
    part = Task(task.target, work)
    while True:
        yield (harvest := desk.run(part))
        if harvest.resume_at is None:
            return
        lessons = (*part.knowledge.lessons, *harvest.learned)
        knowledge = replace(part.knowledge, lessons=lessons)
        part = replace(part, done=harvest.resume_at, knowledge=knowledge)


def _check(
    task: Task, made: generated.Generated, scratch: Path, total: Harvest
) -> tuple[Checked, ...]:
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            desk = _desk(task, folder, made.file_name, made.content)
        except UnsupportedError:
            return ()
        with closing(desk):
            visit, faults = desk.visit()[0], dict[str, Sighting]()
            texts = distinct([*made.texts, *mixed_texts(desk.traits, Random(made.content), 60)])
            for harvest in _whole(desk, task, Given(GENERATED, [Batch(texts, _MODES)])):
                total.cases += harvest.cases
                total.absent |= harvest.absent
                for name, counts in harvest.counts.items():
                    total.counts.setdefault(name, Counter()).update(counts)
                for name, unanswered in harvest.unanswered.items():
                    total.unanswered.setdefault(name, Unanswered()).add(unanswered)
                # What is new in a generated tokenizer is which of its parts meet.
                pairs = combinations(sorted(harvest.reached.clauses), 2)
                total.reached |= Reached(features=bits(hashed(*pair) for pair in pairs))
                faults |= {one.filed.finding.id: one for one in harvest.sightings}
    specimen = Specimen(visit, made.file_name, base64.b64encode(made.content).decode())
    for sighting in filter(_is_fault, faults.values()):
        filed = _folded(sighting.filed, specimen)
        fresh = filed.finding.id not in task.knowledge.open_findings
        total.sightings.append(Sighting(filed, count=filed.finding.count, fresh=fresh))
    return visit.engines


def _is_fault(sighting: Sighting) -> bool:
    """Notes, and what is true of the file alone, are of no interest in a file that nobody has."""
    finding = sighting.filed.finding
    return sighting.state == "failing" and finding.severity == "fault" and bool(finding.engine)


def _folded(filed: Filed, specimen: Specimen) -> Filed:
    return Filed(replace(filed.finding, id=_id(filed.finding)), filed.spec, specimen)


def _id(finding: Finding) -> str:
    what = finding.cause.id if finding.cause else f"{finding.property} {finding.clause}"
    return sha256(f"{GENERATED}\0{finding.engine}\0{what}".encode()).hexdigest()[:8]


def _replay(task: Task, filed: Filed, scratch: Path) -> list[Sighting]:
    specimen = filed.specimen
    assert specimen
    with TemporaryDirectory(dir=scratch) as folder:
        try:
            desk = _desk(task, folder, specimen.file_name, base64.b64decode(specimen.base64))
        except UnsupportedError:  # the reference now refuses the file, so it accuses nobody
            return [Sighting(filed, "fixed")]
        with closing(desk):
            sightings = desk.run(Task(task.target, Replay((filed,)))).sightings
    now = [_folded(sighting.filed, specimen) for sighting in filter(_is_fault, sightings)]
    found = [Sighting(one, fresh=True) for one in now]
    if filed.finding.id not in (one.finding.id for one in now) and sightings:
        found.append(Sighting(filed, "superseded" if now else "fixed"))
    return found
