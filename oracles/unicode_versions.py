"""Another real version of Unicode, as a variation that UNI-2 allows."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Literal, TypeVar, get_args

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError, brief
from tokspec.impl.stages.normalizers import BertCleanup, Lowercase, NormalForm, Replace, StripMarks
from tokspec.impl.stages.splitters import DIGIT, PUNCTUATION, Split
from tokspec.impl.stages.steps import Step
from tokspec.impl.unicode import ucd
from tokspec.oracles.variation import Variation
from tokspec.spec import implements

Table = Literal["patterns", "digits", "punctuation", "forms", "lowercase", "marks", "cleanup"]
TABLES: tuple[Table, ...] = get_args(Table)
CLASSES: tuple[Table, ...] = ("patterns", "digits", "punctuation")
"""The tables of the split stage, which a port often takes from a library of their own."""
_AnyStep = TypeVar("_AnyStep", bound=Step)
_TABLE_OF: dict[type, Table] = {
    NormalForm: "forms",
    Lowercase: "lowercase",
    StripMarks: "marks",
    BertCleanup: "cleanup",
}
_WORDS = {
    "patterns": "classes in patterns",
    "forms": "normal forms",
    "cleanup": "control characters",
}


def table_of(step: Step) -> Table | None:
    """Return the Unicode table that a step consults, if it consults one."""
    if isinstance(step, Split | Replace) and step.pattern.literal is None:
        special: dict[str, Table] = {DIGIT: "digits", PUNCTUATION: "punctuation"}
        return special.get(step.pattern.source, "patterns")
    return next((table for kind, table in _TABLE_OF.items() if isinstance(step, kind)), None)


def tables_used(definition: Definition) -> tuple[Table, ...]:
    used = set(map(table_of, definition.normalizers + definition.splitters))
    return tuple(table for table in TABLES if table in used)


def at_version(step: _AnyStep, version: str) -> _AnyStep:
    """Return a step that consults a table, with that table taken from `version`."""
    change: Callable[..., _AnyStep] = replace
    if isinstance(step, Split | Replace):
        return change(step, pattern=replace(step.pattern, unicode=version))
    return change(step, unicode=version)


@implements("UNI-2")
def unicode_version(version: str, tables: Collection[Table] = TABLES) -> Variation:
    """Return the variation that takes `tables` from `version`, one of `ucd.VERSIONS`."""
    assert version in ucd.VERSIONS, version

    def moved(step: _AnyStep) -> _AnyStep:
        return at_version(step, version) if table_of(step) in tables else step

    def edit(definition: Definition) -> Definition:
        return replace(
            definition,
            normalizers=tuple(map(moved, definition.normalizers)),
            splitters=tuple(map(moved, definition.splitters)),
        )

    which = "" if set(tables) == set(TABLES) else ", ".join(_WORDS.get(t, t) for t in tables)
    return Variation(
        id="unicode-version",
        stage="split" if set(tables) & set(CLASSES) else "normalize",
        clause="UNI-2",
        title="Uses the tables of another Unicode version",
        fix="Nothing, unless ids must match on recent characters: then pin the tables (UNI-1).",
        detail=f"Unicode {version}" + (f" for {which}" if which else ""),
        params=({"version": version, "tables": sorted(tables)},),
        allowed=True,
        edit=edit,
    )


def pinned(definition: Definition, version: str) -> Definition:
    """Return a definition with every table at the version that a user names, such as `16`."""
    known = next((one for one in ucd.VERSIONS if one in (version, f"{version}.0")), None)
    if known is None:
        raise UsageError(
            f"there is no Unicode version {brief(version)}; use {', '.join(ucd.VERSIONS)}"
        )
    edit, source = unicode_version(known).edit, definition.source
    assert edit
    alone = source.file_alone and pinned(source.file_alone, known)
    return replace(
        edit(definition), source=replace(source, unicode_version=known, file_alone=alone)
    )
