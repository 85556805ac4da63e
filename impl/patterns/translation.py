"""Carry a pattern's meaning between fancy-regex and Oniguruma's syntax."""

import re
from contextlib import suppress

from tokspec.impl.errors import UnsupportedError, brief
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.syntax import Part, classes_in_fancy_regex
from tokspec.impl.unicode.charset import SCALARS
from tokspec.spec import implements

_ATOM = r"(?:\\[pP]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|.)"
_ATOM_AND_POSSESSIVE_COUNT = re.compile(rf"({_ATOM})(?:(\{{[0-9,]+\}})\+)?", re.DOTALL)


@implements("PAT-4")
def to_oniguruma(pattern: Pattern) -> str:
    """Keep the author's spelling where it parses to the same; else write every class out."""
    if pattern.dialect == "oniguruma":
        return pattern.source
    mended = _with_flag_groups(_ATOM_AND_POSSESSIVE_COUNT.sub(_mend, pattern.source))
    with suppress(UnsupportedError):
        if Pattern(mended).parsed == pattern.parsed and "(?P<" not in mended:
            return mended
    spelled = _with_flag_groups("".join(map(_spell, pattern.parsed.parts)))
    try:
        return Pattern(spelled).source
    except UnsupportedError:
        raise UnsupportedError(
            f"the pattern {brief(pattern.source)} cannot be written in Oniguruma's syntax"
        ) from None


@implements("PAT-2", "PAT-3")
def with_fancy_classes(pattern: Pattern) -> Pattern:
    """Return what tokenizers 1.x makes of Oniguruma's syntax, which it runs on fancy-regex.

    POSIX classes are ASCII, and `(?i)` reaches into `\\p`.
    """
    source = pattern.source
    if pattern.dialect == "oniguruma":
        for start, end, members in reversed(classes_in_fancy_regex(source)):
            in_brackets = source[start] == "["
            spelled = _spell(members) if in_brackets else f"(?-i:{_spell(members)})"
            source = source[:start] + spelled + source[end:]
    return Pattern(source, pattern.dialect, pattern.unicode)


def _with_flag_groups(source: str) -> str:
    """Oniguruma refuses `(?:^|a)?`, but not if the group sets a flag, even to what it was."""
    return source.replace("(?:", "(?-x:") if ")?" in source else source


def _mend(found: re.Match[str]) -> str:
    if found[2]:
        return f"(?>{found[1]}{found[2]})"
    return {"^": r"\A", "$": r"\z"}.get(found[1], found[1])


def _spell(part: Part) -> str:
    if isinstance(part, str):
        part = re.sub(r"^(\{\d+\})\?$", r"\1", part.replace(r"\Z", r"\z"))
        return re.sub(r"\\g<(\d)>", r"\\\1", part)
    ranges = "".join(rf"\x{{{low:X}}}-\x{{{high:X}}}" for low, high in (part & SCALARS).ranges())
    return f"[{ranges}]" if ranges else r"[^\s\S]"
