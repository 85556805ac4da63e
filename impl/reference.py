"""The readable path: the stages in order, with nothing cached. It defines the answer."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.models import merging
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.decoders import SentencePieceDecoder
from tokspec.impl.stages.splitters import MarkWords, Metaspace
from tokspec.impl.stages.steps import Piece, Step
from tokspec.spec import implements

Fragment = Piece | AddedToken
"""Text that has yet to become ids, or an added token that has been cut out."""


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
    scheme = start_scheme(definition)
    found: list[Fragment] = [Piece(text, lead=int(scheme == "first"))] if text else []
    found = list(_cut(definition, found, 0, parse_special))
    observer.stage("added", "ADD-1", None, found)
    for rewrite in definition.normalizers:
        found = _run(rewrite, found)
        observer.stage("normalize", rewrite.clause, rewrite, found)
    if definition.cutters[1].tokens:
        found = list(_cut(definition, found, 1, parse_special))
        observer.stage("added", "ADD-6", None, found)
    if scheme == "opening" and found and isinstance(found[0], Piece):
        found[0] = Piece(found[0].text, lead=1)
    for step in definition.splitters:
        found = _run(step, found)
        observer.stage("split", step.clause, step, found)
    return found


def start_scheme(definition: Definition) -> str | None:
    """Return the scheme by which a step treats the start of the input apart, if one does."""
    schemes = (s.scheme for s in definition.splitters if isinstance(s, Metaspace | MarkWords))
    return next((scheme for scheme in schemes if scheme in ("first", "opening")), None)


def _run(step: Step, found: list[Fragment]) -> list[Fragment]:
    return [new for old in found for new in (step.pieces(old) if isinstance(old, Piece) else [old])]


def _cut(
    definition: Definition, found: list[Fragment], which: int, parse_special: bool
) -> Iterator[Fragment]:
    for fragment in found:
        if isinstance(fragment, AddedToken):
            yield fragment
            continue
        text, lead = fragment
        for start, end, token in definition.cutters[which].cut(text, parse_special=parse_special):
            yield token or Piece(text[start:end], max(min(lead, end) - start, 0))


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
