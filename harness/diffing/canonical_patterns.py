"""A form in which split patterns that are spelled differently but cut alike are equal."""

from functools import cache

from tokspec.impl.formats.split_patterns import CONTRACTIONS, NO_WORD
from tokspec.impl.patterns.pattern import Matcher, Pattern
from tokspec.impl.patterns.syntax import Fragment, Part
from tokspec.impl.unicode.charset import SCALARS, CharSet

Alternative = tuple[Part, ...]
Alternatives = tuple[Alternative, ...]

_SYMBOLS = r" ?[^\s\p{L}\p{N}]"
EQUIVALENTS = (
    (r"'(?:[sdmt]|ll|ve|re)", r"'s|'t|'re|'ve|'m|'ll|'d"),
    (r"'(?i:[sdmt]|ll|ve|re)", CONTRACTIONS),
    (r"(?i)'s|'t|'re|'ve|'m|'ll|'d", CONTRACTIONS),
    (r" ?\p{L}++", r" ?\p{L}+"),
    (r" ?\p{N}++", r" ?\p{N}+"),
    (r"\p{N}{1,3}+", r"\p{N}{1,3}"),
    (rf"{NO_WORD}?+\p{{L}}+", rf"{NO_WORD}?\p{{L}}+"),
    (rf"{NO_WORD}?+\p{{L}}++", rf"{NO_WORD}?\p{{L}}+"),
    (rf"{_SYMBOLS}++", rf"{_SYMBOLS}+"),
    (rf"{_SYMBOLS}++[\r\n]*", rf"{_SYMBOLS}+[\r\n]*"),
    (rf"{_SYMBOLS}++[\r\n]*+", rf"{_SYMBOLS}+[\r\n]*"),
    (r"\s*[\r\n]", r"\s*[\r\n]+"),
    (r"\s++$|\s+(?!\S)", r"\s+(?!\S)"),
    (r"\s+(?!\S)|\s", r"\s+(?!\S)|\s+"),
)
"""Runs of alternatives in fancy-regex's syntax, each with one that matches the same everywhere."""

_DEPENDS_ON_CONTEXT = ("(?=", "(?!", "(?<", "(?>", "\\")


def alternatives(fragment: Fragment) -> Alternatives:
    found: list[list[Part]] = [[]]
    depth = 0
    for part in fragment.parts:
        if part == "|" and not depth:
            found.append([])
        elif part != "{1}":
            found[-1].append(part)
            depth += part.count("(") - part.count(")") if isinstance(part, str) else 0
    return tuple(map(tuple, found))


@cache
def _rewrites() -> list[tuple[Alternatives, ...]]:
    return [
        tuple(alternatives(Pattern(source, "fancy_regex").parsed) for source in pair)
        for pair in EQUIVALENTS
    ]


@cache
def canonical(fragment: Fragment) -> Alternatives:
    found = alternatives(fragment)
    for old, new in _rewrites():
        for at in range(len(found)):
            if found[at : at + len(old)] == old:
                found = found[:at] + new + found[at + len(old) :]
    return found


def of_pattern(pattern: Pattern) -> Alternatives:
    """A literal has nothing to rewrite, which saves parsing the equivalents."""
    return alternatives(pattern.parsed) if pattern.literal else canonical(pattern.parsed)


@cache
def leaves_no_gaps(fragment: Fragment) -> bool:
    """Say whether it is certain that every character of every text lies inside a match."""
    if fragment.nullable:
        return False
    matched = CharSet()
    for parts in canonical(fragment):
        if not any(isinstance(p, str) and p.startswith(_DEPENDS_ON_CONTEXT) for p in parts):
            # What matches a character alone also matches there whatever follows.
            matcher = Matcher(Fragment(parts))
            matched |= CharSet.union(k for k in matcher.kinds if matcher.spans(chr(k.edges[0])))
    return not (SCALARS - matched).edges
