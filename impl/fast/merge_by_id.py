"""A fast version of `MergeBpe`'s loop that works on ids, and so never builds or hashes a string."""

from collections.abc import Callable
from itertools import repeat

from tokspec.impl.fast import tables
from tokspec.impl.models.bpe import MergeBpe

_NEVER = 1 << 29
_END = -1


@tables.table
def merge_of(model: MergeBpe) -> Callable[[list[int]], list[int]] | None:
    """Return a function that merges a list of ids in place.

    Return None unless each merge has a rank of its own, and ids for its parts and its result.
    """
    ids, made = model.ids, {}
    no_ranks: dict[int, int] = {}
    after = dict.fromkeys((*ids.values(), _END), no_ranks)
    try:
        for (left, right), rank in model.merges.items():
            if (ranks := after[ids[left]]) is no_ranks:
                ranks = after[ids[left]] = {}
            ranks[ids[right]] = rank
            made[rank] = ids[left + right]
    except KeyError:
        return None
    if len(made) < len(model.merges) or len(after) <= len(ids) or max(made, default=0) >= _NEVER:
        return None
    ranks_after, rank_in, never = after.__getitem__, dict[int, int].get, repeat(_NEVER)

    def merge(parts: list[int]) -> list[int]:
        parts.append(_END)
        ranks = [*map(rank_in, map(ranks_after, parts), parts[1:], never)]
        while (best := min(ranks)) < _NEVER:
            at = ranks.index(best)
            joined = parts[at] = made[best]
            del parts[at + 1], ranks[at]
            if at:
                ranks[at - 1] = after[parts[at - 1]].get(joined, _NEVER)
            ranks[at] = after[joined].get(parts[at + 1], _NEVER)
        parts.pop()
        return parts

    return merge
