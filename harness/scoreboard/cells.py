"""Check one installed engine on one model, from within the engine's folder."""

from collections import Counter
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path

from tokspec.diffing.comparison import renamed
from tokspec.findings import results
from tokspec.findings.reproducers import with_reproducer
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.loading import read_model
from tokspec.oracles.engine import EngineError
from tokspec.oracles.operations import CHAT_OPERATIONS
from tokspec.properties.cases import Case
from tokspec.properties.chat_engine import as_judged
from tokspec.properties.inputs.sweeps.base import Profile
from tokspec.reports.records import Finding, Result
from tokspec.reports.scoreboard_records import AREA_TITLES, Area
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.replay import Replayer
from tokspec.runner.runner import Runner
from tokspec.scoreboard import changes, installing, serving
from tokspec.scoreboard.confirming import Authorities, Withheld, confirmed, reproduces
from tokspec.scoreboard.folders import EngineEntry, FileEntry, ModelEntry
from tokspec.scoreboard.model_files import argument, linked_path
from tokspec.scoreboard.serving import Subject
from tokspec.spec.plurals import counted

OPERATIONS: dict[Area, frozenset[str]] = {
    "text": frozenset({"encode", "decode", "stream", "count"}),
    "chats": CHAT_OPERATIONS,
    "offsets": frozenset({"offsets"}),
    "pairs": frozenset({"prepare"}),
}


class Unsupported(Exception):
    """The engine does not offer what a cell is about."""


def file_for(engine: EngineEntry, model: ModelEntry) -> FileEntry:
    """Return the file that an engine is given, or raise `Unsupported`."""
    if engine.models and model.name not in engine.models:
        raise Unsupported(f"Its adapter loads only a built-in vocabulary, and not {model.name}.")
    by_format = {file.format: file for file in model.files}
    if not engine.reads:
        if not model.template:
            raise Unsupported("It renders chat templates, and does nothing else.")
        return model.files[0]
    if format := next((one for one in engine.reads if one in by_format), None):
        return by_format[format]
    raise Unsupported(f"Its adapter reads only this format: {', '.join(engine.reads)}.")


@dataclass(kw_only=True)
class ModelCheck:
    """Fills the cells of one engine and one model."""

    engine: EngineEntry
    model: ModelEntry
    authorities_python: Path
    profile: Profile
    jobs: int

    def __post_init__(self) -> None:
        self._file, template = file_for(self.engine, self.model), self.model.template
        self._template = linked_path(self.model, template) if template else None

    @cached_property
    def _definition(self) -> Definition:
        return renamed(self._job().load(), self.model.name)

    def _job(self, *subjects: str) -> Job:
        return Job.of(argument(self.model, self._file), subjects, chat_template=self._template)

    def started(self) -> AbstractContextManager[Subject]:
        """Keep the engine's server running, if it is one."""
        if not self.engine.server or all(map(self._why_excluded, self.model.areas)):
            return nullcontext(Subject(self.engine.subject))
        template = self._definition.source.chat_template if self._template else None
        vocabulary = linked_path(self.model, self._file)
        return serving.served(self.engine.server, self.engine.subject, vocabulary, template)

    def _why_excluded(self, area: Area) -> str:
        own = (one for one in self.engine.unsupported if self.model.name in one.models)
        return next((one.reason for one in own if one.area == area), "")

    def result(self, subject: Subject, area: Area, earlier: Result | None) -> Result:
        """Return a cell's result, which holds only confirmed faults. Raises `Unsupported`."""
        if reason := self._why_excluded(area):
            raise Unsupported(reason)
        title = AREA_TITLES[area].lower()
        with closing(self._start(subject)) as runner:
            if OPERATIONS[area].isdisjoint(runner.engine_set.can):
                raise Unsupported(f"The engine, or else its adapter, does not offer {title}.")
            result = check_run.run(
                runner,
                profile=self.profile,
                jobs=self.jobs,
                operations=OPERATIONS[area],
                without=() if area == "text" else ["growth"],
            )
            if result.partial:
                raise KeyboardInterrupt
            engines = (replace(one, version=self.engine.install.version) for one in result.engines)
            gap = f"Anything but {title}, which this report is about."
            result = replace(result, engines=tuple(engines), not_checked=(gap, *result.not_checked))
            return self._published(runner, subject, result, earlier)

    def _start(self, subject: Subject) -> Runner:
        try:
            return Runner(EngineSet.start(self._job(subject.spec), self._definition))
        except EngineError as error:
            if (refusal := self.engine.refusal) and refusal in str(error):
                raise Unsupported(f'It refuses this model, saying "{refusal}".') from None
            raise

    def _published(
        self, runner: Runner, subject: Subject, result: Result, earlier: Result | None
    ) -> Result:
        """Keep the faults that can be confirmed, and say which of them are new."""
        ((name, started),) = runner.engine_set.engines.items()
        if started.info.server:  # the run may have spent its budget
            started.info.server.usage.most_requests = inf
        engine, context = as_judged(runner.context, started), runner.context
        own = [self._noted(one) for one in result.findings if one.engine == name]
        found = changes.Changes(results.faults(own))
        if earlier:
            run = runner.investigators[name]
            found = changes.since(results.faults(earlier.findings), found.faults, run, engine)
        shown, withheld = [], Counter({"it is from an earlier run, and undecided": found.undecided})
        originals = self._originals if found.faults else []
        with Authorities(context, originals, self.authorities_python) as authorities:
            for fault in found.faults:
                try:
                    fault, case = confirmed(fault, Replayer(context, engine), authorities)
                    fault = with_reproducer(context, engine.info, fault, self.engine.reproducer)
                    shown.append(self._reproduced(fault, case, subject, engine.info.offset_unit))
                except Withheld as reason:
                    withheld[str(reason)] += 1
        notes = (replace(one, reproducer=None) for one in own if one.severity == "note")
        reasons = [
            f"{counted(n, 'finding')} withheld, as {why}." for why, n in withheld.items() if n
        ]
        # The table counts the faults as they were found, so it stands only if all are shown.
        as_found = {one.id for one in shown} == {one.id for one in results.faults(result.findings)}
        findings, properties = (*shown, *notes, *found.fixed), result.properties * as_found
        return concluded(replace(result, findings=findings, properties=properties), *reasons)

    def _noted(self, finding: Finding) -> Finding:
        excuse = self.engine.notes.get(results.proven_cause(finding) or "")
        return replace(finding, severity="note", excuse=excuse) if excuse else finding

    @cached_property
    def _originals(self) -> list[Definition]:
        """A GGUF means the tokenizer that it was made from."""
        files = [one for one in self.model.files if one.format != "GGUF"]
        files = files if self._file.format == "GGUF" else [self._file]
        return [read_model(argument(self.model, one)) for one in files]

    def _reproduced(
        self, fault: Finding, case: Case, subject: Subject, offset_unit: str
    ) -> Finding:
        """Run a fault's reproducer, and add the commands that it needs."""
        if not fault.reproducer:
            return fault
        if not reproduces(fault, case, offset_unit):
            Path(f"withheld-{fault.id}.txt").write_text(fault.reproducer.code, "utf-8")
            raise Withheld("its reproducer did not fail in the same way")
        files = [self._file] * bool(self.engine.reads) + [*filter(None, [self.model.template])]
        origins = (
            f"# {linked_path(self.model, one)} is {one.origin or one.hub + ' on the Hub'}"
            for one in files
        )
        setup = "\n".join([*installing.for_users(self.engine.install), *origins, *subject.setup])
        return replace(fault, reproducer=replace(fault.reproducer, setup=setup))
