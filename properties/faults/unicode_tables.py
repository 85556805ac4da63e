"""Tables of another Unicode version, which UNI-2 allows."""

from collections.abc import Iterator
from functools import cache

from tokspec.impl.definition import Definition
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet
from tokspec.oracles import unicode_versions
from tokspec.oracles.operations import Input
from tokspec.properties.faults.parameters import sets
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params
from tokspec.properties.faults.split import cuts
from tokspec.properties.inputs.sweeps import characters
from tokspec.properties.model_context import STAND_INS, ModelContext

_FIX = "Nothing, unless ids must match on recent characters: then pin the tables (UNI-1)."
_OLDEST = ucd.VERSIONS[0]


@cache
def _changes() -> list[CharSet]:
    """Return, for each version, the characters that got or changed a category in it."""
    found = []
    for old, new in zip(ucd.VERSIONS, ucd.VERSIONS[1:], strict=False):
        before, after = ucd.categories(old), ucd.categories(new)
        found += [after[name] - before[name] for name in after if name != "Cn"]
    return [changed for changed in found if changed]


@cache
def _unsettled() -> CharSet:
    # Georgian and Cherokee are older than our tables, but have gained case partners since.
    return CharSet.union([*_changes(), CharSet.parse("10D0-10FF 13A0-13FF")])


def is_recent(input: Input) -> bool:
    """Say whether `input` holds a character that real Unicode versions disagree on."""
    return isinstance(input, str) and not input.isascii() and any(c in _unsettled() for c in input)


def _probes(context: ModelContext, *_: object) -> list[str]:
    chosen = [c for changed in _changes() for c in sets.sample(changed, 3)]
    shapes = ("a@b", "x@\u0334", "@@")
    texts = [shape.replace("@", c) for c in chosen for shape in shapes]
    return [*characters.probes(context, chosen), *(texts if context.definition.normalizers else [])]


def _versions(context: ModelContext, *, in_split: bool) -> list[Params]:
    used = unicode_versions.tables_used(context.definition)
    tables = tuple(table for table in used if (table in unicode_versions.CLASSES) == in_split)
    groups = dict.fromkeys([tables, *((table,) for table in tables)] if tables else [])
    return [(version, *group) for group in groups for version in ucd.VERSIONS[::-1]]


def _guess(evidence: Evidence, *, in_split: bool) -> list[Params]:
    return _versions(evidence.context, in_split=in_split) if is_recent(evidence.text) else []


def _at_version(
    definition: Definition, version: str, *tables: unicode_versions.Table
) -> Definition:
    edit = unicode_versions.unicode_version(version, tables).edit
    return edit(definition) if edit else definition


for _registry, _id, _what in (
    (FaultRegistry("split"), "unicode-version-of-classes", "Characters are classed"),
    (FaultRegistry("normalize"), "unicode-version-of-normalizer", "Text is normalized"),
):
    _in_split = _registry.stage == "split"
    _registry.edit(
        _id,
        "UNI-2",
        f"{_what} as in another Unicode version",
        _FIX,
        guess=lambda found, in_split=_in_split: _guess(found, in_split=in_split),
        plant=lambda t, in_split=_in_split: [
            p for p in _versions(t, in_split=in_split) if p[0] == "13.0"
        ][:1],
        probes=_probes,
        detail=lambda version, *tables: f"like Unicode {version} ({', '.join(tables)})",
        allowed=True,
        first=True,
    )(_at_version)


def _some_classes(evidence: Evidence) -> Iterator[Params]:
    def once_like(stand_in: str) -> CharSet:
        """Return the characters that some real version puts in the stand-in's class."""
        kind = next(kind for kind in evidence.context.kinds if stand_in in kind)
        settled = ucd.assigned(_OLDEST) - _unsettled()
        now = ucd.categories(ucd.PATTERN_VERSION)
        names = " ".join(n for n, members in now.items() if len(members & kind) * 2 > len(members))
        ever = CharSet.union(ucd.category(names, v) for v in ucd.VERSIONS) if names else CharSet()
        return (ever & _unsettled()) - settled

    if is_recent(evidence.text) and evidence.context.kinds:
        rests = cuts.stand_ins(evidence.context)
        yield from sets.guesses(evidence, "unicode-version-of-some-classes", rests, once_like)


FaultRegistry("split").edit(
    "unicode-version-of-some-classes",
    "UNI-2",
    "Some recent characters are classed as in another Unicode version",
    _FIX,
    plant=lambda context: [("1C89-1C8A", "\u0378")] if context.byte_level else [],
    guess=_some_classes,
    probes=sets.probes,
    detail=lambda name, like: f"{sets.describe(name)}: cut like {STAND_INS[like]}",
    narrow=True,
    allowed=True,
)(cuts.characters_in_wrong_class)
