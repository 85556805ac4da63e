"""Measure how much of a model the inputs have exercised, as bit sets that a store can keep."""

import base64
import json
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from tokspec.impl.unicode import ucd
from tokspec.properties.coverage import Exercised, bearing_on
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.chats import branch_tracing
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Coverage, Share

_BIT_SETS = ("tokens", "merges", "characters", "features")


def bits(places: Iterable[int]) -> int:
    places = list(places)
    data = bytearray(max(places, default=0) // 8 + 1)
    for place in places:
        data[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(data, "little")


def to_bytes(bit_set: int) -> bytes:
    return bit_set.to_bytes(bit_set.bit_length() // 8 + 1, "little")


def holds(data: bytes, place: int) -> bool:
    return place >> 3 < len(data) and bool(data[place >> 3] >> (place & 7) & 1)


@dataclass(frozen=True, repr=False)
class CoverageBits:
    """The tokens, merges, characters and clauses that inputs have exercised."""

    tokens: int = 0
    """By the place of the id in the sorted vocabulary, as `merges` is by that of its result."""
    merges: int = 0
    characters: int = 0
    features: int = 0
    """Class transitions and sets of clauses, hashed."""
    clauses: frozenset[str] = frozenset()
    branches: int = 0
    """Of the chat template."""

    def __or__(self, other: "CoverageBits") -> "CoverageBits":
        return CoverageBits(
            tokens=self.tokens | other.tokens,
            merges=self.merges | other.merges,
            characters=self.characters | other.characters,
            features=self.features | other.features,
            clauses=self.clauses | other.clauses,
            branches=self.branches | other.branches,
        )

    @classmethod
    def of(cls, context: ModelContext, exercised: Exercised) -> "CoverageBits":
        place = partial(bisect_left, context.all_ids)
        return cls(
            tokens=bits(map(place, exercised.ids)),
            merges=bits(map(place, exercised.merged_ids & _merge_results(context))),
            characters=bits(map(ord, exercised.characters)) & _assigned(),
            clauses=frozenset(exercised.clauses),
            branches=bits(exercised.branches and exercised.branches & _branches(context)),
        )

    def fill(self, coverage: Coverage) -> Coverage:
        """Return `coverage` with its totals, and with what has been reached."""
        counts = {"tokens": self.tokens, "merges": self.merges, "code points": self.characters}
        counts["template branches"] = self.branches
        clauses = {*coverage.clauses, *coverage.clauses_missed}
        return replace(
            coverage,
            clauses=tuple(sorted(clauses & self.clauses)),
            clauses_missed=tuple(sorted(clauses - self.clauses)),
            shares={
                name: Share(min(counts[name].bit_count(), share.total), share.total)
                for name, share in coverage.shares.items()
                if name in counts
            },
        )

    def to_json(self) -> str:
        packed = {
            name: base64.b64encode(zlib.compress(to_bytes(getattr(self, name)), 1)).decode()
            for name in _BIT_SETS
        }
        return json.dumps(
            {**packed, "clauses": sorted(self.clauses), "branches": hex(self.branches)}
        )

    @classmethod
    def from_json(cls, text: str) -> "CoverageBits":
        data = json.loads(text)
        tokens, merges, characters, features = (
            int.from_bytes(zlib.decompress(base64.b64decode(data[name])), "little")
            for name in _BIT_SETS
        )
        return cls(
            tokens=tokens,
            merges=merges,
            characters=characters,
            features=features,
            clauses=frozenset(data["clauses"]),
            branches=int(data.get("branches", "0"), 16),
        )


def empty_coverage(context: ModelContext, can: Collection[str]) -> Coverage:
    """Return all that the operations in `can` could exercise, with none of it reached."""
    on_texts, on_chats = sweeps.kinds_for(context, can)
    branches = {"template branches": Share(0, len(_branches(context)))} if on_chats else {}
    if not on_texts:
        return Coverage(shares=branches)
    shares = {"tokens": Share(0, len(context.definition.tokens))}
    if context.merges:
        shares["merges"] = Share(0, len(_merge_results(context)))
    shares["code points"] = Share(0, _assigned().bit_count())
    return Coverage(clauses_missed=tuple(sorted(bearing_on(context))), shares=shares | branches)


def _branches(context: ModelContext) -> set[int]:
    return branch_tracing.all_branches(facts_of(context))


@lru_cache(maxsize=1)
def _merge_results(context: ModelContext) -> set[int]:
    model: Any = context.definition.model
    return {model.ids.get(model.join(*pair)) for pair in context.merges} - {None}


@cache
def _assigned() -> int:
    ranges = (ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)).ranges()
    return sum((1 << high + 1) - (1 << low) for low, high in ranges)
