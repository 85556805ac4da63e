"""The operations of the protocol: what each is sent, what it must answer, and how it is shown."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain
from typing import Any, ClassVar, get_args

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError, brief
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import entry_points
from tokspec.spec.causes import Stage

Input = Any
"""One input of some operation, such as a text or a tuple of ids. It is hashable."""
Option = bool | int | str | None
Fails = Callable[[list[Input]], Sequence[bool]]
"""Says of each candidate input whether it still fails."""
ShrinkSequence = Callable[[Any, Fails], Any]
SURROGATE = re.compile("[\ud800-\udfff]")


class Operation:
    """One kind of question for an engine. The defaults suit any JSON input and answer.

    The methods that take options take them by position, in the order of `defaults`.
    """

    name: ClassVar[str]
    inputs_key: ClassVar[str] = "inputs"
    answers_key: ClassVar[str] = "answers"
    defaults: ClassVar[Mapping[str, Option]] = {}
    variants: ClassVar[Sequence[Mapping[str, Option]]] = ({},)
    """The options with which it is tested."""
    capability_of: ClassVar[Mapping[str, str]] = {}
    """By option: what an engine must list in `can` to be sent another value than the default."""
    takes: ClassVar[str] = "input"
    """The field of a `Call` that records the input: `text`, `ids` or `input`."""
    gives: ClassVar[str] = "value"
    """How reports draw an answer: as `ids`, `text` or `chunks`, or as a JSON `value`."""
    same_as: ClassVar[str | None] = None
    """Another operation whose answer its `comparable` answer must equal."""
    stages: ClassVar[frozenset[str]] = frozenset()
    """The stages whose catalogued faults are tried as causes."""
    property_name: ClassVar[str] = "agreement"
    clause: ClassVar[str] = ""
    mismatch: ClassVar[str] = "gives another answer than the reference"

    def answer(self, tokenizer: Tokenizer, input: Input, /, *options: Any) -> Any:
        """Return what a tokenizer in this process says, or raise `EncodeError`."""
        raise NotImplementedError

    def readable_answer(self, definition: Definition, input: Input, /, *options: Any) -> Any:
        """As `answer`, on the reference's readable path if the operation has one."""
        return self.answer(Tokenizer(definition), input, *options)

    def from_texts(self, texts: Sequence[str], ids: Sequence[Sequence[int]]) -> Sequence[Input]:
        """Make an input of each text, given its ids. An operation on text takes it as it is."""
        return texts

    def from_json(self, value: Any) -> Input:
        """Return the input that a stored call holds, or raise `ValueError`."""
        return tuple(map(self.from_json, value)) if isinstance(value, list | tuple) else value

    def complaint(self, item: Any, input: Input) -> str:
        """Say how one item of a reply breaks the protocol, if it does."""
        return ""

    def are_well_formed(self, items: list[Any]) -> bool:
        """Say quickly that no item is a refusal or has a `complaint`. False proves nothing."""
        return False

    def comparable(self, answer: Any) -> Any:
        """Return the form in which two answers must be equal."""
        return answer

    def size(self, input: Input) -> int:
        """Return about how many characters or ids the input has."""
        return len(json.dumps(input))

    def shrink(self, input: Input, fails: Fails, shrink_sequence: ShrinkSequence) -> Input:
        """Return a small input that fails. `shrink_sequence` does so for a text or a tuple."""
        return input

    def contains(self, input: Input, part: Input) -> bool:
        return bool(input == part)

    def filler(self, ids_of: Callable[[str], Sequence[int]]) -> Input | None:
        """Return a harmless input to put before or after another, if inputs can be joined."""
        return None

    def text_of(self, tokenizer: Tokenizer, input: Input) -> str | None:
        """Return the text that stands for an input in a finding."""
        return None


class _OnSequences(Operation):
    """An operation whose input is a text or a tuple of ids."""

    size = staticmethod(len)  # type: ignore[assignment]

    def shrink(self, input: Input, fails: Fails, shrink_sequence: ShrinkSequence) -> Input:
        return shrink_sequence(input, fails)


class Encode(_OnSequences):
    """Text to ids."""

    name, inputs_key, answers_key, takes, gives = "encode", "texts", "ids", "text", "ids"
    defaults: ClassVar = {"parse_special": True, "add_special": False}
    variants = tuple(
        {"parse_special": parse, "add_special": add}
        for add in (False, True)
        for parse in (True, False)
    )
    capability_of: ClassVar = {"parse_special": "plain", "add_special": "add_special"}
    stages = frozenset(get_args(Stage)) - {"decode"}
    clause, mismatch = "IN-2", "gives other ids than the reference"

    def answer(self, tokenizer: Tokenizer, input: str, /, *options: bool) -> list[int]:
        return tokenizer.encode(input, *options)

    def readable_answer(self, definition: Definition, input: str, /, *options: bool) -> list[int]:
        return reference.encode(definition, input, parse_special=options[0], add_special=options[1])

    def from_json(self, value: Any) -> str:
        if not isinstance(value, str) or SURROGATE.search(value):
            raise ValueError("encode takes a text without a lone surrogate")
        return value

    def complaint(self, item: Any, input: str) -> str:
        return _wrong_list(item, int, "integer ids")

    def are_well_formed(self, items: list[Any]) -> bool:
        return {*map(type, items)} <= {list} and {*map(type, chain.from_iterable(items))} <= {int}

    def contains(self, input: str, part: str) -> bool:
        return bool(part) and part in input

    def filler(self, ids_of: Callable[[str], Sequence[int]]) -> str:
        return "a"

    def text_of(self, tokenizer: Tokenizer, input: str) -> str:
        return input


class Decode(_OnSequences):
    """Ids to text."""

    name, inputs_key, answers_key, takes, gives = "decode", "ids", "texts", "ids", "text"
    defaults: ClassVar = {"skip_special": False}
    variants = ({}, {"skip_special": True})
    capability_of: ClassVar = {"skip_special": "skip_special"}
    stages = frozenset({"decode"})
    clause, mismatch = "DEC-1", "decodes to other text than the reference"

    def answer(self, tokenizer: Tokenizer, input: Input, /, *options: bool) -> Any:
        return tokenizer.decode(input, *options)

    def readable_answer(self, definition: Definition, input: Input, /, *options: bool) -> str:
        return reference.decode(definition, input, skip_special=options[0])

    def from_texts(self, texts: Sequence[str], ids: Sequence[Sequence[int]]) -> list[Input]:
        return [*map(tuple, ids)]

    def from_json(self, value: Any) -> Input:
        if not isinstance(value, list | tuple):
            raise ValueError(f"{self.name} takes ids")
        return tuple(value)

    def complaint(self, item: Any, input: Input) -> str:
        return _wrong_text(item)

    def are_well_formed(self, items: list[Any]) -> bool:
        return {*map(type, items)} <= {str} and not _wrong_text("".join(items))

    def contains(self, input: Input, part: Input) -> bool:
        starts = range(len(input) - len(part) + 1)
        return bool(part) and any(input[at : at + len(part)] == part for at in starts)

    def filler(self, ids_of: Callable[[str], Sequence[int]]) -> Input:
        return tuple(ids_of("a"))

    def text_of(self, tokenizer: Tokenizer, input: Input) -> str:
        return tokenizer.decode(input)


class Stream(Decode):
    """Ids to text, with one chunk for each id."""

    name, answers_key, gives, same_as = "stream", "chunks", "chunks", "decode"
    property_name, clause = "streaming", "DEC-11"
    mismatch = "streams chunks that do not join to the decoded text"

    def answer(self, tokenizer: Tokenizer, input: Input, /, *options: bool) -> list[str]:
        return tokenizer.stream(input, *options)

    def complaint(self, item: Any, input: Input) -> str:
        complaint = _wrong_list(item, str, "strings") or _wrong_text("".join(item))
        if not complaint and len(item) != len(input):
            return f'gave {len(item)} chunks for {len(input)} ids; give "" for an id held back'
        return complaint

    def are_well_formed(self, items: list[Any]) -> bool:
        return False

    def comparable(self, answer: Any) -> str:
        return "".join(answer)


def _wrong_list(item: object, kind: type, name: str) -> str:
    if not isinstance(item, list):
        return f"answered {shown(item)}, not a list of {name}"
    wrong = (member for member in item if type(member) is not kind)
    return next((f"answered {shown(member)} in a list of {name}" for member in wrong), "")


def _wrong_text(item: object) -> str:
    if not isinstance(item, str):
        return f"answered {shown(item)}, not a string"
    found = SURROGATE.search(item)
    return f"answered text with the lone surrogate U+{ord(found[0]):04X}" if found else ""


def shown(value: object) -> str:
    """Return the start of a value as JSON, for a message."""
    text = json.dumps(value)
    return text if len(text) <= 60 else text[:57] + "..."


_BUILT_IN = {one.name: one for one in (Encode(), Decode(), Stream())}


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
            if default is not None and type(options[name]) is not type(default):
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
    def takes_text(self) -> bool:
        return self.operation.takes == "text"

    @property
    def takes_ids(self) -> bool:
        return self.operation.takes == "ids"

    def size(self, inputs: Sequence[Input]) -> int:
        """Return the work in a request. An input costs something even when it is empty."""
        return sum(map(self.operation.size, inputs)) + 20 * len(inputs)

    def plainer(self) -> list["Mode"]:
        """Return the modes in which a wrong answer is easier to explain, the plainest first."""
        base, defaults = self.reference_mode, self.operation.defaults
        reset = (self.changed(**{name: defaults[name]}) for name in reversed([*defaults]))
        modes = dict.fromkeys([Mode(base.op), base, Mode(self.op), *reset])
        return [mode for mode in modes if mode != self]


def every_mode() -> tuple[Mode, ...]:
    """Return each operation with each of its `variants`."""
    return tuple(Mode(name, **v) for name, one in operations().items() for v in one.variants)


ENCODE = Mode()
PLAIN = Mode(parse_special=False)
WRAPPED = Mode(add_special=True)
PLAIN_WRAPPED = Mode(parse_special=False, add_special=True)
DECODE = Mode("decode")
DECODE_SKIPPING = Mode("decode", skip_special=True)
STREAM = Mode("stream")
STREAM_SKIPPING = Mode("stream", skip_special=True)
