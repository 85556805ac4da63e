"""The readable path: the stages in order, with nothing cached. It defines the answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.models import merging
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.alignment import Span
from tokspec.impl.stages.decoders import SentencePieceDecoder
from tokspec.impl.stages.splitters import MarkWords, Metaspace
from tokspec.impl.stages.steps import Piece, Step
from tokspec.spec import implements

Fragment = Piece | AddedToken
"""Text that has yet to become ids, or an added token that has been cut out."""
Segment = tuple[Piece, AddedToken | None]
"""A fragment with its text: for an added token, all that it has taken."""


class Observer:
    """Is told what each stage did. This one ignores it all."""

    def stage(self, stage: str, clause: str, step: object, fragments: Sequence[Fragment]) -> None:
        """`step` has run over the whole text and left `fragments`."""

    def merge(self, left: str, right: str, rank: float) -> None:
        """BPE joined two parts of the piece that `piece` reports next."""

    def piece(self, piece: str, ids: list[int]) -> None:
        """The model encoded one piece."""


_NOBODY = Observer()


@implements("IN-1")
def require_text(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise EncodeError(
            f"the text holds a lone surrogate, U+{ord(text[error.start]):04X}, at index "
            f"{error.start}; it is not Unicode text and has no ids"
        ) from None


@implements("IN-2")
def encode(
    definition: Definition,
    text: str,
    *,
    parse_special: bool = True,
    add_special: bool = False,
    observer: Observer = _NOBODY,
) -> list[int]:
    require_text(text)
    merge = partial(merging.merge, observe=observer.merge)
    ids: list[int] = []
    for fragment in fragments(definition, text, parse_special=parse_special, observer=observer):
        if isinstance(fragment, AddedToken):
            ids.append(fragment.id)
        else:
            found = definition.model.encode(fragment.text, merge)
            observer.piece(fragment.text, found)
            ids += found
    return definition.template.apply(ids) if add_special else ids


def fragments(
    definition: Definition, text: str, *, parse_special: bool, observer: Observer = _NOBODY
) -> list[Fragment]:
    """Run every stage that comes before the model."""
    return _fragments(segments(definition, text, parse_special=parse_special, observer=observer))


def segments(
    definition: Definition,
    text: str,
    *,
    parse_special: bool,
    observer: Observer = _NOBODY,
    origins: Sequence[Span] = (),
) -> list[Segment]:
    """As `fragments`. If the text's characters are given `origins`, each piece has them too."""

    def done(stage: str, clause: str, step: object, left: Iterable[Segment]) -> list[Segment]:
        left = list(left)
        if observer is not _NOBODY:
            observer.stage(stage, clause, step, _fragments(left))
        return left

    scheme, exact = start_scheme(definition), definition.span_rules.exact_rewrites
    found: list[Segment] = [(Piece(text, int(scheme == "first"), origins), None)] if text else []
    found = done("added", "ADD-1", None, _cut(definition, found, 0, parse_special))
    for rewrite in definition.normalizers:
        found = done("normalize", rewrite.clause, rewrite, _run(rewrite, found, exact))
    found = [*_inserted_at_the_start(found)] if origins else found
    if definition.cutters[1].tokens:
        found = done("added", "ADD-6", None, _cut(definition, found, 1, parse_special))
    if scheme == "opening" and found:
        found[0] = found[0][0]._replace(lead=1), found[0][1]
    for step in definition.splitters:
        found = done("split", step.clause, step, _run(step, found, exact))
    return found


@implements("OFF-3")
def _inserted_at_the_start(found: list[Segment]) -> Iterator[Segment]:
    """An empty origin is at the start of its stretch, even if characters there were deleted."""
    start = 0
    for piece, token in found:
        if token:
            start = piece.origins[-1][1]
        origins = [(start, start) if span[0] == span[1] else span for span in piece.origins]
        yield piece._replace(origins=origins), token


def _fragments(found: list[Segment]) -> list[Fragment]:
    return [token or piece for piece, token in found]


def start_scheme(definition: Definition) -> str | None:
    """Return the scheme by which a step treats the start of the input apart, if one does."""
    schemes = (s.scheme for s in definition.splitters if isinstance(s, Metaspace | MarkWords))
    return next((scheme for scheme in schemes if scheme in ("first", "opening")), None)


def _run(step: Step, found: list[Segment], exact: bool) -> Iterator[Segment]:
    for piece, token in found:
        if token:
            yield piece, token
        else:
            for new in step.aligned(piece, exact=exact) if piece.origins else step.pieces(piece):
                yield new, None


def _cut(
    definition: Definition, found: list[Segment], which: int, parse_special: bool
) -> Iterator[Segment]:
    for piece, earlier in found:
        if earlier:
            yield piece, earlier
            continue
        text, lead, origins = piece
        for start, end, token in definition.cutters[which].cut(text, parse_special=parse_special):
            yield Piece(text[start:end], max(min(lead, end) - start, 0), origins[start:end]), token


@implements("DEC-1")
def decode(definition: Definition, ids: Iterable[int], *, skip_special: bool = False) -> str:
    return decode_tokens(definition, surfaces(definition, ids, skip_special=skip_special))


def decode_tokens(definition: Definition, tokens: list[str]) -> str:
    for step in definition.decoders:
        tokens = step.apply(tokens)
    return "".join(tokens)


def skipped_ids(definition: Definition) -> frozenset[int]:
    """Return the ids that `skip_special` keeps from the decoder."""
    # SentencePiece's decoder drops control tokens itself, and each still ends a run of bytes.
    drops_them = definition.decoders and isinstance(definition.decoders[0], SentencePieceDecoder)
    return frozenset() if drops_them else definition.skippable


def surfaces(definition: Definition, ids: Iterable[int], *, skip_special: bool) -> list[str]:
    """Return the token texts that the decoder starts from."""
    added, tokens, silent = definition.added_surfaces, definition.tokens, definition.silent
    skipped = skipped_ids(definition) if skip_special else ()
    try:
        return [
            added[id] if id in added else tokens[id]
            for id in ids
            if id not in silent and id not in skipped
        ]
    except KeyError as unknown:
        raise EncodeError(
            f"{brief(unknown.args[0])} is not an id of this vocabulary, whose highest is "
            f"{definition.vocabulary_size - 1}"
        ) from None
