"""The operations between a text and its ids: `encode`, `decode` and `stream`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, get_args

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.formats.text_io import SURROGATE
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations.base import (
    Fails,
    Input,
    Operation,
    Option,
    ShrinkSequence,
    shown,
)
from tokspec.spec.causes import Stage


class _OnSequences(Operation):
    """An operation whose input is a text or a tuple of ids."""

    size = staticmethod(len)  # type: ignore[assignment]

    def shrink(self, input: Input, fails: Fails, shrink_sequence: ShrinkSequence) -> Input:
        return shrink_sequence(input, fails)


class Encode(_OnSequences):
    """Text to ids."""

    name, inputs_key, answers_key, takes, gives = "encode", "texts", "ids", "text", "ids"
    defaults: ClassVar = {"parse_special": True, "add_special": False}
    variants: ClassVar[Sequence[Mapping[str, Option]]] = tuple(
        {"parse_special": parse, "add_special": add}
        for add in (False, True)
        for parse in (True, False)
    )
    capability_of: ClassVar = {"parse_special": "plain", "add_special": "add_special"}
    stages = frozenset(get_args(Stage)) - {"decode", "chat", "offsets", "prepare"}
    clause, mismatch = "IN-2", "gives other ids than the reference"

    def answer(self, tokenizer: Tokenizer, input: str, /, *options: bool) -> list[int]:
        return tokenizer.encode(input, options[0], options[1])

    def readable_answer(self, definition: Definition, input: str, /, *options: bool) -> list[int]:
        return reference.encode(definition, input, parse_special=options[0], add_special=options[1])

    def from_json(self, value: Any) -> str:
        if not isinstance(value, str) or SURROGATE.search(value):
            raise ValueError(f"{self.name} takes a text without a lone surrogate")
        return value

    def complaint(self, item: Any, input: str) -> str:
        return wrong_list(item, int, "integer ids")

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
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
        return tokenizer.decode(input, options[0])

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

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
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
        complaint = wrong_list(item, str, "strings") or _wrong_text("".join(item))
        if not complaint and len(item) != len(input):
            return f'gave {len(item)} chunks for {len(input)} ids; give "" for an id held back'
        return complaint

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
        return False

    def comparable(self, answer: Any) -> str:
        return "".join(answer)


def wrong_list(item: object, kind: type, name: str) -> str:
    if not isinstance(item, list):
        return f"answered {shown(item)}, not a list of {name}"
    wrong = (member for member in item if type(member) is not kind)
    return next((f"answered {shown(member)} in a list of {name}" for member in wrong), "")


def _wrong_text(item: object) -> str:
    if not isinstance(item, str):
        return f"answered {shown(item)}, not a string"
    found = SURROGATE.search(item)
    return f"answered text with the lone surrogate U+{ord(found[0]):04X}" if found else ""
