"""The steps before and after the model, in a form that does not depend on the file's format."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from tokspec.diffing import canonical_patterns
from tokspec.impl.definition import Definition
from tokspec.impl.errors import brief
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import decoders, normalizers, splitters
from tokspec.impl.stages.charsmap import MARKER, Precompiled, SentencePieceNormalizer
from tokspec.impl.stages.steps import Step

Job = Literal["normalizer", "spaces", "split"]
JOBS: tuple[Job, ...] = ("normalizer", "spaces", "split")

_SCHEMES = {
    "always": "each piece",
    "first": "the input alone",
    "opening": "the first piece alone",
}


@dataclass(frozen=True)
class Form:
    """Steps with equal forms do the same."""

    key: Hashable
    words: str = field(compare=False)
    job: Job | None = field(default="normalizer", compare=False)


_BORDER = Form("border", "", None)


def front(definition: Definition) -> tuple[Form, ...]:
    """Return what happens to text between the added tokens and the model."""
    found: list[Form] = []
    for step in definition.normalizers:
        _append(found, step)
    # An added token that is matched on normalized text makes the two stages' border matter.
    if found and any(token.normalized for token in definition.added):
        found.append(_BORDER)
    for splitter in definition.splitters:
        _append(found, splitter)
    return tuple(found[:-1] if found[-1:] == [_BORDER] else found)


def _append(found: list[Form], step: Step) -> None:
    """Add the step's forms, but for those that find no space left to work on."""
    marking = _marking(MARKER)
    if found[-1:] == [marking] and _cuts_at_spaces(step):  # as Gemma does
        return
    for form in _forms(step):
        if form != marking or found[-1:] != [marking]:
            found.append(form)


def _cuts_at_spaces(step: Step) -> bool:
    return isinstance(step, splitters.Split) and step.pattern.literal == " " and not step.invert


def _marking(marker: str) -> Form:
    return Form(("mark", marker), f"write {marker!r} for each space", "spaces")


def _prefixing(prefix: str) -> Form:
    words = f"put {brief(prefix)} in front, even if the text starts with a space"
    return Form(("prepend", prefix), words, "spaces")


def _forms(step: Step) -> Iterator[Form]:
    match step:
        case SentencePieceNormalizer():
            yield from _sentencepiece(step)
        case normalizers.Prepend(prefix):
            yield _prefixing(prefix)
        case normalizers.Replace(Pattern(literal=" "), marker) if len(marker) == 1:
            yield _marking(marker)
        case normalizers.Replace(pattern, content):
            key = ("replace", canonical_patterns.of_pattern(pattern), content)
            job: Job = "spaces" if pattern.source.startswith(" ") else "normalizer"
            yield Form(key, f"replace {_quoted(pattern)} with {brief(content)}", job)
        case splitters.Metaspace(marker, scheme):
            yield _marking(marker)
            if scheme != "never":
                words = f"put {marker!r} in front of {_SCHEMES[scheme]} unless it starts with one"
                yield Form(step, words, "spaces")
        case splitters.PrefixSpace():
            yield Form(step, "put a space in front unless the text starts with one", "spaces")
        case splitters.MarkWords(marker):
            yield Form(step, f"drop whitespace and put {marker!r} before each word", "spaces")
        case splitters.Split():
            yield _split(step)
        case splitters.Cutting():
            yield Form(step, f"cut ({type(step).__name__})", "split")
        case normalizers.SpellBytes():
            yield Form(step, "", "split")
        case Precompiled():
            yield Form(step, "apply a charsmap to each grapheme cluster, shortest rule first")
        case _:
            yield Form(step, str(getattr(step, "form", type(step).__name__)))


def _sentencepiece(step: SentencePieceNormalizer) -> Iterator[Form]:
    space = MARKER if step.escape_whitespaces else " "
    if step.charsmap:
        yield Form((step.charsmap, step.protected), "apply a charsmap, longest rule first")
    if step.remove_extra_whitespaces:
        yield Form(("squeeze", step.protected), "drop outer and repeated spaces", "spaces")
    if step.add_dummy_prefix and step.whitespace_as_suffix:
        yield Form(("append", space), f"put {space!r} at the end", "spaces")
    elif step.add_dummy_prefix:
        yield _prefixing(space)
    if step.escape_whitespaces:
        yield _marking(MARKER)


def _quoted(pattern: Pattern) -> str:
    return brief(pattern.literal) if pattern.literal is not None else f"/{pattern.source[:400]}/"


def _split(step: splitters.Split) -> Form:
    parsed = step.pattern.parsed
    how = (step.behavior, step.invert and step.behavior not in ("Isolated", "Contiguous"))
    if how == ("Removed", True) and canonical_patterns.leaves_no_gaps(parsed):
        how = ("Isolated", False)
    words = "" if how[0] == "Isolated" else f" ({how[0]}{', inverted' * how[1]})"
    return Form(
        (canonical_patterns.canonical(parsed), how),
        f"cut by {_quoted(step.pattern)}{words}",
        "split",
    )


def in_one_unicode(definition: Definition) -> tuple[Form, ...]:
    """Return `front` as it would be if all tables were of the same Unicode version."""

    def levelled(step: Step) -> Step:
        if isinstance(step, splitters.Split):
            return replace(step, pattern=Pattern(step.pattern.source, step.pattern.dialect))
        has_tables = (normalizers.NormalForm, normalizers.Lowercase, normalizers.StripMarks)
        return replace(step, unicode="16.0") if isinstance(step, has_tables) else step

    steps = tuple(map(levelled, (*definition.normalizers, *definition.splitters)))
    return front(replace(definition, normalizers=(), splitters=steps))


def back(definition: Definition) -> tuple[Form, ...]:
    """Return the decoder's steps. How many U+FFFD stand for ill-formed bytes is left out."""
    found: list[Form] = []
    for step in definition.decoders:
        if isinstance(step, decoders.ByteLevel | decoders.ByteFallback):
            found.append(Form(type(step), type(step).__name__))
        elif isinstance(step, decoders.ReplaceEach):
            found += _forms(step.replace)
        elif isinstance(step, decoders.SentencePieceDecoder):
            words = f"drop control tokens, write {step.unk_surface!r} for unk and unmark spaces"
            found.append(Form(step, words))
        elif step != decoders.Fuse():
            found.append(Form(step, brief(step, 120)))
        elif found[-1:] != [Form(decoders.ByteLevel, "")]:
            found.append(Form("fuse", "Fuse"))
    return tuple(found[:-1] if found and found[-1].key == "fuse" else found)


def differ_in(job: str, one: tuple[Form, ...], other: tuple[Form, ...]) -> bool:
    return [f for f in one if f.job == job] != [f for f in other if f.job == job]


def in_words(forms: tuple[Form, ...], job: Job | None = None) -> str:
    wanted = (f for f in forms if job in (None, f.job) and f.words)
    return ", then ".join(form.words for form in wanted) or "do nothing"
