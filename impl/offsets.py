"""The span of each token in the original text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.models import merging
from tokspec.impl.models.base import Located
from tokspec.impl.stages.alignment import Span, unchanged
from tokspec.impl.stages.span_rules import only_whitespace_trimmed
from tokspec.impl.stages.steps import Piece
from tokspec.spec import implements


@dataclass(frozen=True)
class Offsets:
    """The ids of a text, and for each its start and end in the text, in code points."""

    ids: list[int]
    offsets: list[Span]


class Token(NamedTuple):
    """A token of the text, before its span is trimmed."""

    located: Located
    piece: Piece
    span: Span


@implements("OFF-1")
def offsets(
    definition: Definition,
    text: str,
    *,
    add_special: bool = False,
    merge: merging.Merge = merging.merge,
) -> Offsets:
    found = list(tokens(definition, text, merge))
    return post_processed(definition, text, found, add_special=add_special)


@implements("OFF-4", "OFF-5")
def tokens(definition: Definition, text: str, merge: merging.Merge) -> Iterator[Token]:
    reference.require_text(text)
    # A piece's tokens depend on that piece alone (IN-2).
    locate = cache(partial(in_piece, definition, merge=merge))
    origins = unchanged(0, len(text))
    for piece, added in reference.segments(definition, text, parse_special=True, origins=origins):
        if added:
            located = Located(added.id, piece.text, 0, len(piece.text.encode()))
            yield Token(located, piece, piece.origin(0, len(piece.text)))
        else:
            yield from (Token(one, piece, piece.origin(*span)) for one, span in locate(piece.text))


def in_piece(
    definition: Definition, piece: str, merge: merging.Merge
) -> list[tuple[Located, Span]]:
    """Return the model's tokens, each with the characters of the piece that it covers."""
    found = definition.model.locate(piece, merge, exact=definition.span_rules.exact_tokens)
    owners = character_of_each_byte(piece)
    last = len(owners) - 1
    return [(t, (owners[min(t.start, last)], owners[min(t.end - 1, last)] + 1)) for t in found]


def character_of_each_byte(text: str) -> list[int]:
    return [at for at, character in enumerate(text) for _ in character.encode()]


def post_processed(
    definition: Definition, text: str, found: Sequence[Token], *, add_special: bool
) -> Offsets:
    return finished(
        definition,
        text,
        ids=[token.located.id for token in found],
        spellings=[token.located.spelling for token in found],
        spans=[token.span for token in found],
        add_special=add_special,
    )


@implements("OFF-1", "OFF-6")
def finished(
    definition: Definition,
    text: str,
    *,
    ids: list[int],
    spellings: list[str],
    spans: list[Span],
    add_special: bool,
) -> Offsets:
    """Trim the spans, and apply the template."""
    whole, template = spans, definition.template
    for trim in definition.trims:
        first = None if add_special and trim.after_prefix else 0
        spans = [
            trim.apply(span, spelling, is_first=at == first)
            for at, (spelling, span) in enumerate(zip(spellings, spans, strict=True))
        ]
    if definition.span_rules.exact_trimming:
        spans = [only_whitespace_trimmed(text, *both) for both in zip(whole, spans, strict=True)]
    if not add_special:
        return Offsets(ids, spans)
    before, after = ([(0, 0)] * len(side) for side in (template.prefix, template.suffix))
    return Offsets(template.apply(ids), before + spans + after)
