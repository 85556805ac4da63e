"""A twin of `merging.merge` that takes O(n log n) time instead of O(n²).

Joining two parts changes only the pairs on either side of them, so the other ranks are kept.
Short pieces keep them in a list, where `min` is cheapest; long ones in a heap.
"""

from heapq import heapify, heappop, heappush
from math import inf

from tokspec.impl.models.merging import Rules

LONGEST_LIST = 48


def merge(parts: list[str], rules: Rules) -> list[str]:
    if len(parts) < 2:
        return parts
    return (_merge_in_list if len(parts) <= LONGEST_LIST else _merge_in_heap)(list(parts), rules)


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
    before, after = list(range(-1, count)), list(range(1, count + 1))
    ranks = [*map(rank, parts, parts[1:]), None]
    heap = [(found, at) for at, found in enumerate(ranks) if found is not None]
    heapify(heap)
    while heap:
        best, at = heappop(heap)
        if ranks[at] != best:
            continue  # one of the two parts has since been joined to something else
        gone = after[at]
        joined = parts[at] = join(parts[at], parts[gone])
        parts[gone], ranks[gone] = "", None
        right = after[at] = after[gone]
        before[right] = at
        found = ranks[at] = rank(joined, parts[right]) if right < count else None
        if found is not None:
            heappush(heap, (found, at))
        if (left := before[at]) >= 0:
            found = ranks[left] = rank(parts[left], joined)
            if found is not None:
                heappush(heap, (found, left))
    return [part for part in parts if part]
