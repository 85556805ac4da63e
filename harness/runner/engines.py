"""Start the engines of a job, and give each a name of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Self

from tokspec.impl.definition import Definition
from tokspec.impl.formats.text_io import unusual_encoding
from tokspec.impl.tokenizer import Tokenizer
from tokspec.loading import read_model
from tokspec.oracles.engine import Engine, EngineError, LocalEngine, Role, ability
from tokspec.oracles.engine_spec import EngineSpec, OtherModelSpec, ServerSpec, parse_engine
from tokspec.oracles.operations import (
    CHAT_OPERATIONS,
    COUNT_OPERATIONS,
    ENCODING_OPERATIONS,
    Mode,
    capabilities,
    operations,
)
from tokspec.oracles.operations.base import shown
from tokspec.oracles.registry import chat_oracles, default_oracles, open_engine
from tokspec.properties import unstated_inputs
from tokspec.properties.chat_engine import clock_formats
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.conditions import listed
from tokspec.runner.job import Job


def start_engine(
    spec: EngineSpec,
    role: Role,
    definition: Definition,
    timeout_seconds: float,
    risky_inputs: bool = False,
) -> Engine:
    """As `open_engine`, with `model:MODEL` for the reference on another file, and servers."""
    if isinstance(spec, ServerSpec) and role == "subject":
        from tokspec.oracles.servers.opening import open_server  # its imports take a while

        return open_server(spec, definition, timeout_seconds, risky_inputs=risky_inputs)
    if isinstance(spec, OtherModelSpec):
        other = read_model(spec.model)
        return LocalEngine(Tokenizer(other), other.source.name, spec=spec.text)
    try:
        return open_engine(spec, definition, role=role, timeout_seconds=timeout_seconds)
    except EngineError as error:
        raise EngineError(f"{error}{_on_encoding(definition, role)}") from None


def _on_encoding(definition: Definition, role: Role) -> str:
    path = definition.source.path
    is_text = path and definition.source.format not in ("GGUF", "SentencePiece")
    encoding = path and is_text and role == "subject" and unusual_encoding(path)
    return f"; the file is {encoding}, so try saving it as plain UTF-8" if encoding else ""


class EngineSet:
    """A loaded model and its running engines, in one process."""

    def __init__(self, job: Job, context: ModelContext) -> None:
        self.job, self.context = job, context
        self.engines: dict[str, Engine] = {}
        self.roles: dict[str, Role] = {}
        self.absent: dict[str, str] = {}
        """By ENGINE: why it did not start."""
        self.left_out: list[str] = []
        """Sentences on the default oracles that do not apply."""

    @classmethod
    def start(cls, job: Job, definition: Definition, *, strict: bool = True) -> Self:
        """With `strict`, each oracle that the user named must start, and one of any subjects."""
        engines = cls(job, ModelContext(definition))
        names, engines.left_out = default_oracles(definition) if job.default_oracles else ([], [])
        if job.default_oracles and not (definition.source.chat_templates and engines._chat_problem):
            more, left_out = chat_oracles(definition)
            names, engines.left_out = names + more, engines.left_out + left_out
        wanted: list[tuple[EngineSpec, Role]] = [(spec, "subject") for spec in job.subjects]
        wanted += [(spec, "oracle") for spec in (*job.oracles, *map(parse_engine, names))]
        try:
            for spec, role in wanted:
                try:
                    options = (job.timeout_seconds, job.risky_inputs)
                    engines.add(start_engine(spec, role, definition, *options), role)
                except EngineError as error:
                    if strict and role == "oracle" and spec.text not in names:
                        raise
                    engines.absent[spec.text] = str(error)
            if strict and engines.absent_subjects and "subject" not in engines.roles.values():
                raise EngineError("; ".join(engines.absent_subjects.values()))
        except BaseException:
            engines.close()
            raise
        return engines

    def add(self, engine: Engine, role: Role) -> Self:
        name, version = engine.info.name, engine.info.version
        names = chain([name, f"{name} {version}".strip()], (f"{name} ({n})" for n in count(2)))
        name = next(name for name in names if name not in self.engines)
        self.engines[name], self.roles[name] = engine, role
        return self

    def rename(self, names: Sequence[str]) -> None:
        """An engine may give another name in each process."""
        self.engines = dict(zip(names, self.engines.values(), strict=True))
        self.roles = dict(zip(names, self.roles.values(), strict=True))

    @property
    def started(self) -> Job:
        """The job that starts exactly these engines in another process."""
        specs = (one.info.spec for n, one in self.engines.items() if self.roles[n] == "oracle")
        return replace(self.job, oracles=tuple(map(parse_engine, specs)), default_oracles=False)

    @property
    def absent_subjects(self) -> dict[str, str]:
        specs = (one.text for one in self.job.subjects)
        return {spec: self.absent[spec] for spec in specs if spec in self.absent}

    @property
    def can(self) -> frozenset[str]:
        """What at least one engine offers."""
        return frozenset().union(*(engine.info.can for engine in self.engines.values()))

    @property
    def takes_chats(self) -> bool:
        return sweeps.kinds_for(self.context, self.can)[1]

    @property
    def _chat_problem(self) -> str:
        return facts_of(self.context).problem

    def why_incomplete(self, name: str) -> list[str]:
        """Return a sentence if an engine was meant to be asked chats, and none can be made."""
        info, source = self.engines[name].info, self.context.definition.source
        if CHAT_OPERATIONS.isdisjoint(info.can):
            # A user who names a template expects it to be checked.
            unused = source.given_template and CHAT_OPERATIONS.isdisjoint(self.can)
            return ["A chat template was given, but no engine renders chats."] * bool(unused)
        # An engine for texts may offer chats on any model, and a library on a template that is bad.
        ours = info.library or info.is_other_model
        is_meant = (
            info.can.isdisjoint({"encode", "count", *ENCODING_OPERATIONS}) or source.given_template
        )
        if (is_meant or (source.chat_templates and not ours)) and self._chat_problem:
            return [f"{name} was asked no chat, because {self._chat_problem}."]
        return []

    def not_checked(self, name: str) -> Iterator[str]:
        """Yield sentences on what even a pass does not say about an engine."""
        info = self.engines[name].info
        has_template = bool(self.context.definition.source.chat_templates)
        offered = info.can if has_template else info.can | CHAT_OPERATIONS
        if self.roles[name] == "oracle":  # one oracle is for texts, and another for chats
            offered |= CHAT_OPERATIONS if "encode" in info.can else {*capabilities()}
        offered |= COUNT_OPERATIONS | ENCODING_OPERATIONS
        fixed = dict(info.always)
        offered |= {
            o.capability_of[k] for o in operations().values() for k in o.capability_of if k in fixed
        }
        lacking = [ability(one) for one in capabilities() if one not in offered]
        if "encode" not in offered and not info.can - CHAT_OPERATIONS:
            lacking = ["encode or decode a text", *map(ability, sorted(CHAT_OPERATIONS - offered))]
        lacking += [f"{op} with {option}" for op, option in sorted(info.lacks)]
        if not CHAT_OPERATIONS.isdisjoint(info.can) and not self.why_incomplete(name):
            if self._chat_problem:
                yield f"Chats on {name}: {self._chat_problem}."
            elif clock_formats(self.context):
                yield f"Whether {name}'s clock is right: any date in a prompt is accepted."
        if lacking and not info.server:  # whose description says what it can
            yield f"{name} cannot {listed(lacking)}."
        for option, value in () if info.server else info.always:
            others = (
                ("off" if value else "on") if type(value) is bool else f"other than {shown(value)}"
            )
            yield f"{name} with {option} {others}: it says that it cannot switch."
        is_users = self.roles[name] == "subject" and info.reads == "native" and not info.server
        if is_users and "encode" in info.can and (absent := sorted(ENCODING_OPERATIONS - info.can)):
            yield f"{name} does not offer {' or '.join(absent)}."
        yield from unstated_inputs.not_checked(self.context.definition, info, name)
        for op in sorted(COUNT_OPERATIONS & info.can):
            if (whole := Mode(op).operation.counts) not in info.can:
                yield (
                    f"Which ids {name} gives for {'a chat' if whole == 'chat' else 'a text'}: it "
                    "tells only how many. A fault that keeps the length does not show, such as a "
                    "wrong id, another order or one character in place of another."
                )
        if self.roles[name] == "subject" and info.library and info.reads == "derived":
            yield f"How {name} loads this file: it cannot, so it ran tokspec's conversion."
        if not info.can_restart:
            yield f"Whether {name}'s answers depend on earlier calls: it cannot be restarted."

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()
