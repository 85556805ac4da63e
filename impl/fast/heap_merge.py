"""A fast version of `merging.merge` that takes O(n log n) time instead of O(n²).

Joining two parts changes only the pairs on either side of them, so the other ranks are kept.
Short pieces keep them in a list, where `min` is cheapest; long ones in a heap. A long run
of a few symbols is first shortened in whole passes.
"""

from array import array
from collections import Counter, defaultdict
from heapq import heappop, heappush
from itertools import pairwise
from math import inf
from sys import intern

from tokspec.impl.models.merging import Rules

LONGEST_LIST = 96
_FEW_KINDS = 6


def merge(parts: list[str], rules: Rules) -> list[str]:
    if len(parts) < 2:
        return parts
    while len(parts) > LONGEST_LIST and (fewer := _merge_in_one_pass(parts, rules)):
        parts = fewer
    return (_merge_in_list if len(parts) <= LONGEST_LIST else _merge_in_heap)(list(parts), rules)


def _merge_in_one_pass(parts: list[str], rules: Rules) -> list[str] | None:
    """Make the best merge everywhere in a repetitive piece, if nothing could come in between."""
    if len(kinds := set(parts)) > _FEW_KINDS:
        return None
    counts = Counter(pairwise(parts))
    ranks = {pair: rank for pair in counts if (rank := rules.rank(*pair)) is not None}
    left, right = first = min(ranks, key=ranks.__getitem__, default=("", ""))
    if counts[first] * 8 < len(parts):  # a pass has to pay for itself
        return None
    joined = rules.join(left, right)
    new = (pair for other in (*kinds, joined) for pair in ((joined, other), (other, joined)))
    rivals = (rules.rank(*pair) for pair in {*ranks, *new} - {first})
    if joined in first or any(rank is not None and rank <= ranks[first] for rank in rivals):
        return None
    fewer = [""]
    for part in parts:
        if part == right and fewer[-1] == left:
            fewer[-1] = joined
        else:
            fewer.append(part)
    return fewer[1:]


def _merge_in_list(parts: list[str], rules: Rules) -> list[str]:
    rank, join = rules.rank, rules.join
    ranks = [inf if found is None else found for found in map(rank, parts, parts[1:])]
    while ranks and (best := min(ranks)) != inf:
        at = ranks.index(best)
        joined = parts[at] = join(parts[at], parts.pop(at + 1))
        del ranks[at]
        if at:
            found = rank(parts[at - 1], joined)
            ranks[at - 1] = inf if found is None else found
        if at < len(ranks):
            found = rank(joined, parts[at + 1])
            ranks[at] = inf if found is None else found
    return parts


def _merge_in_heap(parts: list[str], rules: Rules) -> list[str]:
    rank, join, count = rules.rank, rules.join, len(parts)
    before, after = array("l", range(-1, count)), array("l", range(1, count + 1))
    ranks = [*map(rank, parts, parts[1:]), None]
    # A heap of the ranks, and for each a heap of its places: small ones, that stay in the cache.
    places: dict[float, list[int]] = defaultdict(list)
    for at, found in enumerate(ranks):
        if found is not None:
            places[found].append(at)
    queue = sorted(places)

    def offer(at: int, found: float | None) -> None:
        ranks[at] = found
        if found is not None:
            if found not in places:
                heappush(queue, found)
            heappush(places[found], at)

    while queue:
        best = queue[0]
        at = heappop(places[best])
        if not places[best]:
            del places[heappop(queue)]
        if ranks[at] != best:
            continue  # one of the two parts has since been joined to something else
        gone = after[at]
        joined = parts[at] = intern(join(parts[at], parts[gone]))
        parts[gone], ranks[gone] = "", None
        right = after[at] = after[gone]
        before[right] = at
        offer(at, rank(joined, parts[right]) if right < count else None)
        if (left := before[at]) >= 0:
            offer(left, rank(parts[left], joined))
    return [part for part in parts if part]
