"""A fast version of `Matcher` on the standard library's engine, which is several times quicker.

That engine cannot be stopped, so it gets only work with a known bound: a pattern with few ways to
backtrack, on text in which nothing that the pattern repeats runs long.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from itertools import pairwise, repeat

from tokspec.impl.patterns.pattern import Matcher
from tokspec.impl.patterns.syntax import Part
from tokspec.impl.unicode.charset import ANY, BMP, CharSet

Cut = Callable[[str], list[str]]

MOST_LOOPS = 2
MOST_WAYS = 32
BLOCK = 128
"""A run of twice this length covers a whole block that starts at a multiple of it."""
WORTH_COMPILING = 20_000
"""In characters. Diagnosis tries hundreds of patterns on a few short texts each."""

_FEW_RANGES = 40
_CHARACTERS_PER_CALL = 10
_REPEAT = re.compile(r"(?:[?*+]|\{(\d+)(,?)(\d*)\})\??")
_OPENINGS = ("(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>")
_beyond_bmp = (~BMP).scanner.search


def _loops(parts: tuple[Part, ...]) -> list[CharSet] | None:
    """Return the sets that the pattern repeats without limit, or None if it may backtrack badly."""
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
        elif not (count := _REPEAT.fullmatch(part)):
            return None
        elif part[0] == "?":
            group[2] = group[2] // ways * (ways + 1)
        elif not isinstance(before, CharSet):
            return None
        elif part[0] in "*+" or (count[2] and not count[3]):
            group[3] += 1
            repeated.append(before)
        else:
            group[2] *= int(count[3] or count[1]) - int(count[1]) + 1
    return repeated


class _Spelling:
    """The pattern, and a search for a long run of what it repeats, with its sets as `spell` has."""

    def __init__(
        self, parts: tuple[Part, ...], loops: list[CharSet], spell: Callable[[Part], str]
    ) -> None:
        uncaptured = ("(?:" if part == "(" else spell(part) for part in parts)
        compiled = re.compile(f"({''.join(uncaptured)})")
        self.split, self.matches = compiled.split, compiled.findall
        runs = (f"{spell(loop)}{{{BLOCK}}}" for loop in dict.fromkeys(loops))
        self.long_run = cache(partial(re.compile, "|".join(runs) or "(?!)"))

    def has_long_run(self, text: str) -> bool:
        return any(map(self.long_run().match, repeat(text), range(0, len(text), BLOCK)))


class StdlibMatcher:
    """Runs on the matcher's letters at first, and on text as it is once that pays for compiling.

    The engine tests a class in one step within the BMP, and range by range beyond it. So a pattern
    with many ranges there goes on using letters for text that goes beyond.
    """

    def __init__(self, matcher: Matcher, loops: list[CharSet]) -> None:
        self.parts, self.loops, self.letters = matcher.fragment.parts, loops, matcher.letters or ""
        self.in_letters = _Spelling(self.parts, loops, matcher.spell)
        self.as_it_is: _Spelling | None = None
        self.is_wide = False
        self.work = 0

    def _compile(self) -> None:
        beyond = (part - BMP for part in self.parts if isinstance(part, CharSet))
        self.is_wide = any(len(one.edges) > 2 * _FEW_RANGES for one in beyond)
        reach = BMP if self.is_wide else ANY

        def spell(part: Part) -> str:
            return part if isinstance(part, str) else (part & reach).as_regex()

        self.as_it_is = _Spelling(self.parts, self.loops, spell)

    def splitter(self, kept: slice, otherwise: Cut) -> Cut:
        """Return a function from text to some of what is before, in, between and after the matches.

        It leaves out what is empty, and hands to `otherwise` a text on which it is not safe to run.
        """
        # Most patterns match all of every text, and finding matches is twice as quick as splitting.
        expects_no_gaps = kept == slice(None)

        def texts(text: str) -> list[str]:
            nonlocal expects_no_gaps
            direct = self.as_it_is
            if not direct or (self.is_wide and not text.isascii() and _beyond_bmp(text)):
                return self._by_letters(text, kept, otherwise)
            if len(text) >= 2 * BLOCK and direct.has_long_run(text):
                return otherwise(text)
            if expects_no_gaps:
                if "".join(matches := direct.matches(text)) == text:
                    return matches
                expects_no_gaps = False
            return [*filter(None, direct.split(text)[kept])]

        return texts

    def _by_letters(self, text: str, kept: slice, otherwise: Cut) -> list[str]:
        self.work += len(text) + _CHARACTERS_PER_CALL
        if self.work > WORTH_COMPILING and not self.as_it_is:
            self._compile()
        subject = text.translate(self.letters)
        if len(text) >= 2 * BLOCK and self.in_letters.has_long_run(subject):
            return otherwise(text)
        parts = self.in_letters.split(subject)
        end = 0
        parts = [text[end : (end := end + length)] for length in map(len, parts)]
        return [*filter(None, parts[kept])]


@lru_cache(maxsize=64)
def on_stdlib(matcher: Matcher) -> StdlibMatcher | None:
    loops = None if matcher.nullable else _loops(matcher.fragment.parts)
    try:
        return None if loops is None else StdlibMatcher(matcher, loops)
    except re.error:  # a look-behind whose length varies
        return None
