"""A fast version of `MergeBpe`'s loop that works on ids, and so never builds or hashes a string."""

from collections.abc import Callable, Iterable
from typing import Any

from tokspec.impl.fast import tables
from tokspec.impl.models.bpe import MergeBpe

Merge = Callable[[Iterable[Any], Any], list[int]]
"""Takes symbols and a table of their ids, such as bytes and a list, and returns the merged ids."""

PIECES_BEFORE_A_TABLE = 200
_MERGES_PER_PIECE = 20
_MOST_IDS_PER_TOKEN = 4
_NEVER = 1 << 29
_END = -1


class WhenWorthIt:
    """Holds `merge_of(model)` once there have been enough pieces to repay its pass over merges."""

    def __init__(self, model: MergeBpe) -> None:
        self.model = model
        self.merge: Merge | None = None
        self.pieces_left = max(PIECES_BEFORE_A_TABLE, len(model.merges) // _MERGES_PER_PIECE)

    def count_piece(self) -> None:
        self.pieces_left -= 1
        if not self.pieces_left:
            self.merge = merge_of(self.model)


@tables.table
def merge_of(model: MergeBpe) -> Merge | None:
    """Return None unless each merge has a rank of its own, and ids for its parts and its result."""
    ids, merges = model.ids, model.merges
    size = max(ids.values(), default=0) + 1
    is_shared = len({*ids.values()}) < len(ids) or len({*merges.values()}) < len(merges)
    if is_shared or size > _MOST_IDS_PER_TOKEN * len(ids):
        return None
    no_ranks: dict[int, int] = {}
    after, made = [no_ranks] * size, []
    try:
        for rank, (left, right) in enumerate(sorted(merges, key=merges.__getitem__)):
            if (ranks := after[ids[left]]) is no_ranks:
                ranks = after[ids[left]] = {}
            ranks[ids[right]] = rank
            made.append(ids[left + right])
    except KeyError:
        return None

    def merge(symbols: Iterable[Any], symbol_ids: Any) -> list[int]:
        # On lists this short, plain loops are quicker than `map` and `min`.
        parts, ranks, following = [], [], no_ranks  # a rank is of a part with the one before it
        for symbol in symbols:
            id = symbol_ids[symbol]
            parts.append(id)
            ranks.append(following.get(id, _NEVER))
            following = after[id]
        parts.append(_END)
        ranks.append(_NEVER)
        while True:
            best = _NEVER
            for rank in ranks:
                if rank < best:
                    best = rank
            if best == _NEVER:
                parts.pop()
                return parts
            at = ranks.index(best)
            del parts[at], ranks[at]
            joined = parts[at - 1] = made[best]
            if at > 1:
                ranks[at - 1] = after[parts[at - 2]].get(joined, _NEVER)
            ranks[at] = after[joined].get(parts[at], _NEVER)

    return merge
