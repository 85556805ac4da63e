"""Rebuild impl/unicode/tables.json from the Unicode Character Database.

Needs node and npm, and `pip install unicodedata2==18.0.0 unicode-age==18.0.0.0`.
Usage: python scripts/build_unicode.py WORK_FOLDER
"""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import unicode_age
import unicodedata2

HERE = Path(__file__).resolve().parent
VERSIONS = "8.0 9.0 10.0 11.0 12.1 13.0 14.0 15.0 15.1 16.0 17.0 18.0".split()
SCRIPT_VERSIONS = ["9.0", "16.0"]
# Every supported Python has normalization data for at least this version.
OLDEST_STDLIB = (14, 0)
CATEGORIES = dict(
    pair.split("=")
    for pair in """Lu=Uppercase_Letter Ll=Lowercase_Letter Lt=Titlecase_Letter Lm=Modifier_Letter
    Lo=Other_Letter Mn=Nonspacing_Mark Mc=Spacing_Mark Me=Enclosing_Mark Nd=Decimal_Number
    Nl=Letter_Number No=Other_Number Pc=Connector_Punctuation Pd=Dash_Punctuation
    Ps=Open_Punctuation Pe=Close_Punctuation Pi=Initial_Punctuation Pf=Final_Punctuation
    Po=Other_Punctuation Sm=Math_Symbol Sc=Currency_Symbol Sk=Modifier_Symbol So=Other_Symbol
    Zs=Space_Separator Zl=Line_Separator Zp=Paragraph_Separator Cc=Control Cf=Format
    Cs=Surrogate Co=Private_Use""".split()
)
PROPERTIES = """ASCII_Hex_Digit Alphabetic Cased Dash Default_Ignorable_Code_Point Diacritic Emoji
    Emoji_Component Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation Extended_Pictographic
    Hex_Digit Ideographic Join_Control Lowercase Math Quotation_Mark Regional_Indicator
    Sentence_Terminal Terminal_Punctuation Unified_Ideograph Uppercase Variation_Selector
    White_Space""".split()


def dump(folder: Path, version: str, *names: str) -> Any:
    if not (folder / f"node_modules/@unicode/unicode-{version}.0").exists():
        package = f"@unicode/unicode-{version}.0"
        subprocess.run(["npm", "install", "--ignore-scripts", package], cwd=folder, check=True)
    command = ["node", str(HERE / "dump_ucd.mjs"), f"{version}.0", *names]
    return json.loads(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)


def spell(ranges: Iterable[list[int]]) -> str:
    return " ".join(f"{low:X}" if low == high else f"{low:X}-{high:X}" for low, high in ranges)


def grouped(values: dict[int, str]) -> dict[str, str]:
    """Turn {code point: value} into {value: ranges}."""
    groups: dict[str, list[list[int]]] = defaultdict(list)
    for point, value in sorted(values.items()):
        if groups[value] and groups[value][-1][1] == point - 1:
            groups[value][-1][1] = point
        else:
            groups[value].append([point, point])
    return {value: spell(ranges) for value, ranges in groups.items()}


def categories(folder: Path, version: str) -> dict[int, str]:
    sets = dump(folder, version, "General_Category")["General_Category"]
    return {
        point: short
        for short, long in CATEGORIES.items()
        for low, high in sets[long]
        for point in range(low, high + 1)
    }


def mapping(*tables: list[Any]) -> dict[str, str]:
    pairs = {key: value for table in tables for key, value in table}
    return {
        f"{key:X}": " ".join(f"{p:X}" for p in (value if isinstance(value, list) else [value]))
        for key, value in sorted(pairs.items())
        if value != [key]
    }


def build(folder: Path) -> dict[str, Any]:
    newest = categories(folder, VERSIONS[-1])
    ages = {point: unicode_age.version(point) for point in newest}
    recent = [chr(point) for point, age in ages.items() if age > OLDEST_STDLIB]
    patterns = dump(folder, "16.0", "Binary_Property", *(f"Case_Folding/{s}" for s in "CSF"))
    breaks = dump(
        folder, "17.0", "Grapheme_Cluster_Break", "Indic_Conjunct_Break", "Binary_Property"
    )
    lower = dump(folder, VERSIONS[-1], "Simple_Case_Mapping/Lowercase", "Special_Casing/Lowercase")
    excluded = dump(folder, VERSIONS[-1], "Binary_Property")["Binary_Property"]
    graphemes = {
        **breaks["Grapheme_Cluster_Break"],
        **{f"InCB_{name}": ranges for name, ranges in breaks["Indic_Conjunct_Break"].items()},
        "Pictographic": breaks["Binary_Property"]["Extended_Pictographic"],
    }
    return {
        "source": "Unicode Character Database, (c) Unicode, Inc., Unicode License v3",
        "category_names": CATEGORIES,
        "age": grouped({point: "{}.{}".format(*age) for point, age in ages.items()}),
        "category": grouped(newest),
        "category_was": {
            version: grouped(
                {p: name for p, name in categories(folder, version).items() if newest[p] != name}
            )
            for version in VERSIONS
        },
        "script": {
            version: {
                name: spell(ranges)
                for name, ranges in dump(folder, version, "Script")["Script"].items()
                if name != "Unknown"
            }
            for version in SCRIPT_VERSIONS
        },
        "property": {name: spell(patterns["Binary_Property"][name]) for name in PROPERTIES},
        "grapheme": {n: spell(r) for n, r in graphemes.items() if n not in ("Other", "InCB_None")},
        "simple_fold": mapping(patterns["Case_Folding/C"], patterns["Case_Folding/S"]),
        "full_fold": mapping(patterns["Case_Folding/F"]),
        "lowercase": mapping(*lower.values()),
        "composition_excluded": spell(excluded["Full_Composition_Exclusion"]),
        "recent_combining": {
            f"{ord(c):X}": unicodedata2.combining(c) for c in recent if unicodedata2.combining(c)
        },
        "recent_decomposition": {
            f"{ord(c):X}": found for c in recent if (found := unicodedata2.decomposition(c))
        },
    }


if __name__ == "__main__":
    tables = build(Path(sys.argv[1]))
    (HERE.parent / "impl/unicode/tables.json").write_text(json.dumps(tables, indent=0) + "\n")
