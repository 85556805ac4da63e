"""Write a few lines that show a finding with the engine alone.

Each prints what the engine gives on its last line of output, and fails if that is not right.
"""

import json
import os
import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from tokspec.findings import literals
from tokspec.findings.outcomes import MOST_TOKENS, from_call
from tokspec.impl.errors import UsageError
from tokspec.impl.sources.hub import hub_address
from tokspec.oracles.engine import Answer, EngineInfo, Failure, answer
from tokspec.oracles.libraries import LIBRARIES
from tokspec.oracles.operations import Input, Mode, units
from tokspec.properties.chat_engine import clock_formats
from tokspec.properties.diagnosis import growth
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Call, Finding, Reproducer

LONGEST_CODE = 20_000
_MOST_EARLIER_CALLS = 10
_TIMED_UNIT = 64
_WRONG = '"not the right answer"'


class ReproducerTemplate(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to make each call with an engine's own API. The strings are Jinja templates."""

    language: Literal["python", "javascript"]
    setup: str
    calls: dict[str, str]
    """By operation. The last line is an expression for the answer."""
    formats: tuple[str, ...] = ()
    """If given, it is only for files of these formats."""
    needs_settings: bool = False
    """Whether it is only for a folder with settings files."""


@dataclass(frozen=True)
class _Language:
    """The lines of a reproducer that are the same for every engine."""

    literal: Callable[[Any], str]
    compared: str
    part: str
    timed: str
    statement: str = "{}"


_LANGUAGES = {
    "python": _Language(
        literal=literals.python,
        compared="got = {got}\nprint(ascii(got))\nassert got == {expected}",
        part="{got}[{start}:{end}]",
        timed="""from time import perf_counter

def seconds(text):
    began = perf_counter()
    {call}
    return perf_counter() - began

unit = {unit}
short = min(seconds(unit * n) for n in range({short}, {short} + 3))
ratio = seconds(unit * {long}) / short
print(ratio)
assert ratio < {most}  # for {step} times the text""",
    ),
    "javascript": _Language(
        literal=literals.javascript,
        compared="""const got = {got};
console.log(JSON.stringify(got));
if (JSON.stringify(got) !== JSON.stringify({expected})) process.exitCode = 1;""",
        part="{got}.slice({start}, {end})",
        timed="""const time = (text) => {{
    const began = performance.now();
    {call};
    return performance.now() - began;
}};
const unit = {unit};
const short = Math.min(...[0, 1, 2].map((n) => time(unit.repeat({short} + n))));
const ratio = time(unit.repeat({long})) / short;
console.log(ratio);
if (ratio > {most}) process.exitCode = 1; // for {step} times the text""",
        statement="{};",
    ),
}


class _Code(str):
    """What goes into a template as it is, and not as a literal."""


@cache
def library_templates() -> dict[str, ReproducerTemplate]:
    text = files("tokspec.oracles.adapters").joinpath("reproducers.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, ReproducerTemplate])


def with_reproducer(
    context: ModelContext,
    engine: EngineInfo,
    finding: Finding,
    template: ReproducerTemplate | None = None,
) -> Finding:
    """Add a reproducer, if the engine is a server or a known library, or there is a `template`."""
    if finding.call is None or len(finding.earlier_calls) > _MOST_EARLIER_CALLS:
        return finding
    mode, input = from_call(finding.call)
    expected = answer(context.reference, mode.reference_mode, input)
    # A prompt with the date in it has no right answer that could be written down.
    if isinstance(expected, Failure) or (mode.takes_chat and clock_formats(context)):
        return finding
    shown = as_printed(finding, expected, engine.offset_unit)
    found: Reproducer | None = None
    if engine.server and engine.server.curl:
        found = _with_curl(engine.server.curl, finding, shown)
    elif template := template or _template_for(context, engine):
        found = _Writer(context, engine, template).reproducer(finding, shown)
    return (
        replace(finding, reproducer=found) if found and len(found.code) <= LONGEST_CODE else finding
    )


def as_printed(finding: Finding, given: Answer, offset_unit: str) -> Answer:
    """Return an answer to a finding's call as its reproducer would print it."""
    if isinstance(given, dict) and "offsets" in given:
        spans = units.from_code_points(finding.text or "", given["offsets"], offset_unit)
        return given | {"offsets": spans}
    return given[part] if (part := _part_of(finding)) else given


def _part_of(finding: Finding) -> slice | None:
    """Return the part of a long list of ids in which the answers begin to differ."""
    sides = [side for side in (finding.expected, finding.actual) if side]
    is_encoding = finding.call and from_call(finding.call)[0].gives_encoding
    if is_encoding or not any(side.total_tokens for side in sides):
        return None
    return slice(sides[0].skipped_tokens, sides[0].skipped_tokens + MOST_TOKENS // 4)


def _template_for(context: ModelContext, engine: EngineInfo) -> ReproducerTemplate | None:
    source, template = context.definition.source, library_templates().get(engine.library or "")
    if not template or engine.reads != "native":
        return None
    fits = not template.formats or source.format in template.formats
    return template if fits and (source.settings_files or not template.needs_settings) else None


def _with_curl(
    curl: Callable[[Mode, Input], str], finding: Finding, expected: Answer
) -> Reproducer:
    assert finding.call
    *earlier, last = (curl(*from_call(call)) for call in (*finding.earlier_calls, finding.call))
    part = _part_of(finding)
    test = f".[{part.start}:{part.stop}] | " if part else ""
    # With `input`, it also fails when curl has printed nothing.
    test = f"input | {test}., if . == {json.dumps(expected)} then empty else error({_WRONG}) end"
    return Reproducer(
        "sh", "\n".join([*earlier, f"{last} |\n  jq -nac {shlex.quote(test)}"]) + "\n"
    )


@dataclass
class _Writer:
    """Fills in a template for one engine and one model."""

    context: ModelContext
    engine: EngineInfo
    template: ReproducerTemplate

    def __post_init__(self) -> None:
        definition, self._language = self.context.definition, _LANGUAGES[self.template.language]
        source, library = definition.source, LIBRARIES.get(self.engine.library or "")
        self._imports, model, folder = self._places()
        self._common = {
            "model": model,
            "folder": folder,
            "version": self.engine.version,
            "template": source.given_template,
            "pad_id": definition.pad_id,
            "settings": library.plan(definition).settings if library else {},
        }

    def _places(self) -> tuple[str, str, str]:
        """Return the model's file and folder, after the import that they need."""
        source = self.context.definition.source
        path, address = source.path or Path(), hub_address(source.argument)
        if address and not os.path.exists(source.argument) and self.template.language == "python":
            # The path in the Hub's cache is of no use to a maintainer.
            name = PurePosixPath(
                address.inside, "" if address.inside.endswith(path.name) else path.name
            )
            revision = f", revision={address.revision!a}" * bool(address.revision)
            call = _Code(f"hf_hub_download({address.repository!a}, {str(name)!a}{revision})")
            return "from huggingface_hub import hf_hub_download", call, address.repository
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return "", str(path), str(path.parent)

    def reproducer(self, finding: Finding, expected: Answer) -> Reproducer | None:
        assert finding.call
        language, calls = self._language, (*finding.earlier_calls, finding.call)
        if not all(call.op in self.template.calls for call in calls):
            return None
        setup = self._filled(self.template.setup, {})
        lines = [self._imports * ("hf_hub_download" in setup), setup]
        if finding.property == "growth":
            lines.append(self._timed(finding.call))
        else:
            lines += [language.statement.format(self._call(call)) for call in calls[:-1]]
            before, _, got = self._call(finding.call).rpartition("\n")
            if part := _part_of(finding):
                got = language.part.format(got=got, start=part.start, end=part.stop)
            lines += [
                before,
                language.compared.format(got=got, expected=language.literal(expected)),
            ]
        return Reproducer(self.template.language, "\n".join(filter(None, lines)) + "\n")

    def _timed(self, call: Call) -> str:
        """A repeated unit stands in for a text that is too long to write out."""
        text, step = call.text or "", growth.STEP
        long = max(len(text) // _TIMED_UNIT, step)
        return self._language.timed.format(
            call=self._call(call, text=_Code("text")).replace("\n", "\n    "),
            unit=self._language.literal(text[:_TIMED_UNIT]),
            short=long // step,
            long=long,
            step=step,
            most=growth.SUSPECT,
        )

    def _call(self, call: Call, **given: Any) -> str:
        mode, input = from_call(call)
        values: dict[str, Any] = {"text": call.text, "ids": call.ids, **mode.options}
        if mode.takes_chat:
            reference = self.context.reference
            values["variables"] = reference.renderer.variables(reference.definition, input.data)
        elif mode.op == "prepare":
            values |= dict(zip(("text", "second"), (*call.input, None), strict=False))
        return self._filled(self.template.calls[call.op], values | given)

    def _filled(self, source: str, values: Mapping[str, Any]) -> str:
        def literal(value: Any) -> str:
            if isinstance(value, StrictUndefined):
                return str(value)  # which raises
            return self._language.literal(value)

        environment = SandboxedEnvironment(
            undefined=StrictUndefined,
            trim_blocks=True,
            finalize=lambda value: value if isinstance(value, _Code) else literal(value),
        )
        try:
            return environment.from_string(source).render({**self._common, **values}).strip()
        except TemplateError as error:
            raise UsageError(f"a template for {self.engine.name}'s reproducers: {error}") from None
