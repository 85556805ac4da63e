"""Confirm a fault before it is shown: with the format's authority, and with its reproducer."""

import ast
import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from tokspec.findings import results
from tokspec.findings.reproducers import as_printed
from tokspec.impl.definition import Definition
from tokspec.oracles.budget import RunEnded
from tokspec.oracles.engine import Answer, Engine, Failure, answer
from tokspec.oracles.operations import ENCODE, RENDER, Input, Mode
from tokspec.oracles.registry import CHAT_ORACLE, native_oracle, open_engine
from tokspec.properties.cases import Case, comparable_form
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.diagnosis import growth
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding
from tokspec.runner.replay import Replayer
from tokspec.scoreboard import installing

_COMMANDS = {
    "python": (installing.PYTHON, "-"),
    "javascript": ("node", "--input-type=module"),
    "sh": ("sh",),
}
_REPRODUCER_SECONDS = 60
_QUOTED_CHARACTERS = 30


class Authorities(ExitStack):
    """The pinned libraries that say what is right for one model. Each starts when first asked."""

    def __init__(
        self, context: ModelContext, originals: Sequence[Definition], python: Path
    ) -> None:
        """`originals` are the files that count: the engine's own, or those a GGUF came from."""
        super().__init__()
        self._context, self._originals, self._python = context, originals, python
        self._engines: dict[tuple[str, Path | None], Engine] = {}

    def confirming(self, case: Case) -> str:
        """Name the authority that gives the reference's answer, if none gives the engine's."""
        mode = case.mode.reference_mode
        expected = answer(self._context.reference, mode, case.input)
        if mode == RENDER:
            answers = [self._ask(CHAT_ORACLE, self._context.definition, mode, case.input)]
        else:
            answers = [self._on_file(one, mode, case.input) for one in self._originals]
        given = comparable_form(case.mode, case.actual)
        if given != expected and any(theirs == given for _, theirs in answers):
            return ""
        return next((name for name, theirs in answers if theirs == expected), "")

    def _on_file(self, file: Definition, mode: Mode, input: Input) -> tuple[str, Answer]:
        counts = mode.operation.counts
        if mode.takes_chat:
            _, input = self._ask(CHAT_ORACLE, self._context.definition, RENDER, input)
            if isinstance(input, Failure):
                return "", input
        whole = ENCODE if mode.takes_chat else Mode(counts or mode.op, **mode.options)
        name, found = self._ask(native_oracle(file), file, whole, input)
        return name, len(found) if counts and isinstance(found, list) else found

    def _ask(self, library: str, file: Definition, mode: Mode, input: Input) -> tuple[str, Answer]:
        if (key := (library, file.source.path)) not in self._engines:
            opened = open_engine(f"{library}@{self._python}", file)
            self._engines[key] = self.enter_context(closing(ChatEngine(self._context, opened)))
        engine = self._engines[key]
        name = f"{engine.info.name.removesuffix('-chat')} {engine.info.version}"
        return name, engine.ask(mode, [input])[0]


class Withheld(Exception):
    """A fault is not shown. The message completes "as ..."."""


def confirmed(
    finding: Finding, replayer: Replayer, authorities: Authorities
) -> tuple[Finding, Case]:
    """Return a fault that names its authority, and its answer when asked again."""
    if finding.call is None:
        raise Withheld("it has no call that an authority could be asked")
    try:
        now = replayer.recheck(finding)
    except RunEnded:
        raise Withheld("the engine could not be asked again") from None
    if now.state != "failing":
        raise Withheld("a second call did not show it")
    if finding.property == "growth":  # its ids are right, so only timing can confirm it
        return finding, now.case
    if not (authority := authorities.confirming(now.case)):
        raise Withheld("no authority confirmed it")
    return replace(finding, confirmed_by=authority), now.case


def reproduces(finding: Finding, case: Case, offset_unit: str) -> bool:
    """Run a reproducer in the working folder. It must fail, and just as the engine did."""
    assert finding.reproducer
    language = finding.reproducer.language
    try:
        done = subprocess.run(
            _COMMANDS[language],
            input=finding.reproducer.code,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=installing.environment(Path.cwd()),
            timeout=_REPRODUCER_SECONDS,
        )
    except OSError:
        return False
    except subprocess.TimeoutExpired:
        return finding.property == "growth" or results.failure_kind(finding) == "timeout"
    printed = _parsed(done.stdout.strip().rpartition("\n")[2], language)
    if not done.returncode:
        return False
    if finding.property == "growth":
        return isinstance(printed, float) and printed > growth.SUSPECT
    if not isinstance(case.actual, Failure):
        return bool(
            printed == as_printed(finding, comparable_form(case.mode, case.actual), offset_unit)
        )
    if case.failure == "crash":
        return done.returncode < 0
    said = case.actual.message.strip()[-_QUOTED_CHARACTERS:]
    return bool(said) and said in done.stderr


def _parsed(line: str, language: str) -> object:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(line) if language == "python" else json.loads(line)
    return None
