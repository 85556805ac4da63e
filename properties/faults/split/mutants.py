"""Split patterns that differ from a given one by a single typical mistake."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

_ITEM = re.compile(
    r"\\[pPx]\{[^}]*\}|\\.|\(\?[a-z]*:|\(\?<?[=!>]|\[\^?|\{[\d,]+\}\+?|[?*+][+?]?|.", re.S
)
_COUNTS = {"?": ["", "*"], "*": ["", "?", "+"], "+": ["", "*"]}
_SLIPS = {" ": [r"\s"], r"\s": [" "], r"\p{L}": [r"\w"], "(?!": ["(?="]}
_PHRASES = [(r"(?!\S)", r"(?=\s)"), (r"[^\r\n\p{L}\p{N}]?", " ?"), (r"|\p{N}", r"| ?\p{N}")]
_LONGEST_SOURCE = 600


@lru_cache(maxsize=16)
def of(source: str) -> list[tuple[str, str]]:
    """Return each variant with a description. Some are not patterns at all."""
    items = _ITEM.findall(source) if len(source) <= _LONGEST_SOURCE else []
    found = dict([*_in_items(items), *_in_alternatives(items)][::-1])
    return [(mutant, what) for mutant, what in found.items() if mutant != source][::-1]


def _in_items(items: list[str]) -> Iterator[tuple[str, str]]:
    def change(start: int, end: int, new: str) -> tuple[str, str]:
        before, old, after = ("".join(p) for p in (items[:start], items[start:end], items[end:]))
        near = "".join(items[max(start - 3, 0) : start]), "".join(items[end : end + 2])
        return before + new + after, f"`{old.join(near)}` is read as `{new.join(near)}`"

    opened: list[int] = []
    atom = 0
    for at, item in enumerate(items):
        in_brackets = bool(opened) and items[opened[-1]].startswith("[")
        if item.startswith("[") or (item.startswith("(") and not in_brackets):
            opened.append(at)
            yield from (change(at, at + 1, new) for new in _SLIPS.get(item, ()))
        elif opened and item == ("]" if in_brackets else ")"):
            atom = opened.pop()
        elif in_brackets:
            yield change(at, at + 1, "")
        elif item[0] in _COUNTS:
            yield from (change(at, at + 1, count) for count in _COUNTS[item[0]])
            yield change(atom, at + 1, "")
        else:
            atom = at
            yield from (change(at, at + 1, new) for new in _SLIPS.get(item, ()))
    for twice in (r"\r", r"\n"):
        yield "".join(item for item in items if item != twice), f"every `{twice}` is left out"
    for old, new in _PHRASES:
        yield "".join(items).replace(old, new), f"`{old}` is read as `{new}`"


def _in_alternatives(items: list[str]) -> Iterator[tuple[str, str]]:
    groups: list[list[int]] = [[-1]]
    brackets = 0
    for at, item in enumerate([*items, ")"]):
        brackets += item.startswith("[") - (item == "]" and brackets > 0)
        if not brackets and item.startswith("("):
            groups.append([at])
        elif not brackets and item == "|":
            groups[-1].append(at)
        elif not brackets and item == ")" and groups:
            yield from _without_each(items, [*groups.pop(), at])


def _without_each(items: list[str], edges: list[int]) -> Iterator[tuple[str, str]]:
    opening, closing = "".join(items[: edges[0] + 1]), "".join(items[edges[-1] :])
    parts = ["".join(items[low + 1 : high]) for low, high in pairwise(edges)]
    for at, part in enumerate(parts if len(parts) > 1 else []):
        rest = parts[:at] + parts[at + 1 :]
        yield opening + "|".join(rest) + closing, f"the alternative `{part}` is missing"
        if at and not part.startswith("'"):
            rest.insert(at - 1, part)
            yield opening + "|".join(rest) + closing, f"`{part}` is tried too early"
    if others := [part for part in parts if "'" not in part[:6]]:
        yield opening + "|".join(others) + closing, "the contractions are missing"
