"""The operations that give more than ids: `offsets` adds spans, and `prepare` types and a mask."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar
from zlib import crc32

from tokspec.impl import offsets
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats.text_io import SURROGATE
from tokspec.impl.stages.lengths import SIDES, STRATEGIES
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import units
from tokspec.oracles.operations.base import (
    Fails,
    Operation,
    Option,
    ShrinkSequence,
    shown,
)
from tokspec.oracles.operations.texts import Encode, wrong_list

Encoding = dict[str, list[Any]]
"""One answer, with the protocol's fields."""
LENGTHS = ("max_length", "pad_to")
_LONGEST = 10_000_000
_LARGEST_POSITION = 2**64


def _wrong_fields(item: object, fields: Sequence[str]) -> str:
    """Lists of unequal lengths are a wrong answer, which may have a cause, and no complaint."""
    if not isinstance(item, dict) or not all(name in item for name in fields):
        return f"answered {shown(item)}, not an object with {', '.join(fields)}"
    lists = (name for name in fields if name != "offsets")
    return next(filter(None, (wrong_list(item[n], int, f"integer {n}") for n in lists)), "")


def _values(items: list[Any]) -> Iterator[Any]:
    return chain.from_iterable(map(dict.values, items))


def _have_lists(items: list[Any], fields: Sequence[str]) -> bool:
    """Say whether each item has just these fields, and a list in each."""
    names = {*fields}
    have_fields = all(type(item) is dict and item.keys() == names for item in items)
    return have_fields and {*map(type, _values(items))} <= {list}


class Offsets(Encode):
    """A text to its ids and their spans, which are in code points once they are received."""

    name, answers_key, gives, builds_on = "offsets", "encodings", "encoding", "encode"
    defaults: ClassVar = {"add_special": False}
    variants = ({}, {"add_special": True})
    capability_of: ClassVar = {"add_special": "add_special"}
    stages = frozenset({"offsets"})
    clause, mismatch = "OFF-1", "gives other offsets than the reference"

    def answer(self, tokenizer: Tokenizer, input: str, /, *options: bool) -> Any:
        return _with_spans(tokenizer.offsets(input, *options))

    def readable_answer(self, definition: Definition, input: str, /, *options: bool) -> Any:
        return _with_spans(offsets.offsets(definition, input, add_special=options[0]))

    def complaint(self, item: Any, input: str) -> str:
        if complaint := _wrong_fields(item, ("ids", "offsets")):
            return complaint
        spans = item["offsets"]
        wrong = (s for s in spans if not _is_span(s)) if isinstance(spans, list) else iter([spans])
        return next((f"answered {shown(one)} in offsets, not [start, end]" for one in wrong), "")

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
        if offset_unit != "char" or not _have_lists(items, ("ids", "offsets")):
            return False
        spans = [*chain.from_iterable(item["offsets"] for item in items)]
        if {*map(type, spans)} - {list} or {*map(len, spans)} - {2}:
            return False
        ends = [*chain.from_iterable(spans)]
        numbers = chain(ends, *(item["ids"] for item in items))
        return {*map(type, numbers)} <= {int} and max(
            map(abs, ends), default=0
        ) <= _LARGEST_POSITION

    def received(self, item: Any, input: str, offset_unit: str) -> Encoding:
        spans = units.to_code_points(input, item["offsets"], offset_unit)
        return {"ids": item["ids"], "offsets": spans}


def _with_spans(found: offsets.Offsets) -> Encoding:
    return {"ids": found.ids, "offsets": [*map(list, found.offsets)]}


def _is_span(span: object) -> bool:
    if not isinstance(span, list) or len(span) != 2:
        return False
    return all(type(end) is int and abs(end) <= _LARGEST_POSITION for end in span)


@dataclass(frozen=True)
class Texts:
    """The input of `prepare`: one text, or a pair. Its length is that of its texts."""

    first: str
    second: str | None = None

    @property
    def all(self) -> tuple[str, ...]:
        return (self.first,) if self.second is None else (self.first, self.second)

    def __len__(self) -> int:
        return len(self.first) + (0 if self.second is None else len(self.second) + 1)

    def __hash__(self) -> int:
        # Inputs are counted by their hashes, which must be the same in every worker.
        return crc32(b"\xff".join(text.encode() for text in self.all))

    def __repr__(self) -> str:
        return repr(list(self.all))


def texts_in(input: str | Texts) -> tuple[str, ...]:
    return (input,) if isinstance(input, str) else input.all


class Prepare(Operation):
    """One text or a pair to a model's input."""

    name, answers_key, gives = "prepare", "encodings", "encoding"
    fields = ("ids", "type_ids", "attention_mask")
    defaults: ClassVar = {
        "max_length": None,
        "truncation": "longest_first",
        "truncation_side": "right",
        "pad_to": None,
        "padding_side": "right",
    }
    variants = ()  # its lengths depend on the model, so it has a sweep of its own
    stages = frozenset({"prepare"})
    clause, mismatch = "PREP-1", "prepares another input than the reference"
    size = staticmethod(len)  # type: ignore[assignment]

    def accepts(self, option: str, value: object) -> bool:
        if option in LENGTHS:
            return value is None or (type(value) is int and 0 <= value <= _LONGEST)
        return value in (STRATEGIES if option == "truncation" else SIDES)

    def answer(self, tokenizer: Tokenizer, input: Texts, /, *options: Any) -> Encoding:
        named = dict(zip(self.defaults, options, strict=True))
        try:
            found = tokenizer.prepare(input.first, input.second, **named)
        except UnsupportedError as error:  # the model states no pair template or no pad token
            raise EncodeError(str(error)) from None
        return {name: getattr(found, name) for name in self.fields}

    def from_texts(self, texts: Sequence[str], ids: Sequence[Sequence[int]]) -> list[Texts]:
        return [*map(Texts, texts)]

    def to_json(self, input: Texts) -> list[str]:
        return [*input.all]

    def from_json(self, value: Any) -> Texts:
        is_list = isinstance(value, list | tuple) and len(value) in (1, 2)
        if not is_list or any(not isinstance(t, str) or SURROGATE.search(t) for t in value):
            raise ValueError("prepare takes a list of one text or two, without a lone surrogate")
        return Texts(*value)

    def complaint(self, item: Any, input: Texts) -> str:
        return _wrong_fields(item, self.fields)

    def are_well_formed(self, items: list[Any], offset_unit: str) -> bool:
        return _have_lists(items, self.fields) and {
            *map(type, chain.from_iterable(_values(items)))
        } <= {int}

    def received(self, item: Any, input: Texts, offset_unit: str) -> Encoding:
        return {name: item[name] for name in self.fields}

    def shrink(self, input: Texts, fails: Fails, shrink_sequence: ShrinkSequence) -> Texts:
        while True:
            alone = [*map(Texts, input.all)] if input.second is not None else []
            failing = (one for one, fail in zip(alone, alone and fails(alone), strict=True) if fail)
            smaller = next(failing, input)
            for at in range(len(smaller.all)):
                smaller = _with_text_shrunk(smaller, at, fails, shrink_sequence)
            if len(smaller) == len(input):
                return smaller
            input = smaller

    def simpler(self, input: Texts) -> Iterator[Texts]:
        """A tie between two texts lasts only if both lose a word at once."""
        if input.second is not None and all(" " in text for text in input.all):
            yield Texts(*(text.rpartition(" ")[0] for text in input.all))

    def smaller_options(self, options: Mapping[str, Any]) -> Iterator[Mapping[str, Option]]:
        for name in LENGTHS:
            length = options[name] or 0
            shorter = {*range(min(length, 9)), length // 2, length - 2, length - 1}
            yield from ({name: one} for one in sorted(shorter) if one >= 0)

    def contains(self, input: Texts, part: Texts) -> bool:
        if len(input.all) != len(part.all):
            return False
        pairs = zip(input.all, part.all, strict=True)
        return all(inner in text if inner else not text for text, inner in pairs)

    def text_of(self, tokenizer: Tokenizer, input: Texts) -> str:
        return "\n".join(input.all)


def _with_text_shrunk(input: Texts, at: int, fails: Fails, shrink: ShrinkSequence) -> Texts:
    def with_text(text: str) -> Texts:
        return Texts(input.first, text) if at else Texts(text, input.second)

    return with_text(shrink(input.all[at], lambda texts: fails([*map(with_text, texts)])))
