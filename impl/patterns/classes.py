"""What the named character classes mean in each regex dialect."""

from functools import cache, lru_cache
from typing import Literal

from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import ANY, ASCII, CharSet
from tokspec.spec import implements

Dialect = Literal["oniguruma", "fancy_regex"]

SPACE = CharSet.of(ucd.WHITE_SPACE)
HEX_DIGITS = CharSet.parse("30-39 41-46 61-66")
_ASCII_POSIX = {
    "alnum": "30-39 41-5A 61-7A",
    "alpha": "41-5A 61-7A",
    "ascii": "0-7F",
    "blank": "9 20",
    "cntrl": "0-1F 7F",
    "digit": "30-39",
    "graph": "21-7E",
    "lower": "61-7A",
    "print": "20-7E",
    "punct": "21-2F 3A-40 5B-60 7B-7E",
    "space": "9-D 20",
    "upper": "41-5A",
    "word": "30-39 41-5A 5F 61-7A",
    "xdigit": "30-39 41-46 61-66",
}
_GROUP_NAMES = {
    "letter": "L",
    "casedletter": "Lu Ll Lt",
    "lc": "Lu Ll Lt",
    "mark": "M",
    "combiningmark": "M",
    "number": "N",
    "punctuation": "P",
    "symbol": "S",
    "separator": "Z",
    "other": "C",
    "unassigned": "Cn",
    "cn": "Cn",
}
_SCRIPT_CODES = {
    "hani": "han",
    "hira": "hiragana",
    "kana": "katakana",
    "hang": "hangul",
    "latn": "latin",
    "cyrl": "cyrillic",
    "grek": "greek",
    "arab": "arabic",
}


def _loose(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "").replace("-", "")


@implements("PAT-2")
def shorthand(letter: str, dialect: Dialect, version: str, *, in_brackets: bool) -> CharSet:
    """Return the set of `\\s`, `\\d`, `\\w` or `\\h`."""
    if letter == "w":
        return word(dialect, version, in_brackets=in_brackets)
    return {"s": SPACE, "d": ucd.category("Nd", version), "h": HEX_DIGITS}[letter]


@cache
def word(dialect: Dialect, version: str, *, in_brackets: bool = False) -> CharSet:
    if dialect == "fancy_regex":
        return ucd.word_characters(version)
    base = ucd.word_characters(version) - ucd.properties()["Join_Control"]
    # Outside brackets Oniguruma classifies Latin-1 by a separate table, which has these too.
    return base if in_brackets else base | CharSet.of("²³¹¼½¾")


def posix(name: str, dialect: Dialect, version: str) -> CharSet | None:
    """Return the set of `[:name:]`: ASCII in fancy-regex, Unicode in Oniguruma."""
    if name not in _ASCII_POSIX:
        return None
    if dialect == "fancy_regex" or name in ("ascii", "xdigit"):
        return CharSet.parse(_ASCII_POSIX[name])
    properties = ucd.properties()
    graph = ANY - SPACE - ucd.category("Cc Cn Cs", version)
    return {
        "alnum": properties["Alphabetic"] | ucd.category("Nd", version),
        "alpha": properties["Alphabetic"],
        "blank": ucd.category("Zs", version) | CharSet.of("\t"),
        "cntrl": ucd.category("Cc", version),
        "digit": ucd.category("Nd", version),
        "graph": graph,
        "lower": properties["Lowercase"],
        "print": graph | ucd.category("Zs", version),
        "punct": ucd.category("P S", version),
        "space": SPACE,
        "upper": properties["Uppercase"],
        "word": word(dialect, version, in_brackets=True),
    }[name]


@implements("PAT-2")
def named(name: str, dialect: Dialect, version: str) -> CharSet | None:
    """Return the set of `\\p{name}`, or None for a name we have no table for."""
    key = _loose(name)
    if dialect == "fancy_regex":
        for prefix in ("script=", "sc=", "generalcategory=", "gc="):
            key = key.removeprefix(prefix)
    elif key == "punct":
        return ucd.category("P", version)
    elif key in _ASCII_POSIX:
        return posix(key, dialect, version)
    if key in _category_names():
        return ucd.category(_category_names()[key], version)
    others = {"Any": ANY, "ASCII": ASCII, "Assigned": ucd.assigned(version)}
    for table in (others, ucd.scripts(), ucd.properties()):
        for candidate, found in table.items():
            if _loose(candidate) == _SCRIPT_CODES.get(key, key):
                return found if table is others else found & ucd.assigned(version)
    return None


@cache
def _category_names() -> dict[str, str]:
    names = dict(_GROUP_NAMES)
    for short, long in ucd.tables()["category_names"].items():
        names |= {_loose(short): short, _loose(long): short, short[0].lower(): short[0]}
    return names


@implements("PAT-3")
@lru_cache(maxsize=1024)
def case_closure(characters: CharSet) -> CharSet:
    """Add every character that has the same simple case folding as a member."""
    groups = [group for group in _fold_groups() if any(c in characters for c in group)]
    return characters | CharSet.of("".join(groups))


@cache
def _fold_groups() -> list[str]:
    groups: dict[str, str] = {}
    for source, target in ucd.mapping("simple_fold").items():
        groups[target] = groups.get(target, target) + source
    return list(groups.values())
