"""What a campaign has made the reference do, as bit sets, so that it takes little room."""

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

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

    def __or__(self, other: "CoverageBits") -> "CoverageBits":
        return CoverageBits(
            self.tokens | other.tokens,
            self.merges | other.merges,
            self.characters | other.characters,
            self.features | other.features,
            self.clauses | other.clauses,
        )

    @property
    def worth(self) -> float:
        """One figure for all of it, in which a kind that has fewer members counts for more."""
        common = self.tokens.bit_count() + self.merges.bit_count()
        rare = 10 * self.features.bit_count() + 100 * len(self.clauses)
        return self.characters.bit_count() / 10 + common + rare

    def fill(self, coverage: Coverage) -> Coverage:
        """Return `coverage` with its totals, and with what has been reached."""
        counts = {"tokens": self.tokens, "merges": self.merges, "code points": self.characters}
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
        return json.dumps({**packed, "clauses": sorted(self.clauses)})

    @classmethod
    def from_json(cls, text: str) -> "CoverageBits":
        data = json.loads(text)
        tokens, merges, characters, features = (
            int.from_bytes(zlib.decompress(base64.b64decode(data[name])), "little")
            for name in _BIT_SETS
        )
        return cls(tokens, merges, characters, features, frozenset(data["clauses"]))
