"""What every operation owns: its wire format, answer, equality, size and shrinking."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from tokspec.impl.definition import Definition
from tokspec.impl.tokenizer import Tokenizer

Input = Any
"""One input of some operation, such as a text or a tuple of ids. It is hashable."""
Option = bool | int | str | None
Fails = Callable[[list[Input]], Sequence[bool]]
"""Says of each candidate input whether it still fails."""
ShrinkSequence = Callable[[Any, Fails], Any]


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
    """The field of a `Call` that records the input: `text`, `ids`, `chat` or `input`."""
    gives: ClassVar[str] = "value"
    """How reports draw an answer: as `ids`, `text`, `chunks`, `count`, `encoding` or `value`."""
    same_as: ClassVar[str | None] = None
    """Another operation whose answer its `comparable` answer must equal."""
    builds_on: ClassVar[str | None] = None
    """Another operation on the same input, whose faults show in this one too."""
    counts: ClassVar[str | None] = None
    """Another operation, of whose answer this one gives the length."""
    stages: ClassVar[frozenset[str]] = frozenset()
    """The stages whose catalogued faults are tried as causes."""
    property_name: ClassVar[str] = "agreement"
    clause: ClassVar[str] = ""
    mismatch: ClassVar[str] = "gives another answer than the reference"

    def accepts(self, option: str, value: object) -> bool:
        """Say whether one of its options can have this value."""
        return self.defaults[option] is None or type(value) is type(self.defaults[option])

    def answer(self, tokenizer: Tokenizer, input: Input, /, *options: Any) -> Any:
        """Return what a tokenizer in this process says, or raise `EncodeError`."""
        raise NotImplementedError

    def readable_answer(self, definition: Definition, input: Input, /, *options: Any) -> Any:
        """As `answer`, on the reference's readable path if the operation has one."""
        return self.answer(Tokenizer(definition), input, *options)

    def from_texts(self, texts: Sequence[str], ids: Sequence[Sequence[int]]) -> Sequence[Input]:
        """Make an input of each text, given its ids. An operation on text takes it as it is."""
        return texts

    def to_json(self, input: Input) -> Any:
        """Return an input as a request and a stored call hold it."""
        return input

    def from_json(self, value: Any) -> Input:
        """Return the input that a stored call holds, or raise `ValueError`."""
        return tuple(map(self.from_json, value)) if isinstance(value, list | tuple) else value

    def complaint(self, item: Any, input: Input) -> str:
        """Say how one item of a reply breaks the protocol, if it does."""
        return ""

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
        """Say quickly that every item is an answer as it stands. False proves nothing."""
        return False

    def received(self, item: Any, input: Input, offset_unit: str) -> Any:
        """Return an item that has no `complaint` in the form of `answer`."""
        return item

    def comparable(self, answer: Any) -> Any:
        """Return the form in which two answers must be equal."""
        return answer

    def size(self, input: Input) -> int:
        """Return about how many characters or ids the input has."""
        return len(json.dumps(input))

    def shrink(self, input: Input, fails: Fails, shrink_sequence: ShrinkSequence) -> Input:
        """Return a small input that fails. `shrink_sequence` does so for a text or a tuple."""
        return input

    def simpler(self, input: Input) -> Iterator[Input]:
        """Yield inputs that are one step smaller, for an input that `shrink` cannot take apart."""
        return iter(())

    def smaller_options(self, options: Mapping[str, Any]) -> Iterator[Mapping[str, Option]]:
        """Yield changes that make a number among the options smaller."""
        return iter(())

    def contains(self, input: Input, part: Input) -> bool:
        return bool(input == part)

    def filler(self, ids_of: Callable[[str], Sequence[int]]) -> Input | None:
        """Return a harmless input to put before or after another, if inputs can be joined."""
        return None

    def text_of(self, tokenizer: Tokenizer, input: Input) -> str | None:
        """Return the text that stands for an input in a finding."""
        return None


def shown(value: object) -> str:
    """Return the start of a value as JSON, for a message."""
    text = json.dumps(value)
    return text if len(text) <= 60 else text[:57] + "..."
