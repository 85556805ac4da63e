"""A twin of `Matcher` on the standard library's engine, which is several times quicker.

That engine cannot be stopped, so it gets only work with a known bound: a pattern with few ways to
backtrack, on text in which nothing that the pattern repeats runs long.
"""

import re
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from tokspec.impl.patterns.pattern import Matcher
from tokspec.impl.patterns.syntax import Part
from tokspec.impl.unicode.charset import ASCII, CharSet

MOST_LOOPS = 2
MOST_WAYS = 32
BLOCK = 128
"""A run of twice this length covers a whole block that starts at a multiple of it."""

_REPEAT = re.compile(r"(?:[?*+]|\{(\d+)(,?)(\d*)\})\??")
_OPENINGS = ("(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>")


def _loops(parts: tuple[Part, ...]) -> list[CharSet] | None:
    """Return the sets that the pattern repeats without limit, or None if it is not tame."""
    # Of each open group: the ways and loops of its finished alternatives, then of the current one.
    groups = [[0, 0, 1, 0]]
    repeated: list[CharSet] = []
    ways = 1
    for before, part in pairwise(("", *parts, "|")):
        group = groups[-1]
        if isinstance(part, CharSet) or part in (r"\A", r"\Z"):
            ways = 1
        elif part in _OPENINGS:
            groups.append([0, 0, 1, 0])
        elif part in ("|", ")"):
            if group[2] > MOST_WAYS or group[3] > MOST_LOOPS:
                return None
            group[:] = group[0] + group[2], max(group[1], group[3]), 1, 0
            if part == ")":
                ways, loops = groups.pop()[:2]
                groups[-1][2] *= ways
                groups[-1][3] += loops
        elif not (repeat := _REPEAT.fullmatch(part)):
            return None
        elif part[0] == "?":
            group[2] = group[2] // ways * (ways + 1)
        elif not isinstance(before, CharSet):
            return None
        elif part[0] in "*+" or (repeat[2] and not repeat[3]):
            group[3] += 1
            repeated.append(before)
        else:
            group[2] *= int(repeat[3] or repeat[1]) - int(repeat[1]) + 1
    return repeated


class TameMatcher:
    def __init__(self, matcher: Matcher, loops: list[CharSet]) -> None:
        self.parts = ["(?:" if part == "(" else part for part in matcher.fragment.parts]
        self.matcher, self.loops = matcher, list(dict.fromkeys(loops))
        self.in_letters = re.compile(f"({''.join(map(matcher.spell, self.parts))})")

    @cached_property
    def in_ascii(self) -> re.Pattern[str]:
        spelled = (p if isinstance(p, str) else (p & ASCII).as_regex() for p in self.parts)
        return re.compile(f"({''.join(spelled)})")

    @cached_property
    def long_run(self) -> re.Pattern[str]:
        runs = (f"{self.matcher.spell(loop)}{{{BLOCK}}}" for loop in self.loops)
        return re.compile("|".join(runs) or "(?!)")

    def split(self, text: str, kept: slice) -> list[str] | None:
        """Return some of the text before, of, between and after the matches, without the empty.

        Return None if it is not safe to run.
        """
        if len(text) < 2 * BLOCK and text.isascii():
            return [*filter(None, self.in_ascii.split(text)[kept])]
        subject = text.translate(self.matcher.letters or "")
        if len(text) >= 2 * BLOCK:
            if any(self.long_run.match(subject, at) for at in range(0, len(text), BLOCK)):
                return None
            if text.isascii():
                return [*filter(None, self.in_ascii.split(text)[kept])]
        parts = self.in_letters.split(subject)
        if kept.step:
            spans = [*pairwise(accumulate(map(len, parts), initial=0))][kept]
            return [text[start:end] for start, end in spans if start < end]
        end = 0
        return [text[end : (end := end + length)] for length in map(len, filter(None, parts))]


@lru_cache(maxsize=64)
def tame(matcher: Matcher) -> TameMatcher | None:
    loops = None if matcher.nullable else _loops(matcher.fragment.parts)
    try:
        return None if loops is None else TameMatcher(matcher, loops)
    except re.error:  # a look-behind whose length varies
        return None
