"""What can be said of a call of `prepare`: its options, its texts, and how they are cut."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.lengths import SIDES, STRATEGIES
from tokspec.impl.stages.templates import ids_in
from tokspec.oracles.operations import Input
from tokspec.oracles.operations.encodings import LENGTHS
from tokspec.properties.cases import Case, PrepareCall
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.features import at_least
from tokspec.properties.triggers.id_symbols import Ids, is_unfinished

_MOST_TOKENS = 3
_WHICH = {"a text": slice(None), "the first text": slice(1), "the second text": slice(1, None)}


@dataclass(frozen=True)
class _Text:
    text: str
    ids: list[int]
    kept: list[int]
    is_cut_in_a_character: bool

    @property
    def is_cut(self) -> bool:
        return len(self.kept) < len(self.ids)


@dataclass(frozen=True)
class _Facts:
    """How the reference prepares a request."""

    options: Mapping[str, Any]
    texts: list[_Text]
    special: int
    """How many ids the template adds."""

    @property
    def uncut(self) -> int:
        return self.special + sum(len(one.ids) for one in self.texts)

    @property
    def unpadded(self) -> int:
        return self.special + sum(len(one.kept) for one in self.texts)

    def over(self, name: str, length: int | None) -> int | None:
        """Return by how much a length exceeds an option, if both are given."""
        return None if None in (length, self.options[name]) else length - self.options[name]


_Test = Callable[[_Facts], object]
_TextTest = Callable[[_Text], object]


class RequestFeatures:
    """Lists the features of a failing request. The plainest come first."""

    def __init__(self, context: ModelContext, outcomes: Mapping[Input, bool]) -> None:
        self._context, self._outcomes = context, outcomes
        self._facts = lru_cache(8192)(self._facts_of)

    def of(self, case: Case) -> list[Feature]:
        example, own = case.varied, self._facts(case.varied)
        tests = (*_of_options(), *self._of_texts(own), *_of_lengths())
        found = [Feature(words, partial(self._holds, test)) for words, test in tests]
        for words, measure in _MEASURES.items():
            found += at_least(words, partial(self._holds, measure), example, self._outcomes)
        return [one for one in found if one.matches(example)]

    def _holds(self, test: Callable[[_Facts], Any], request: PrepareCall) -> Any:
        try:
            return test(self._facts(request))
        except EncodeError:  # a request without a valid answer has no feature
            return False

    def _facts_of(self, request: PrepareCall) -> _Facts:
        context, options = self._context, request.mode.options
        definition, side = context.definition, options["truncation_side"]
        given = [*map(context.ids, request.texts.all)]
        special = len(ids_in((given[1:] and definition.pair) or definition.template.slots))
        lengths = [*map(len, given)]
        if options["max_length"] is not None:
            room = definition.truncator.room(options["max_length"], special)
            lengths = definition.truncator.lengths(lengths, room, options["truncation"])
        texts = []
        for text, ids, length in zip(request.texts.all, given, lengths, strict=True):
            before = ids[: length if side == "right" else len(ids) - length]
            is_inside = length < len(ids) and is_unfinished(context.bytes_of_ids(before))
            texts.append(_Text(text, ids, definition.truncator.cut(ids, length, side), is_inside))
        return _Facts(options, texts, special)

    def _of_texts(self, own: _Facts) -> Iterator[tuple[str, _Test]]:
        yield "there are two texts", lambda facts: facts.texts[1:]
        yield "there is one text", lambda facts: not facts.texts[1:]
        yield "no text is cut", lambda facts: facts.uncut == facts.unpadded
        yield "both texts are cut", lambda facts: sum(one.is_cut for one in facts.texts) == 2
        for said, test in self._of_one_text(own):
            for which, part in _WHICH.items():
                yield f"{which} {said}", partial(_some_text, test, part)

    def _of_one_text(self, own: _Facts) -> Iterator[tuple[str, _TextTest]]:
        yield "is cut", lambda one: one.is_cut
        yield "is not cut", lambda one: not one.is_cut
        yield "is empty", lambda one: not one.text
        yield "gives no id", lambda one: not one.ids
        yield "keeps an id", lambda one: one.kept
        yield "is cut to nothing", lambda one: one.is_cut and not one.kept
        yield "is cut and keeps an id", lambda one: one.is_cut and one.kept
        yield "is cut inside a character", lambda one: one.is_cut_in_a_character
        yield "is not ASCII", lambda one: not one.text.isascii()
        yield "begins or ends with whitespace", lambda one: one.text != one.text.strip()
        yield "has more ids than characters", lambda one: len(one.ids) > len(one.text)
        added, name = self._context.added_ids, Ids(self._context).name
        yield "keeps an added token", lambda one: not added.isdisjoint(one.kept)
        kept = distinct(id for one in own.texts for id in one.kept)
        for id in sorted(kept, key=lambda id: id not in added)[:_MOST_TOKENS]:
            for where, part in (
                ("", slice(None)),
                (" first", slice(1)),
                (" last", slice(-1, None)),
            ):
                yield f"keeps {name(id)}{where}", partial(_keeps, id, part)


def _some_text(test: _TextTest, part: slice, facts: _Facts) -> bool:
    return any(map(test, facts.texts[part]))


def _keeps(id: int, part: slice, text: _Text) -> bool:
    return id in text.kept[part]


def _of_options() -> Iterator[tuple[str, _Test]]:
    def is_set(name: str, value: object, wanted: bool, facts: _Facts) -> bool:
        return (facts.options[name] == value) is wanted

    for name in LENGTHS:
        yield f"{name} is given", partial(is_set, name, None, False)
        yield f"{name} is not given", partial(is_set, name, None, True)
        yield f"{name} is 0", partial(is_set, name, 0, True)
    for name in ("truncation_side", "padding_side"):
        yield from ((f"{name} is {side}", partial(is_set, name, side, True)) for side in SIDES)
    for one in STRATEGIES:
        yield f"truncation is {one}", partial(is_set, "truncation", one, True)
        yield f"truncation is not {one}", partial(is_set, "truncation", one, False)


def _of_lengths() -> Iterator[tuple[str, _Test]]:
    def is_among(signs: tuple[int, ...], measure: _Difference, facts: _Facts) -> bool:
        found = measure(facts)
        return found is not None and (found > 0) - (found < 0) in signs

    def has_parity(parity: int, facts: _Facts) -> bool:
        over = facts.over("max_length", facts.special)
        return over is not None and over % 2 == parity

    for words, measure in _DIFFERENCES.items():
        for relation, signs in _RELATIONS.items():
            yield words.format(relation), partial(is_among, signs, measure)
    for parity, word in enumerate(("even", "odd")):
        yield f"max_length leaves the texts an {word} number of ids", partial(has_parity, parity)


_Difference = Callable[[_Facts], int | None]
_RELATIONS = {
    "less than": (-1,),
    "more than": (1,),
    "exactly": (0,),
    "at most": (-1, 0),
    "at least": (0, 1),
}
_DIFFERENCES: dict[str, _Difference] = {
    "the length before padding is {} pad_to": lambda f: f.over("pad_to", f.unpadded),
    "the length before the cut is {} max_length": lambda f: f.over("max_length", f.uncut),
    "pad_to is {} max_length": lambda f: f.over("max_length", f.options["pad_to"]),
    "the number of the template's ids is {} max_length": lambda f: f.over("max_length", f.special),
    "the first text's length in ids is {} the second's": lambda f: (
        len(f.texts[0].ids) - len(f.texts[1].ids) if f.texts[1:] else None
    ),
}
_MEASURES: dict[str, Callable[[_Facts], int]] = {
    "max_length is {}": lambda f: f.options["max_length"] or 0,
    "pad_to is {}": lambda f: f.options["pad_to"] or 0,
    "the length before the cut is {}": lambda f: f.uncut,
    "the length before padding is {}": lambda f: f.unpadded,
    "the ids that are cut off number {}": lambda f: f.uncut - f.unpadded,
    "a text has {} ids": lambda f: max(len(one.ids) for one in f.texts),
    "a text has {} characters": lambda f: max(len(one.text) for one in f.texts),
}
