"""The four Unicode normalization forms (UAX #15) at a chosen Unicode version.

Unicode never changes how an assigned character normalizes. So one table serves every version: a
character that is newer than the version is simply left alone, and nothing reorders or composes
across it.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple, TypeVar

from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import BMP, CharSet

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]
FORMS: tuple[Form, ...] = ("NFC", "NFD", "NFKC", "NFKD")
_STDLIB = "14.0"  # the oldest data that a supported Python ships
# The standard library reorders marks by insertion sort, which is quadratic on a long run.
_LONGEST_STDLIB_RUN = 256


class Part(NamedTuple):
    """One character of a full decomposition."""

    character: str
    combining_class: int
    source: int
    """The index of the character that was decomposed."""
    is_first: bool


_Classed = TypeVar("_Classed", bound=tuple[str, int] | Part)


def normalize(form: Form, text: str, version: str) -> str:
    """Return `text` in `form`, as Unicode `version` defines it."""
    if text.isascii():
        return text
    if _recent(version).search(text):
        return normalize_by_tables(form, text, version)
    if unicodedata.is_normalized(form, text):
        return text  # then so is every part of it
    if len(text) >= _LONGEST_STDLIB_RUN and _long_run().search(text):
        return normalize_by_tables(form, text, version)
    runs = _too_new(version).split(text)
    runs[::2] = [unicodedata.normalize(form, run) for run in runs[::2]]
    return "".join(runs)


def normalize_by_tables(form: Form, text: str, version: str) -> str:
    """The algorithm in full; `normalize` hands to the standard library what that knows."""
    known = ucd.assigned(version)
    decomposed = "".join(_decompose(c, "K" in form) if c in known else c for c in text)
    ordered = _reorder([(c, combining_class(c) if c in known else 0) for c in decomposed])
    if form.endswith("D"):
        return "".join(character for character, _ in ordered)
    return _compose(ordered, known)


def parts(form: Form, text: str, version: str) -> list[list[Part]]:
    """Return what each character of the normalized text is made of."""
    known = ucd.assigned(version)
    decomposed = {
        old: [(c, combining_class(c) if c in known else 0) for c in _decompose(old, "K" in form)]
        if old in known
        else [(old, 0)]
        for old in set(text)
    }
    ordered = _reorder(
        [
            Part(character, its_class, at, is_first=not place)
            for at, old in enumerate(text)
            for place, (character, its_class) in enumerate(decomposed[old])
        ]
    )
    starters: dict[int, int] = {}
    if form.endswith("C"):
        _compose([part[:2] for part in ordered], known, starters.__setitem__)
    made_of: list[list[Part]] = []
    for at, part in enumerate(ordered):
        if at in starters:
            made_of[starters[at]].append(part)
        else:
            made_of.append([part])
    return made_of


def combining_class(character: str) -> int:
    recent: int | None = ucd.tables()["recent_combining"].get(f"{ord(character):X}")
    return recent or unicodedata.combining(character)


def _decomposition(character: str) -> list[str]:
    recent: str | None = ucd.tables()["recent_decomposition"].get(f"{ord(character):X}")
    return (recent or unicodedata.decomposition(character)).split()


def _decompose(character: str, compatibility: bool) -> str:
    if "\uac00" <= character <= "\ud7a3":
        return unicodedata.normalize("NFD", character)
    fields = _decomposition(character)
    if not fields or (fields[0].startswith("<") and not compatibility):
        return character
    inner = (chr(int(field, 16)) for field in fields if not field.startswith("<"))
    return "".join(_decompose(each, compatibility) for each in inner)


def _reorder(characters: list[_Classed]) -> list[_Classed]:
    ordered: list[_Classed] = []
    marks: list[_Classed] = []
    for item in characters:
        if item[1]:
            marks.append(item)
        else:
            ordered += [*sorted(marks, key=lambda mark: mark[1]), item]
            marks = []
    return ordered + sorted(marks, key=lambda mark: mark[1])


def _compose(
    characters: list[tuple[str, int]],
    known: CharSet,
    observe: Callable[[int, int], None] | None = None,
) -> str:
    """`observe` is told the index of each character that joins a starter, and the starter's."""
    out: list[str] = []
    starter, last_class = -1, 0
    for at, (character, its_class) in enumerate(characters):
        if starter >= 0 and (starter == len(out) - 1 or last_class < its_class):
            composite = compositions().get(out[starter] + character)
            if composite and composite in known:
                out[starter] = composite
                if observe:
                    observe(at, starter)
                continue
        if its_class == 0:
            starter = len(out)
        last_class = its_class
        out.append(character)
    return "".join(out)


@cache
def compositions() -> dict[str, str]:
    """Return every pair that composes, with what it composes to."""
    excluded = CharSet.parse(ucd.tables()["composition_excluded"])
    pairs = {}
    for character in ucd.category("L M S", ucd.NEWEST) & CharSet((0, 0x20000)):
        if "\uac00" <= character <= "\ud7a3":
            jamo = unicodedata.normalize("NFD", character)
            pairs[unicodedata.normalize("NFC", jamo[:-1]) + jamo[-1]] = character
        elif len(fields := _decomposition(character)) == 2 and not fields[0].startswith("<"):
            if character not in excluded:
                pairs["".join(chr(int(field, 16)) for field in fields)] = character
    return pairs


@cache
def _too_new(version: str) -> re.Pattern[str]:
    # Only assigned characters can be changed by a later version; any other is inert everywhere.
    return re.compile(f"({(ucd.assigned() - ucd.assigned(version)).scanner.pattern})")


@cache
def _recent(version: str) -> re.Pattern[str]:
    recent = ucd.assigned(version) - ucd.assigned(_STDLIB)
    return recent.scanner if recent else re.compile(r"\A(?!)")


@cache
def _long_run() -> re.Pattern[str]:
    marks = ucd.category("M", ucd.NEWEST) & BMP
    run = marks | CharSet.parse("FF9E-FF9F 10000-1FFFF")
    return re.compile(f"{run.as_regex()}{run.as_regex()}{{{_LONGEST_STDLIB_RUN - 1}}}")
