"""The one interface behind which oracles, subjects and the reference answer questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from tokspec.impl.errors import EncodeError, TokspecError
from tokspec.impl.tokenizer import Tokenizer

CAPABILITIES = ("encode", "plain", "add_special", "decode", "skip_special", "stream")

Role = Literal["oracle", "subject"]


class EngineError(TokspecError):
    """An engine could not be started."""


@dataclass(frozen=True)
class Mode:
    """An operation of the protocol, with its options."""

    op: Literal["encode", "decode", "stream"] = "encode"
    parse_special: bool = True
    add_special: bool = False
    skip_special: bool = False

    @property
    def options(self) -> dict[str, bool]:
        if self.op == "encode":
            return {"parse_special": self.parse_special, "add_special": self.add_special}
        return {"skip_special": self.skip_special}

    @property
    def needs(self) -> frozenset[str]:
        """What an engine must list in `can` to be asked this."""
        wanted = {
            self.op: True,
            "plain": not self.parse_special,
            "add_special": self.add_special,
            "skip_special": self.skip_special,
        }
        return frozenset(name for name, needed in wanted.items() if needed)


ENCODE = Mode()
PLAIN = Mode(parse_special=False)
WRAPPED = Mode(add_special=True)
PLAIN_WRAPPED = Mode(parse_special=False, add_special=True)
DECODE = Mode("decode")
DECODE_SKIPPING = Mode("decode", skip_special=True)
STREAM = Mode("stream")
STREAM_SKIPPING = Mode("stream", skip_special=True)


@dataclass(frozen=True)
class Failure:
    """What stands in for an answer that was not given.

    `unsupported` and `error` are the engine's own words. `crash`, `timeout` and `malformed` are
    pinned on one input by bisection. `skipped` inputs were not tried, after too many of those.
    """

    kind: Literal["unsupported", "error", "crash", "timeout", "malformed", "skipped"]
    message: str = ""
    stderr: str = ""
    alone: bool = True
    """False when a fresh engine answers this input: the batch or earlier calls are to blame."""
    excluded: bool = False
    """True when it is tokspec that says `unsupported`, as the engine cannot be asked this."""


Input = str | tuple[int, ...]
"""A text to encode, or ids to decode."""
Answer = list[int] | str | list[str] | Failure
"""Ids, decoded text or streamed chunks."""


@dataclass(frozen=True)
class EngineInfo:
    spec: str
    """The ENGINE argument that opened it."""
    name: str
    version: str
    can: frozenset[str]
    reads: Literal["native", "derived"] = "native"
    """Whether it read the user's file itself, or was built from our `Definition`."""
    library: str | None = None
    """`hf`, `llama.cpp` and so on for the adapters that come with tokspec, else None."""
    copied: bool = False
    """Whether all that makes it derived is that it read a plain UTF-8 copy of the file."""
    lacks: frozenset[tuple[str, str]] = frozenset()
    """Pairs of an operation and an option that are both in `can`, but do not go together."""

    def refusal(self, mode: Mode) -> Failure | None:
        """Return what stands for every answer in a mode that the engine does not offer."""
        pairs = (f"{mode.op} with {one}" for one in mode.needs if (mode.op, one) in self.lacks)
        if lacking := min(mode.needs - self.can, default=None) or min(pairs, default=None):
            return Failure("unsupported", f"it does not offer {lacking}", excluded=True)
        return None


class Engine(Protocol):
    @property
    def info(self) -> EngineInfo: ...

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        """Return one answer for each input, whatever the engine does."""

    def restart(self) -> None:
        """Forget every earlier call."""

    def close(self) -> None: ...


def answer(tokenizer: Tokenizer, mode: Mode, input: Input) -> Answer:
    """Return what a tokenizer in this process says."""
    try:
        if isinstance(input, str):
            return tokenizer.encode(input, mode.parse_special, mode.add_special)
        if mode.op == "decode":
            return tokenizer.decode(input, mode.skip_special)
        return tokenizer.stream(input, mode.skip_special)
    except EncodeError as error:
        return Failure("error", str(error))


@dataclass(frozen=True)
class LocalEngine:
    """A `Tokenizer` in this process: another file's reference, or one with a planted fault."""

    tokenizer: Tokenizer
    name: str
    can: frozenset[str] = frozenset(CAPABILITIES)

    @property
    def info(self) -> EngineInfo:
        return EngineInfo(self.name, self.name, "", self.can, "derived")

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        return [answer(self.tokenizer, mode, input) for input in inputs]

    def restart(self) -> None:
        """Do nothing: a `Tokenizer` keeps no state that shows."""

    def close(self) -> None:
        """Do nothing: there is no process to end."""
