"""The libraries that read each file themselves, to confirm what the reference says of it."""

from tokspec.findings.results import with_counts
from tokspec.impl.definition import Definition
from tokspec.impl.errors import TokspecError
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.registry import native_oracle, open_engine
from tokspec.properties.cases import alike
from tokspec.reports.records import Checked
from tokspec.runner.result_builder import describe_engine


class Native:
    """A file's native oracle, started when it is first needed."""

    def __init__(self, definition: Definition, *, wanted: bool = True) -> None:
        self.definition = definition
        self.engine: Engine | None = None
        self.absence = ""
        """Why there is no engine, once that is known."""
        self.untried = wanted and definition.source.path is not None
        self.counts = {"agreed": 0, "diverged": 0}

    def ask(self, mode: Mode, input: Input, expected: Answer) -> Answer | None:
        """Return the library's answer, or None if there is no library that can give one."""
        if self.untried:
            self.untried = False
            self._open()
        if self.engine is None or not mode.needs <= self.engine.info.can:
            return None
        (found,) = self.engine.ask(mode, [input])
        if isinstance(found, Failure) and found.kind == "unsupported":
            return None
        self.counts["agreed" if alike(found, expected) else "diverged"] += 1
        return found

    def _open(self) -> None:
        try:
            self.engine = open_engine(native_oracle(self.definition), self.definition)
        except TokspecError as error:
            self.absence = str(error)
            return
        if self.engine.info.reads != "native" and not self.engine.info.copied:
            self.absence = f"the installed {self.engine.info.name} does not read this format"
            self.close()
            self.engine = None

    @property
    def who(self) -> str:
        name = self.definition.source.name
        return f"{name} ({self.engine.info.name})" if self.engine else name

    def checked(self) -> list[Checked]:
        if self.engine is None:
            return []
        return [
            with_counts(describe_engine(self.definition, self.engine.info, "oracle"), self.counts)
        ]

    def not_checked(self) -> list[str]:
        name = self.definition.source.name
        return [f"Only the reference ran {name}: {self.absence}."] if self.absence else []

    def close(self) -> None:
        if self.engine:
            self.engine.close()
