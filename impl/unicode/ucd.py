"""Look-ups in the Unicode Character Database, at a version the caller names."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from tokspec.impl.unicode.charset import CharSet
from tokspec.spec import implements

VERSIONS = tuple("8.0 9.0 10.0 11.0 12.1 13.0 14.0 15.0 15.1 16.0 17.0 18.0".split())
NEWEST = VERSIONS[-1]
PATTERN_VERSION = "16.0"
WHITE_SPACE = "".join(CharSet.parse("9-D 20 85 A0 1680 2000-200A 2028-2029 202F 205F 3000"))


@implements("UNI-1")
@dataclass(frozen=True)
class Pins:
    """The Unicode version behind each table of one authority. No single version fits any."""

    normalization: str
    digits: str
    lowercase: str
    bert_cleanup: str
    punctuation: str
    marks: str


TOKENIZERS_0 = Pins(
    normalization="9.0",
    digits="17.0",
    lowercase="17.0",
    bert_cleanup="8.0",
    punctuation="8.0",
    marks="9.0",
)
TOKENIZERS_1 = Pins(
    normalization="17.0",
    digits="18.0",
    lowercase="18.0",
    bert_cleanup="8.0",
    punctuation="16.0",
    marks="9.0",
)


@cache
def tables() -> dict[str, Any]:
    data: dict[str, Any] = json.loads(files(__package__).joinpath("tables.json").read_bytes())
    return data


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


@cache
def _sets(table: str) -> dict[str, CharSet]:
    return {name: CharSet.parse(ranges) for name, ranges in tables()[table].items()}


def age(character: str) -> str | None:
    """Return the Unicode version that assigned `character`, or None if none has."""
    return next((version for version, found in _sets("age").items() if character in found), None)


@cache
def assigned(version: str = NEWEST) -> CharSet:
    limit = version_key(version)
    return CharSet.union(s for born, s in _sets("age").items() if version_key(born) <= limit)


@cache
def categories(version: str) -> dict[str, CharSet]:
    """Return every two-letter general category as it stood in `version`."""
    was = {n: CharSet.parse(r) for n, r in tables()["category_was"][version].items()}
    unchanged = assigned(version) - CharSet.union(was.values())
    found = {n: (s & unchanged) | was.get(n, CharSet()) for n, s in _sets("category").items()}
    return {**found, "Cn": ~assigned(version)}


@cache
def category(names: str, version: str = PATTERN_VERSION) -> CharSet:
    """Return the union of the categories in `names`, such as `L` or `Cc Cf`."""
    prefixes = tuple(names.split())
    return CharSet.union(s for name, s in categories(version).items() if name.startswith(prefixes))


def category_of(character: str, version: str = NEWEST) -> str:
    return next(name for name, found in categories(version).items() if character in found)


@cache
def scripts(version: str = PATTERN_VERSION) -> dict[str, CharSet]:
    return {name: CharSet.parse(ranges) for name, ranges in tables()["script"][version].items()}


def properties() -> dict[str, CharSet]:
    """Return the binary properties of Unicode 16."""
    return _sets("property")


def grapheme_classes() -> dict[str, CharSet]:
    """Return the grapheme break classes of Unicode 17."""
    return _sets("grapheme")


@cache
def word_characters(version: str = PATTERN_VERSION) -> CharSet:
    """Return `\\w` as Unicode's regex standard (UTS #18) defines it."""
    others = (properties()["Alphabetic"] | properties()["Join_Control"]) & assigned(version)
    return others | category("L M Nd Nl Pc", version)


@cache
def mapping(table: str) -> dict[str, str]:
    """Return `simple_fold` or `full_fold` (Unicode 16), or `lowercase` (the newest)."""
    return {
        chr(int(source, 16)): "".join(chr(int(point, 16)) for point in target.split())
        for source, target in tables()[table].items()
    }


@cache
def lowercase(version: str) -> dict[int, str]:
    """Return the context-free lowercase mapping of `version`, for `str.translate`."""
    known = assigned(version)
    return {
        ord(source): target
        for source, target in mapping("lowercase").items()
        if all(character in known for character in source + target)
    }
