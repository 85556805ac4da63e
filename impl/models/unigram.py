"""Unigram: the segmentation whose scores sum highest."""

from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import ClassVar, Literal

from tokspec.impl.models.base import Located, Model
from tokspec.impl.models.merging import Merge
from tokspec.spec import implements

UNK_PENALTY = 10.0
REBASE_BEYOND = 100_000.0


def float32(value: float) -> float:
    return array("f", [value])[0]


@dataclass(frozen=True)
class Unigram(Model):
    """The model that picks the segmentation with the highest sum of scores."""

    kind: ClassVar[str] = "Unigram"
    clause: ClassVar[str] = "UNIGRAM-1"
    scores: Mapping[str, float] = field(repr=False)
    """The tokens that text can produce."""
    unk_score: float
    byte_fallback: bool = False
    float_bits: Literal[32, 64] = 64

    @cached_property
    def prefixes(self) -> frozenset[str]:
        """Every proper prefix of a token: the search from one place ends when it leaves these."""
        found: set[str] = set()
        longer: Iterable[str] = self.scores
        while longer := {token[:-1] for token in longer} - found:
            found |= longer
        return frozenset(found - {""})

    def encode(self, piece: str, merge: Merge) -> list[int]:
        return self.ids_of(self.best_path(piece))

    def locate(self, piece: str, merge: Merge, *, exact: bool) -> list[Located]:
        path = self.best_path(piece)
        return self.locate_parts(path, self._is_unknown, self.ids_of, by_byte=exact)

    @implements("UNIGRAM-2")
    def ids_of(self, path: list[str]) -> list[int]:
        ids: list[int] = []
        for unknown, run in groupby(path, key=self._is_unknown):
            if not unknown:
                ids += [self.ids[token] for token in run]
            elif (text := "".join(run)) in self.scores:
                ids.append(self.ids[text])
            elif self.byte_fallback and (fallback := self.byte_tokens(text)):
                ids += [self.ids[token] for token in fallback]
            else:
                ids.append(self.unk_id(text))
        return ids

    def _is_unknown(self, part: str) -> bool:
        return part == self.unk or part not in self.scores

    @implements("UNIGRAM-1", "UNIGRAM-3")
    def best_path(self, piece: str) -> list[str]:
        scores, prefixes, size = self.scores, self.prefixes, len(piece)
        narrow = self.float_bits == 32
        # Storing a sum in an array rounds it to the array's width.
        best = array("f" if narrow else "d", bytes(self.float_bits // 8 * (size + 2)))
        came_from = [-1] * (size + 1)
        reached = 0
        for start in range(size):
            if narrow and abs(base := best[start]) > REBASE_BEYOND:
                for at in range(start, reached + 1):
                    best[at] -= base
            so_far = best[start]
            for end in range(start + 1, size + 1):
                text = piece[start:end]
                score = scores.get(text, self.unk_score if end == start + 1 else None)
                if score is not None:
                    best[-1] = so_far + score
                    if came_from[end] < 0 or self.beats(best[-1], best[end]):
                        best[end], came_from[end] = best[-1], start
                        if text not in scores:
                            self.unk_id(text)  # needed even if the best path goes another way
                if text not in prefixes:
                    break
            reached = max(reached, end)
        path, end = [], size
        while end:
            path.append(piece[came_from[end] : end])
            end = came_from[end]
        return path[::-1]

    def beats(self, challenger: float, holder: float) -> bool:
        return challenger > holder
