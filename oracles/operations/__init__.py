"""The operations of the protocol by name, and the `Mode` that gives one its options."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain
from typing import Any

from tokspec.impl.errors import UsageError, brief
from tokspec.oracles import entry_points
from tokspec.oracles.operations.base import Input as Input
from tokspec.oracles.operations.base import Operation as Operation
from tokspec.oracles.operations.base import Option, shown
from tokspec.oracles.operations.chats import EncodeChat, Render
from tokspec.oracles.operations.counts import Count, CountChat
from tokspec.oracles.operations.encodings import Offsets, Prepare
from tokspec.oracles.operations.texts import Decode, Encode, Stream

_BUILT_IN = {
    kind.name: kind()
    for kind in (Encode, Decode, Stream, Render, EncodeChat, Count, CountChat, Offsets, Prepare)
}
_COUNTED_BY = {one.counts: name for name, one in _BUILT_IN.items() if one.counts}
COUNT_OPERATIONS = frozenset(_COUNTED_BY.values())
ENCODING_OPERATIONS = frozenset({"offsets", "prepare"})
"""Those that give more than ids. Each is also the stage of its faults."""


@cache
def operations() -> dict[str, Operation]:
    """Return the built-in operations, then those that other packages add."""
    group = "tokspec.operations"
    added = (entry_points.load(group, name)() for name in entry_points.names(group))
    return _BUILT_IN | {one.name: one for one in added if one.name not in _BUILT_IN}


@cache
def capabilities() -> tuple[str, ...]:
    """Return every name that an engine can list in `can`."""
    names = ((one.name, *one.capability_of.values()) for one in operations().values())
    return tuple(dict.fromkeys(chain.from_iterable(names)))


def without_counts() -> frozenset[str]:
    """Return the capabilities of a tokenizer that gives ids and text, and so needs no counts."""
    return frozenset(capabilities()) - COUNT_OPERATIONS - ENCODING_OPERATIONS


@dataclass(frozen=True, init=False)
class Mode:
    """An operation with a value for each of its options."""

    op: str
    values: tuple[Option, ...]
    operation: Operation = field(compare=False, repr=False)
    options: dict[str, Any] = field(compare=False, repr=False)
    needs: frozenset[str] = field(compare=False, repr=False)
    """What an engine must list in `can` to be asked this."""

    def __init__(self, op: str = "encode", /, **options: Option) -> None:
        if not (operation := _BUILT_IN.get(op) or operations().get(op)):
            raise UsageError(f"{brief(op)} is not an operation; install the package that adds it")
        defaults, names = operation.defaults, operation.capability_of
        if unknown := options.keys() - defaults.keys():
            raise UsageError(f"{op} has no option {brief(min(unknown))}")
        options = {**defaults, **options}
        for name, default in defaults.items():
            if not operation.accepts(name, options[name]):
                raise UsageError(
                    f"{name} cannot be {shown(options[name])}; its default is {shown(default)}"
                )
        needs = frozenset({op, *(names[one] for one in names if options[one] != defaults[one])})
        values = tuple(options.values())
        vars(self).update(op=op, values=values, operation=operation, options=options, needs=needs)

    def changed(self, **options: Option) -> "Mode":
        return Mode(self.op, **self.options | options)

    @cached_property
    def reference_mode(self) -> "Mode":
        """The mode in which the reference gives the expected answer: for a stream, decoding."""
        return Mode(same, **self.options) if (same := self.operation.same_as) else self

    @property
    def counting_mode(self) -> "Mode | None":
        """The mode that gives the length of this one's answer, if there is one."""
        return Mode(op, **self.options) if (op := _COUNTED_BY.get(self.op)) else None

    @property
    def encode_mode(self) -> "Mode":
        """For `offsets`, the mode of `encode` that must give the same ids."""
        return Mode(**self.options)

    @property
    def takes_text(self) -> bool:
        return self.operation.takes == "text"

    @property
    def takes_ids(self) -> bool:
        return self.operation.takes == "ids"

    @property
    def takes_chat(self) -> bool:
        return self.operation.takes == "chat"

    @property
    def gives_encoding(self) -> bool:
        return self.op in ENCODING_OPERATIONS

    @property
    def parses_special(self) -> bool:
        """An operation that lacks the option always parses control tokens."""
        return bool(self.options.get("parse_special", True))

    def size(self, inputs: Sequence[Input]) -> int:
        """Return the work in a request. An input costs something even when it is empty."""
        return sum(map(self.operation.size, inputs)) + 20 * len(inputs)

    def plainer(self) -> list["Mode"]:
        """Return the modes in which a wrong answer is easier to explain, the plainest first."""
        base, defaults = self.reference_mode, self.operation.defaults
        reset = (self.changed(**{name: defaults[name]}) for name in reversed([*defaults]))
        smaller = (self.changed(**one) for one in self.operation.smaller_options(self.options))
        earlier = [Mode(op)] if (op := self.operation.builds_on) else []
        modes = dict.fromkeys([*earlier, Mode(base.op), base, Mode(self.op), *reset, *smaller])
        return [mode for mode in modes if mode != self]


def every_mode() -> tuple[Mode, ...]:
    """Return each operation with each of its `variants`, but for those on chats or counts."""
    modes = (Mode(name, **v) for name, one in operations().items() for v in one.variants)
    return tuple(mode for mode in modes if not (mode.takes_chat or mode.operation.counts))


ENCODE = Mode()
PLAIN = Mode(parse_special=False)
WRAPPED = Mode(add_special=True)
PLAIN_WRAPPED = Mode(parse_special=False, add_special=True)
DECODE = Mode("decode")
DECODE_SKIPPING = Mode("decode", skip_special=True)
STREAM = Mode("stream")
STREAM_SKIPPING = Mode("stream", skip_special=True)
RENDER = Mode("render")
CHAT = Mode("chat")
CHAT_MODES = (RENDER, CHAT)
OFFSETS = Mode("offsets")
OFFSETS_WRAPPED = Mode("offsets", add_special=True)
PREPARE = Mode("prepare")
COUNT = Mode("count")
COUNT_CHAT = Mode("count_chat")
CHAT_OPERATIONS = frozenset(mode.op for mode in (*CHAT_MODES, COUNT_CHAT))
