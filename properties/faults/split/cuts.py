"""Faults in where the split stage cuts: by the class of a character, or by length."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

from tokspec.impl.definition import Definition
from tokspec.impl.patterns.pattern import Span
from tokspec.impl.stages.splitters import Cutting, FixedLength
from tokspec.impl.stages.steps import Step
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet
from tokspec.properties.faults.parameters import lengths, sets
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.faults.split.patterns import respelled
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import STAND_INS, ModelContext, with_substitutes

fault = FaultRegistry("split")


class _Table(Mapping[int, str]):
    """A table for `str.translate` that maps a whole set, however large, to one character."""

    def __init__(self, characters: CharSet, to: str) -> None:
        self.characters, self.to = characters, to

    def __getitem__(self, point: int) -> str:
        return self.to if chr(point) in self.characters else chr(point)

    def __iter__(self) -> Iterator[int]:
        return map(ord, self.characters)

    def __len__(self) -> int:
        return len(self.characters)


def stand_ins(context: ModelContext) -> list[Params]:
    """Return one character of each class that this model's patterns tell apart."""
    kinds = {tuple(c in kind for kind in context.kinds): c for c in reversed(STAND_INS)}
    return each(*(c for c in STAND_INS if c in kinds.values()))


@fault.edit(
    "characters-in-wrong-class",
    "PAT-2",
    "Some characters are in the wrong class when the text is split",
    "Classify by code point, from Unicode's tables; check ranges, and characters above U+FFFF.",
    variants=[("characters above U+FFFF", "§"), ("005F", "ж"), ("A4D0-A4F7", "§"), ("2019", "'")],
    guess=lambda found: sets.guesses(found, "characters-in-wrong-class", stand_ins(found.context)),
    probes=sets.probes,
    detail=lambda name, like: f"{sets.describe(name)}: cut like {STAND_INS[like]}",
    narrow=True,
)
def characters_in_wrong_class(definition: Definition, name: str, like: str) -> Definition:
    return with_substitutes(definition, _Table(sets.members(name), like))


@dataclass(frozen=True)
class _CutBetween(Cutting):
    clause = "SPLIT-1"
    place: re.Pattern[str]

    def spans(self, text: str) -> list[Span]:
        cuts = (found.start() for found in self.place.finditer(text))
        return list(pairwise([0, *cuts, len(text)]))


def _before_bytes(definition: Definition, step: Step) -> Definition:
    steps = list(definition.splitters)
    steps.insert(len(steps) - definition.byte_level, step)
    return replace(definition, splitters=tuple(steps))


_ANY = "0-10FFFF"


def _cut_places(evidence: Evidence) -> Iterator[Params]:
    def like(character: str) -> list[str]:
        category = ucd.category_of(character, ucd.PATTERN_VERSION)
        return [f"{ord(character):04X}", f"category {category}", f"category {category[0]}"]

    if evidence.definition.unk_id in id_list(evidence.actual):
        return  # how unknowns are fused looks like a cut, and says nothing of the pattern
    for left, right in dict.fromkeys(pairwise(evidence.text[:12])):
        if evidence.fits("extra-cut", like(left)[0], like(right)[0]):
            sides = (
                [*like(side)[: 3 - (side in ucd.category("C"))], _ANY] for side in (left, right)
            )
            # A cut between all characters cannot be told from a model that joins none.
            yield from (pair for pair in product(*sides) if pair != (_ANY, _ANY))


def _with_pair(context: ModelContext, left: str, right: str) -> list[str]:
    pair = re.compile(sets.finder(left).pattern + sets.finder(right).pattern)
    texts = (context.bytes_of(token).decode(errors="ignore") for token in context.tokens)
    return list(spread([text for text in texts if pair.search(text)], 300))


@fault.edit(
    "extra-cut",
    "SPLIT-1",
    "The text is cut where the pattern does not cut it",
    "Compare your splitter with the model's pattern on this pair of characters.",
    variants=[("category Ll", "category Lu"), ("002F", "002F")],
    guess=_cut_places,
    probes=_with_pair,
    detail=lambda *sides: (
        "between " + " and ".join("anything" if s == _ANY else sets.describe(s) for s in sides)
    ),
    narrow=True,
)
def extra_cut(definition: Definition, left: str, right: str) -> Definition:
    place = f"(?<={sets.finder(left).pattern})(?={sets.finder(right).pattern})"
    return _before_bytes(definition, _CutBetween(re.compile(place)))


def _runs(context: ModelContext, length: int, *_: object) -> list[str]:
    runs = (unit * (length + more) for unit in " \n1a-" for more in (1, 3, 9) if length < 20_000)
    return [*lengths.probes(context, length), *runs]


@fault.edit(
    "long-pieces-cut",
    "SPLIT-1",
    "Long pieces are cut at a fixed length",
    "Hand the model each piece whole, however long; a heap keeps merging near-linear.",
    variants=[(255, "bytes"), (1000, "characters")],
    guess=lambda found: [
        (limit, unit)
        for unit in ("characters", "bytes")
        for limit in lengths.below(lengths.measure(found.text, unit) + 1)  # a prefix may count
    ],
    plant=lambda context: [(255, "bytes" if context.byte_level else "characters")],
    probes=_runs,
    detail="every {0:,} {1}",
    long=True,
)
def long_pieces_cut(definition: Definition, length: int, unit: str) -> Definition:
    if unit == "characters":
        return _before_bytes(definition, FixedLength(length))
    steps = (*definition.splitters, FixedLength(length))
    return replace(definition, splitters=steps) if definition.byte_level else definition


_REPEATED = re.compile(r"(\\p\{\w+\}|\\[sw]|\[(?:\\.|[^]])*\])(\+\+?|\*\+?)")


def _repeats(context: ModelContext) -> list[str]:
    sources = (split.pattern.source for split in context.splits)
    return list(dict.fromkeys(atom for source in sources for atom, _ in _REPEATED.findall(source)))


def _run_limits(evidence: Evidence) -> Iterator[Params]:
    size = len(evidence.text)
    if size < 6 or size > 5000:
        return
    for limit in dict.fromkeys([size - 1, size - 2, *lengths.below(size)[:2]]):
        yield from ((limit, atom) for atom in _repeats(evidence.context))


@fault.edit(
    "split-run-limited",
    "PAT-4",
    "A repeat in the split pattern has an upper limit",
    "Let the run be as long as the text makes it.",
    guess=_run_limits,
    plant=lambda context: [(20, atom) for atom in _repeats(context)],
    probes=_runs,
    detail="{1} is repeated at most {0:,} times",
    narrow=True,
    long=True,
)
def split_run_limited(definition: Definition, most: int, atom: str) -> Definition:
    def limited(found: re.Match[str]) -> str:
        return f"{atom}{{{int(found[2][0] == '+')},{most}}}" if found[1] == atom else found[0]

    return respelled(definition, lambda source: _REPEATED.sub(limited, source))
