"""A fast version of `merging.merge` that takes O(n log n) time instead of O(n²).

Joining two parts changes only the pairs on either side of them, so the other ranks are kept.
Short pieces keep them in a list, where `min` is cheapest; long ones in a heap. A long run
of a few symbols is first shortened in whole passes.
"""

from array import array
from collections import defaultdict
from heapq import heappop, heappush
from itertools import product
from math import inf
from sys import intern

from tokspec.impl.models.merging import Rules

LONGEST_LIST = 96
_FEW_KINDS = 6
_PARTS_PER_MERGE = 16
"""A pass that makes fewer merges does not pay for itself."""


def merge(parts: list[str], rules: Rules) -> list[str]:
    if len(parts) < 2:
        return parts
    if len(parts) > LONGEST_LIST and len(kinds := set(parts)) <= _FEW_KINDS:
        parts, is_done = _merge_in_passes(parts, kinds, rules)
        if is_done:
            return parts
    return (_merge_in_list if len(parts) <= LONGEST_LIST else _merge_in_heap)(list(parts), rules)


def _merge_in_passes(parts: list[str], kinds: set[str], rules: Rules) -> tuple[list[str], bool]:
    """Make the best merge everywhere in a repetitive piece, while nothing could come in between.

    Say too whether no merge is left. Each kind of part is one letter, so a pass is a `replace`.
    """
    letters = {kind: chr(at) for at, kind in enumerate(kinds)}
    text, is_done = "".join(map(letters.__getitem__, parts)), False
    while len(text) > LONGEST_LIST and len(kinds) <= _FEW_KINDS:
        present = ((a, b) for a, b in product(kinds, repeat=2) if letters[a] + letters[b] in text)
        ranks = {pair: rank for pair in present if (rank := rules.rank(*pair)) is not None}
        if is_done := not ranks:
            break
        left, right = first = min(ranks, key=ranks.__getitem__)
        old = letters[left] + letters[right]
        if text.count(old) * _PARTS_PER_MERGE < len(text):
            break
        joined = rules.join(left, right)
        new = (pair for other in (*kinds, joined) for pair in ((joined, other), (other, joined)))
        rivals = (rules.rank(*pair) for pair in {*ranks, *new} - {first})
        if joined in first or any(rank is not None and rank <= ranks[first] for rank in rivals):
            break
        text = text.replace(old, letters.setdefault(joined, chr(len(letters))))
        kinds = {kind for kind, letter in letters.items() if letter in text}
    kind_of = {letter: kind for kind, letter in letters.items()}
    return [*map(kind_of.__getitem__, text)], is_done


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
    while queue:
        best = queue[0]
        waiting = places[best]
        while waiting and queue[0] == best:
            at = heappop(waiting)
            if ranks[at] != best:
                continue  # one of the two parts has since been joined to something else
            gone = after[at]
            parts[at] = intern(join(parts[at], parts[gone]))
            parts[gone], ranks[gone], ranks[at] = "", None, None
            right = after[at] = after[gone]
            before[right] = at
            for left in (before[at], at):
                if left >= 0 and after[left] < count:
                    found = ranks[left] = rank(parts[left], parts[after[left]])
                    if found is not None:
                        if found not in places:
                            heappush(queue, found)
                        heappush(places[found], left)
        if queue[0] == best:
            del places[heappop(queue)]
    return [part for part in parts if part]
