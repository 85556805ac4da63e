"""The merge loop that every kind of BPE shares, written to be read."""

from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

from tokspec.spec import implements


class Rules(Protocol):
    """What tells one kind of BPE from another."""

    def rank(self, left: str, right: str) -> float | None:
        """Return the pair's place in the queue, lowest first, or None if it never joins."""

    def join(self, left: str, right: str) -> str: ...


Merge = Callable[[list[str], Rules], list[str]]
Observer = Callable[[str, str, float], None]


@implements("BPE-2")
def merge(parts: list[str], rules: Rules, observe: Observer | None = None) -> list[str]:
    """Return the parts left when no neighbours can be joined."""
    parts = list(parts)
    while candidates := _ranked_pairs(parts, rules):
        rank, at = min(candidates)  # (rank, position), so the leftmost wins a tie
        if observe:
            observe(parts[at], parts[at + 1], rank)
        parts[at : at + 2] = [rules.join(parts[at], parts[at + 1])]
    return parts


def _ranked_pairs(parts: list[str], rules: Rules) -> list[tuple[float, int]]:
    ranks = (rules.rank(left, right) for left, right in pairwise(parts))
    return [(rank, at) for at, rank in enumerate(ranks) if rank is not None]
