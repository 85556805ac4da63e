"""Where two answers part, and how their tokens line up on the bytes that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from tokspec.reports.records import Outcome, Token


@dataclass(frozen=True)
class Window:
    """The tokens of one answer that are worth showing, and how many lie on either side."""

    tokens: tuple[Token, ...]
    before: int
    after: int


@dataclass(frozen=True)
class Cell:
    """A token, or a gap where the other side has one, `span` columns wide."""

    token: Token | None
    span: int
    differs: bool
    first: bool = False


@dataclass
class Row:
    """One side of an alignment: its cells, and its bytes under each column."""

    cells: list[Cell] = field(default_factory=list)
    columns: list[bytes] = field(default_factory=list)


def common_prefix(left: Sequence[object], right: Sequence[object]) -> int:
    """Return how many leading items are equal."""
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))


def text_of(outcome: Outcome | None) -> str | None:
    """Return the text of an answer to `decode` or `stream`."""
    if outcome is None:
        return None
    return outcome.text if outcome.chunks is None else "".join(outcome.chunks)


def first_token_difference(expected: Outcome | None, actual: Outcome | None) -> int | None:
    """Return the index of the first difference among the recorded tokens, if both have some.

    In `diff`, the same id can stand for other bytes on each side. That is a difference too.
    """
    if not expected or not actual or expected.tokens is None or actual.tokens is None:
        return None
    for key in (lambda token: token.id, lambda token: token.hex):
        left, right = list(map(key, expected.tokens)), list(map(key, actual.tokens))
        if left != right:
            return common_prefix(left, right)
    return None


def first_text_difference(expected: Outcome | None, actual: Outcome | None) -> int | None:
    """Return the index of the first character that differs, if both answers are texts."""
    left, right = text_of(expected), text_of(actual)
    return None if left is None or right is None or left == right else common_prefix(left, right)


def window(outcome: Outcome, focus: int, *, before: int, width: int) -> Window:
    """Return at most `width` tokens, starting `before` ahead of the one at `focus`."""
    tokens = outcome.tokens or ()
    start = focus - before if focus > before + 1 else 0
    shown = tokens[start : start + width]
    ahead = outcome.skipped_tokens + start
    total = max(outcome.total_tokens or 0, outcome.skipped_tokens + len(tokens))
    return Window(shown, ahead, total - ahead - len(shown))


def align(left: Sequence[Token], right: Sequence[Token]) -> tuple[Row, Row]:
    """Lay two streams over the same columns, with a column between any two token boundaries."""
    rows = Row(), Row()
    keys = [[(token.id, token.hex) for token in side] for side in (left, right)]
    same = common_prefix(keys[0], keys[1])
    _lay(rows, left[:same], right[:same], differs=False)
    left, right = left[same:], right[same:]
    if "".join(token.hex for token in left) == "".join(token.hex for token in right):
        blocks = _cut_where_both_end(left, right)
    else:
        opcodes = SequenceMatcher(None, keys[0][same:], keys[1][same:], False).get_opcodes()
        blocks = [(left[a:b], right[c:d]) for _, a, b, c, d in opcodes]
    for at, (upper, lower) in enumerate(blocks):
        differs = [(token.id, token.hex) for token in upper] != [
            (token.id, token.hex) for token in lower
        ]
        _lay(rows, upper, lower, differs=differs, first=at == 0)
    return rows


def _cut_where_both_end(
    left: Sequence[Token], right: Sequence[Token]
) -> list[tuple[Sequence[Token], Sequence[Token]]]:
    ends = [
        {end: at for at, end in enumerate(accumulate(len(token.hex) for token in side), 1)}
        for side in (left, right)
    ]
    shared = sorted(ends[0].keys() & ends[1].keys())[:-1]
    cuts = [(0, 0), *((ends[0][end], ends[1][end]) for end in shared), (len(left), len(right))]
    return [(left[a:b], right[c:d]) for (a, c), (b, d) in pairwise(cuts)]


def _lay(
    rows: tuple[Row, Row],
    upper: Sequence[Token],
    lower: Sequence[Token],
    *,
    differs: bool,
    first: bool = False,
) -> None:
    """Add one block, whose two sides start in the same column."""
    # A token without bytes still needs room.
    edges = [
        [0, *accumulate(max(1, len(bytes.fromhex(token.hex))) for token in side)]
        for side in (upper, lower)
    ]
    cuts = sorted({*edges[0], *edges[1]})
    for row, side, own in zip(rows, (upper, lower), edges, strict=True):
        for token, (start, end) in zip(side, pairwise(own), strict=True):
            inside = [cut - start for cut in cuts if start <= cut <= end]
            data = bytes.fromhex(token.hex)
            row.cells.append(Cell(token, len(inside) - 1, differs, first and start == 0))
            row.columns += [data[low:high] for low, high in pairwise(inside)]
        if gap := sum(cut > own[-1] for cut in cuts):
            row.cells.append(Cell(None, gap, differs, first and not side))
            row.columns += [b""] * gap
