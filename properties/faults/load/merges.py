"""Faults in reading the merges."""

from collections.abc import Callable, Iterator

from tokspec.impl.models.base import Model
from tokspec.impl.models.merging import Merge
from tokspec.properties.faults.model.merging import (
    Chosen,
    merge_probes,
    merges_in,
    spelled,
    without,
)
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each

fault = FaultRegistry("load")


@fault.piece(
    "merges-lost",
    "BPE-2",
    "No merge is ever applied",
    'Check that the merges are loaded and used. A merge may be written "a b" or ["a", "b"].',
)
def merges_lost(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, lambda parts, rules: parts)


def _is_comment(left: str, right: str, rank: float) -> bool:
    return left.startswith("#")


def _holds_whitespace(left: str, right: str, rank: float) -> bool:
    return any(character.isspace() for character in left + right)


@fault.piece(
    "merges-read-as-comments",
    "JSON-1",
    "Merges that begin with # are dropped as comments",
    "Only a first line that begins with #version is a header; any other line is a merge.",
    probes=lambda context: merge_probes(context, _is_comment),
)
def merges_read_as_comments(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, without(merge, _is_comment))


@fault.piece(
    "merges-cut-at-whitespace",
    "JSON-1",
    "Merges that hold whitespace are lost",
    "Cut a merge at U+0020 only, and do not trim it: tokens may hold CR or no-break spaces.",
    probes=lambda context: merge_probes(context, _holds_whitespace),
)
def merges_cut_at_whitespace(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, without(merge, _holds_whitespace))


_SIDES: dict[str, Callable[[str, str, str], bool]] = {
    "hold": lambda left, right, text: text in left or text in right,
    "begin with": lambda left, right, text: left.startswith(text),
    "end in": lambda left, right, text: right.endswith(text),
}


def _with_text(where: str, text: str) -> Chosen:
    return lambda left, right, rank: _SIDES[where](left, right, text)


def _awkward_texts(evidence: Evidence) -> Iterator[Params]:
    """Yield what a parser could trip over in the merges of the failing text."""
    sides = [side for left, right, _ in merges_in(evidence) for side in (left, right)]
    found = (side[at : at + n] for n in (1, 2) for side in sides for at in range(len(side)))
    odd = [text for text in dict.fromkeys(found) if not (text.isascii() and text.isalpha())]
    return ((where, text) for text in odd[:8] for where in _SIDES)


@fault.piece(
    "merges-lost-by-their-text",
    "JSON-1",
    "The merges that hold some character are lost",
    "Unescape each merge once, and do not trim it or treat any character in it as syntax.",
    variants=[("hold", '"'), ("hold", "=")],
    guess=_awkward_texts,
    probes=lambda context, *which: merge_probes(context, _with_text(*which)),
    detail="those that {0} {1!r}",
    narrow=True,
)
def merges_lost_by_text(model: Model, piece: str, merge: Merge, where: str, text: str) -> list[int]:
    return model.encode(piece, without(merge, _with_text(where, text)))


def _first_lost_rank(evidence: Evidence) -> Iterator[Params]:
    """Bisect for the rank from which the engine applies no merge."""
    name, context = "merges-truncated", evidence.context
    if not any(evidence.fits(name, rank) for _, _, rank in merges_in(evidence)):
        return
    ranked = sorted((rank, "".join(pair)) for pair, rank in context.merges.items())
    kept, lost = -1, len(ranked) - 1
    while kept + 1 < lost:
        middle = (kept + lost) // 2
        texts = spelled(context, [one for _, one in ranked[middle : middle + 30]])
        verdicts = evidence.test(name, (ranked[middle][0],), texts)
        kept, lost = (middle, lost) if False in verdicts else (kept, middle)
    # The cut may be a little later than it shows; one lost merge at the very end is no cut at all.
    yield from each(*sorted({rank for rank, _ in ranked[lost:][:60]} - {ranked[-1][0]})[:8])


@fault.piece(
    "merges-truncated",
    "JSON-1",
    "The end of the merge list is missing",
    "Read the whole list: look for a fixed-size table, a 16-bit rank or a short read.",
    guess=_first_lost_rank,
    plant=lambda context: each(*sorted(context.merges.values())[-40:-39]),
    probes=lambda context, first: merge_probes(context, lambda left, right, rank: rank >= first),
    detail="from rank {0:.0f} on",
)
def merges_truncated(model: Model, piece: str, merge: Merge, first: float) -> list[int]:
    return model.encode(piece, without(merge, lambda left, right, rank: rank >= first))
