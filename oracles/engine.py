"""The one interface behind which oracles, subjects and the reference answer questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError, TokspecError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.budget import Meter, Usage
from tokspec.oracles.operations import CHAT_OPERATIONS, Input, Mode, without_counts
from tokspec.oracles.operations.base import Option

_ABILITIES = {
    "plain": "encode with special-token parsing off",
    "add_special": "add the special tokens around a text",
    "skip_special": "leave special tokens out when decoding",
    "stream": "decode as a stream",
    "render": "render a chat",
    "chat": "give the ids of a chat",
    "offsets": "give offsets",
    "prepare": "prepare pairs, cut or padded inputs",
}
Role = Literal["oracle", "subject"]


class EngineError(TokspecError):
    """An engine could not be started."""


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
    was_sent: bool = False
    """Whether it took a request to learn that the input is `excluded`."""


Answer = Any
"""What an operation gives, such as ids, a text or chunks, or else a `Failure`."""


@dataclass(frozen=True)
class ServerInfo:
    """What kind of server an engine is, and what it says of itself."""

    kind: str
    usage: Usage
    default_inputs: int
    generates: bool
    """Whether it runs the model to answer, which costs its owner time or money."""
    description: str = ""
    chat_template: str | None = None
    own_template: str | None = None
    """What it formats chats with, if that is not Jinja."""
    tokens: Mapping[str, str] = field(default_factory=dict)
    """The text of its `bos_token` and `eos_token`."""
    pre: str | None = None
    context_length: int | None = None
    """Known only where it would cut a longer prompt in silence."""
    curl: Callable[[Mode, Input], str] | None = field(default=None, compare=False)
    """Writes a shell command that prints its answer as JSON."""


@dataclass(frozen=True)
class EngineInfo:
    """What an engine is, and what it offers."""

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
    always: tuple[tuple[str, Option], ...] = ()
    """The options that it cannot switch, with their values."""
    offset_unit: str = "char"
    """What it counts positions in. Its answers are converted to code points."""
    can_restart: bool = True
    is_other_model: bool = False
    """Whether it is the reference on another file."""
    ask_copy: Callable[[Definition, Mode, Input], Answer] | None = field(
        default=None, compare=False, repr=False
    )
    """Puts one input to a new copy of the engine, started with that definition's chat template."""
    server: ServerInfo | None = field(default=None, compare=False, repr=False)
    meter: Meter = field(default_factory=Meter, compare=False, repr=False)
    """What the run may still spend on it."""

    def modes_for(self, planned: Iterable[Mode]) -> list[Mode]:
        """Return the modes in which this engine is asked what is planned in these."""
        modes = (one for mode in planned for one in (mode, mode.counting_mode) if one)
        return [*filter(self.offers, dict.fromkeys(map(self.fixed, modes)))]

    def offers(self, mode: Mode) -> bool:
        return mode.needs <= self.can and self.fixed(mode) == mode

    def fixed(self, mode: Mode) -> Mode:
        """Return a mode with the values of the options that the engine cannot switch."""
        values = {name: value for name, value in self.always if name in mode.options}
        return mode.changed(**values) if values else mode

    def refusal(self, mode: Mode) -> Failure | None:
        """Return what stands for every answer in a mode that the engine does not offer."""
        pairs = (f"{mode.op} with {one}" for one in mode.needs if (mode.op, one) in self.lacks)
        if lacking := min(mode.needs - self.can, default=None) or min(pairs, default=None):
            return Failure("unsupported", f"it cannot {ability(lacking)}", excluded=True)
        if self.fixed(mode) != mode:
            return Failure("unsupported", "it cannot switch that option", excluded=True)
        return None


def ability(capability: str) -> str:
    """Return the words that follow "cannot" for a name in `can`."""
    return _ABILITIES.get(capability, capability)


class Engine(Protocol):
    """Anything that answers operations: an oracle, a subject or a reference."""

    @property
    def info(self) -> EngineInfo: ...

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        """Return one answer for each input, whatever the engine does, or raise `RunEnded`."""

    def restart(self) -> None:
        """Forget every earlier call, if `info.can_restart`."""

    def close(self) -> None: ...


def answer(tokenizer: Tokenizer, mode: Mode, input: Input) -> Answer:
    """Return what a tokenizer in this process says."""
    try:
        return mode.operation.answer(tokenizer, input, *mode.values)
    except EncodeError as error:
        return Failure("error", str(error))


@dataclass(frozen=True)
class LocalEngine:
    """A `Tokenizer` in this process: another file's reference, or one with a planted fault."""

    tokenizer: Tokenizer
    name: str
    spec: str = field(default="", kw_only=True)
    """The `model:` argument that opened it, if one did."""
    also: frozenset[str] = field(default=frozenset(), kw_only=True)
    """Which of `offsets` and `prepare` it offers. Between two files, `diff` compares those."""

    @property
    def info(self) -> EngineInfo:
        has_template = self.tokenizer.definition.source.chat_templates
        return EngineInfo(
            spec=self.spec or self.name,
            name=self.name,
            version="",
            can=(without_counts() | self.also) - (frozenset() if has_template else CHAT_OPERATIONS),
            reads="derived",
            is_other_model=bool(self.spec),
        )

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        return [answer(self.tokenizer, mode, input) for input in inputs]

    def restart(self) -> None:
        """Do nothing: a `Tokenizer` keeps no state that shows."""

    def close(self) -> None:
        """Do nothing: there is no process to end."""
