"""Check one installed engine on one model, from within the engine's folder."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from string import Template

from tokspec.diffing.comparison import renamed
from tokspec.findings import results
from tokspec.findings.reproducers import with_reproducer
from tokspec.findings.verdicts import concluded
from tokspec.impl.definition import Definition
from tokspec.loading import read_model
from tokspec.oracles.budget import RunEnded
from tokspec.oracles.engine import EngineError
from tokspec.oracles.operations import CHAT_OPERATIONS
from tokspec.properties.chat_engine import as_judged
from tokspec.properties.inputs.sweeps.base import Profile
from tokspec.reports import wording
from tokspec.reports.records import Finding, Result
from tokspec.reports.scoreboard_records import AREA_TITLES, Area
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.replay import Recheck, Replayer
from tokspec.runner.runner import Runner
from tokspec.scoreboard import installing, serving
from tokspec.scoreboard.confirming import Authorities, reproduces
from tokspec.scoreboard.folders import Engine, File, Model
from tokspec.scoreboard.model_files import argument, linked_path

OPERATIONS: dict[Area, frozenset[str]] = {
    "text": frozenset({"encode", "decode", "stream", "count"}),
    "chats": CHAT_OPERATIONS,
    "offsets": frozenset({"offsets"}),
    "pairs": frozenset({"prepare"}),
}
_SERVED = "model.gguf"


class Unsupported(Exception):
    """The engine does not offer what a cell is about."""


def file_for(engine: Engine, model: Model) -> File:
    """Return the file that an engine is given, or raise `Unsupported`."""
    if engine.models and model.name not in engine.models:
        raise Unsupported(f"Its vocabularies are built in, and {model.name} is not among them.")
    by_format = {file.format: file for file in model.files}
    if not engine.reads:
        if not model.template:
            raise Unsupported("It renders chat templates, and does nothing else.")
        return model.files[0]
    if format := next((one for one in engine.reads if one in by_format), None):
        return by_format[format]
    raise Unsupported(f"It reads only this format: {', '.join(engine.reads)}.")


@dataclass
class ModelCheck:
    """Fills the cells of one engine and one model."""

    engine: Engine
    model: Model
    authorities_python: Path
    profile: Profile
    jobs: int

    def __post_init__(self) -> None:
        self._file = file_for(self.engine, self.model)
        self._subject, self._setup = self.engine.subject, installing.for_users(self.engine.install)
        template = self.model.template
        self._template = linked_path(self.model, template) if template else None

    @cached_property
    def _definition(self) -> Definition:
        return renamed(self._job().load(), self.model.name)

    def _job(self, *subjects: str) -> Job:
        return Job.of(argument(self.model, self._file), subjects, chat_template=self._template)

    @contextmanager
    def started(self) -> Iterator[None]:
        """Keep the engine's server running, if it is one."""
        files = filter(None, [self._file, self.model.template])
        self._setup += [
            f"# {linked_path(self.model, one)} is {one.origin or one.hub + ' on the Hub'}"
            for one in files
        ]
        if not (server := self.engine.server):
            yield
            return
        keys = {"tokenizer.chat_template": self._definition.source.chat_template}
        source = linked_path(self.model, self._file)
        serving.tiny_model(source, Path(_SERVED), **keys if self._template else {})
        values: Mapping[str, object] = {"port": serving.free_port(), "folder": Path.cwd()}

        def filled(text: str) -> str:
            return Template(text).substitute(values)

        own = {name: filled(value) for name, value in server.environment.items()}
        environment = installing.environment(Path.cwd()) | own
        self._subject, command = filled(self._subject), [*map(filled, server.command)]
        self._setup += [
            f"# {_SERVED} is any model with that tokenizer{' and template' * bool(self._template)}",
            *(f"export {k}={own[k]}" for k, v in server.environment.items() if "$port" in v),
            f"{shlex.join(command)} &",
            *[shlex.join(server.then)] * bool(server.then),
        ]
        ready = f"http://127.0.0.1:{values['port']}{server.ready}"
        with serving.running(command, ready, Path("server.log"), environment):
            if server.then:
                installing.run(server.then, Path.cwd(), environment)
            yield

    def result(self, area: Area, earlier: Result | None) -> Result:
        """Return a cell's result, which holds only confirmed faults. Raises `Unsupported`."""
        with closing(self._start()) as runner:
            if OPERATIONS[area].isdisjoint(runner.engine_set.can):
                raise Unsupported(f"It does not offer {AREA_TITLES[area].lower()}.")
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
            gap = f"Anything but {AREA_TITLES[area].lower()}, which this report is about."
            result = replace(result, engines=tuple(engines), not_checked=(gap, *result.not_checked))
            return self._confirmed(runner, result, earlier)

    def _start(self) -> Runner:
        try:
            return Runner(EngineSet.start(self._job(self._subject), self._definition))
        except EngineError as error:
            if self.engine.refusal and self.engine.refusal in str(error):
                said = str(error).partition("could not start: ")[2].partition(" (/")[0]
                raise Unsupported(f"It refuses this model: {said}") from None
            raise

    def _confirmed(self, runner: Runner, result: Result, earlier: Result | None) -> Result:
        ((name, engine),) = runner.engine_set.engines.items()
        if engine.info.server:  # the run may have spent its budget
            engine.info.server.usage.most_requests = inf
        replayer = Replayer(runner.context, as_judged(runner.context, engine))
        own = [one for one in result.findings if one.engine == name]
        faults, before = results.faults(own), results.faults(earlier.findings if earlier else ())
        gone = [one for one in before if one.id not in {fault.id for fault in faults}]
        states = [(one, _recheck(replayer, one)) for one in gone]
        fixed = [one for one, now in states if now and now.state == "fixed"]
        if not faults:  # a run that happens to miss a fault does not clear it
            faults = [one for one, now in states if now and now.state == "failing"]
        with Authorities(runner.context, self._originals(), self.authorities_python) as authorities:
            checked = [self._shown(runner, authorities, replayer, one) for one in faults]
        shown = [one for one in checked if isinstance(one, Finding)]
        if earlier:
            known = {one.id for one in before}
            shown = [replace(f, status="still failing" if f.id in known else "new") for f in shown]
        findings = (
            *shown,
            *(one for one in own if one.severity == "note"),
            *(replace(one, status="fixed", reproducer=None) for one in fixed),
        )
        reasons = [one for one in checked if isinstance(one, str)]
        withheld = [
            f"{wording.counted(reasons.count(why), 'finding')} withheld, as {why}."
            for why in dict.fromkeys(reasons)
        ]
        is_stale = bool(shown) != any(row.status == "broken" for row in result.properties)
        properties = () if is_stale else result.properties
        return concluded(replace(result, findings=findings, properties=properties), *withheld)

    def _originals(self) -> list[Definition]:
        """A GGUF means the tokenizer that it was made from."""
        files = [one for one in self.model.files if one.format != "GGUF"]
        files = files if self._file.format == "GGUF" else [self._file]
        return [read_model(argument(self.model, one)) for one in files]

    def _shown(
        self, runner: Runner, authorities: Authorities, replayer: Replayer, finding: Finding
    ) -> Finding | str:
        """Return a fault as it is published, or why it is not."""
        now, info = _recheck(replayer, finding), runner.engines[finding.engine].info
        if not now or now.state != "failing":
            return "a second call did not show it"
        if not (authority := authorities.confirming(now.case)):
            return "the format's authority did not confirm it"
        finding = with_reproducer(runner.context, info, finding, self.engine.reproducer)
        said = f"{authority}, the authority, gives the expected answer."
        finding = replace(finding, summary=f"{finding.summary.removesuffix(said).strip()} {said}")
        if not finding.reproducer:
            return finding
        if not reproduces(finding, now.case, info.offset_unit):
            Path(f"withheld-{finding.id}.txt").write_text(finding.reproducer.code, "utf-8")
            return "its reproducer did not fail in the same way"
        return replace(
            finding, reproducer=replace(finding.reproducer, setup="\n".join(self._setup))
        )


def _recheck(replayer: Replayer, finding: Finding) -> Recheck | None:
    try:
        return replayer.recheck(finding) if finding.call else None
    except RunEnded:
        return None
