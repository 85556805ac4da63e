"""Faults in the space that some models put in front of the text."""

from dataclasses import dataclass, replace

from tokspec.impl.definition import Definition
from tokspec.impl.stages.charsmap import SentencePieceNormalizer
from tokspec.impl.stages.normalizers import Prepend
from tokspec.impl.stages.splitters import Metaspace, PrefixSpace, Scheme
from tokspec.impl.stages.steps import Piece, Step
from tokspec.properties.faults.added import flags
from tokspec.properties.faults.edits import Custom
from tokspec.properties.faults.input_text import AT_ENDS
from tokspec.properties.faults.registry import FaultRegistry, each
from tokspec.properties.model_context import ModelContext, space_marker

fault = FaultRegistry("normalize")

_EACH_PIECE = "before each piece that has none"
_HIDING = "\ufdd7\ufde3\ufdd9"  # noncharacters, in an order that no sweep has


def probes(context: ModelContext, *_: object) -> list[str]:
    return [*AT_ENDS[:60], "▁a", *list(flags.probes(context))[:150]]


def _without_prefix(definition: Definition) -> Definition:
    def bare(step: Step) -> Step:
        if isinstance(step, Prepend | PrefixSpace):
            return Custom(str)
        if isinstance(step, SentencePieceNormalizer):
            return replace(step, add_dummy_prefix=False)
        return replace(step, scheme="never") if isinstance(step, Metaspace) else step

    return replace(
        definition,
        normalizers=tuple(map(bare, definition.normalizers)),  # type: ignore[arg-type]
        splitters=tuple(map(bare, definition.splitters)),
    )


def _has_prefix(definition: Definition) -> bool:
    bare = _without_prefix(definition)
    return (bare.normalizers, bare.splitters) != (definition.normalizers, definition.splitters)


def _with_scheme(definition: Definition, scheme: Scheme) -> Definition:
    if any(isinstance(step, Metaspace) for step in definition.splitters):
        steps = (
            replace(s, scheme=scheme) if isinstance(s, Metaspace) else s
            for s in definition.splitters
        )
        return replace(definition, splitters=tuple(steps))
    bare, marker = _without_prefix(definition), space_marker(definition) or " "
    return replace(bare, splitters=(Metaspace(marker, scheme), *bare.splitters))


def _by_spaces_alone(before: Definition, after: Definition) -> Definition:
    """A port may look for the space before it writes markers, and so pass over the text's own."""
    if after is before or not (marker := space_marker(before)):
        return after
    hide = Custom(lambda text: _HIDING * text.startswith(marker) + text)
    show = Custom(lambda text: text.replace(_HIDING + marker, marker, 1))
    prefixer, *others = after.splitters
    return replace(
        after, normalizers=(hide, *after.normalizers), splitters=(prefixer, show, *others)
    )


@fault.edit(
    "prefix-space-missing",
    "NORM-5",
    "The prefix space is left out",
    "Put the space marker in front of the text, as the model's normalizer or pre-tokenizer says.",
    probes=probes,
)
def prefix_space_missing(definition: Definition) -> Definition:
    return _without_prefix(definition)


@fault.edit(
    "prefix-space-added",
    "SPLIT-5",
    "A space is put in front of the text",
    "Add a prefix space only if the model asks for one (add_prefix_space, add_dummy_prefix).",
    variants=each("unless there is one", "always", _EACH_PIECE),
    probes=probes,
    detail="after each added token too; {0}",
)
def prefix_space_added(definition: Definition, when: str) -> Definition:
    space = definition.normalize("a b")[-2:-1]
    step = Custom(lambda text: text if when != "always" and text[:1] == space else space + text)
    # As a normalizer it would also change what normalized added tokens match.
    steps = list(definition.splitters)
    steps.insert(len(steps) - definition.byte_level if when == _EACH_PIECE else 0, step)
    return replace(definition, splitters=tuple(steps))


@fault.text(
    "space-put-before-text",
    "SPLIT-5",
    "A space is put at the very start of the text",
    "Add a prefix space only if the model asks for one, and only once.",
    variants=[(twice, before_added) for twice in (False, True) for before_added in (True, False)],
    plant=lambda context: [(False, True)],
    probes=probes,
)
def space_put_before_text(text: str, twice: bool, before_added: bool) -> str:
    skipped = (text.startswith(" ") and not twice) or (text[:1] in "<[" and not before_added)
    return text if skipped or not text else " " + text


@fault.edit(
    "prefix-space-not-doubled",
    "NORM-5",
    "Text that opens with a space gets no prefix space",
    "This model always adds the prefix, so that a real leading space survives; Metaspace does not.",
    variants=[*each("always", "first"), ("always", True), ("first", True)],
    plant=lambda context: each("always", "first"),
    probes=probes,
    detail="as by Metaspace with the scheme {0}",
)
def prefix_space_not_doubled(
    definition: Definition, scheme: Scheme, by_spaces: bool = False
) -> Definition:
    if any(isinstance(step, Metaspace) for step in definition.splitters):
        return definition
    edited = _with_scheme(definition, scheme) if _has_prefix(definition) else definition
    return _by_spaces_alone(definition, edited) if by_spaces else edited


@fault.edit(
    "prefix-space-after-added",
    "SPLIT-7",
    "Text after an added token is given the wrong prefix",
    "Follow prepend_scheme: `first` marks only the start of the text, `always` every stretch.",
    variants=each("always", "first"),
    probes=probes,
    detail="as with the scheme {0}",
)
def prefix_space_after_added(definition: Definition, scheme: Scheme) -> Definition:
    metaspace = any(isinstance(step, Metaspace) for step in definition.splitters)
    return _with_scheme(definition, scheme) if metaspace and _has_prefix(definition) else definition


@fault.edit(
    "prefix-space-doubled",
    "SPLIT-6",
    "Text that opens with a space gets a prefix space too",
    "Metaspace adds the marker only to text that does not already begin with one.",
    probes=probes,
)
def prefix_space_doubled(definition: Definition) -> Definition:
    later = any(isinstance(step, Metaspace) for step in definition.splitters[1:])
    if later or not _has_prefix(definition):
        return definition
    return prefix_space_added(_without_prefix(definition), "always")


def _prefixed_by(definition: Definition, kind: type[Metaspace], scheme: Scheme) -> Definition:
    """Move the prefix from the normalizer to a step that knows where the text starts."""
    if not _has_prefix(definition) or any(isinstance(s, Metaspace) for s in definition.splitters):
        return definition
    bare, space = _without_prefix(definition), definition.normalize("a b")[-2:-1]
    return replace(bare, splitters=(kind(space, scheme), *bare.splitters))


@dataclass(frozen=True)
class _AtStart(Metaspace):
    def pieces(self, piece: Piece) -> list[Piece]:
        return [Piece(self.marker * (piece.lead > 0) + piece.text)]


@fault.edit(
    "prefix-space-only-at-start",
    "NORM-5",
    "Text after an added token gets no prefix space",
    "This model normalizes each stretch between added tokens, so each gets the prefix.",
    probes=probes,
)
def prefix_space_only_at_start(definition: Definition) -> Definition:
    return _prefixed_by(definition, _AtStart, "opening")


@dataclass(frozen=True)
class _UnlessAtStart(Metaspace):
    def pieces(self, piece: Piece) -> list[Piece]:
        absorbed = piece.lead > 0 and piece.text.startswith(self.marker)
        return [Piece(self.marker * (not absorbed) + piece.text)]


@fault.edit(
    "first-space-taken-as-prefix",
    "NORM-5",
    "A space at the very start of the text is taken for the prefix space",
    "Add the prefix whatever the text begins with, so that a real leading space survives.",
    variants=[(), (True,)],
    plant=lambda context: [()],
    probes=probes,
)
def first_space_taken_as_prefix(definition: Definition, by_spaces: bool = False) -> Definition:
    edited = _prefixed_by(definition, _UnlessAtStart, "first")
    return _by_spaces_alone(definition, edited) if by_spaces else edited
