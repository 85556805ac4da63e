"""Lay out answers to `offsets` and `prepare`: spans over the text, and lists side by side."""

from dataclasses import dataclass
from math import ceil, floor, isfinite
from typing import Any, NamedTuple

from tokspec.reports import alignment
from tokspec.reports.records import Finding, Outcome, Token
from tokspec.reports.visible import quote

_TOKENS_SHOWN = 16
_TOKENS_OF_CONTEXT = 3
_MOST_COLUMNS = 48
_CHARACTERS_QUOTED = 24


class Difference(NamedTuple):
    """The list in which two answers first part, and the index among the recorded tokens."""

    at: int
    name: str


class Column(NamedTuple):
    """One position. Outside the text it has no character."""

    position: int
    character: str | None


class Item(NamedTuple):
    """One place in a list. It has no text past the list's end, and a token only among the ids."""

    text: str | None
    differs: bool
    token: Token | None = None


@dataclass(frozen=True)
class Table:
    """A part of each list: the tokens' indexes, how many follow, and by list each side's items."""

    indexes: list[int]
    after: int
    rows: dict[str, list[tuple[str, list[Item]]]]


@dataclass(frozen=True)
class Bar:
    """A token's span, or a gap between two, `width` columns wide."""

    width: int
    token: Token | None = None
    label: str = ""
    differs: bool = False
    is_empty: bool = False


@dataclass(frozen=True)
class Drawing:
    """Spans over a part of the text. Those of one side that overlap are in different rows."""

    columns: list[Column]
    sides: list[tuple[str, list[list[Bar]]]]


def lists(outcome: Outcome | None) -> dict[str, tuple[Any, ...]]:
    """Return what an answer has for each token beside its id, under the protocol's names."""
    found = {
        name: getattr(outcome, name, None) for name in ("offsets", "type_ids", "attention_mask")
    }
    return {name: values for name, values in found.items() if values is not None}


def _with_ids(outcome: Outcome | None) -> dict[str, tuple[Any, ...]]:
    found = lists(outcome)
    return (found and outcome and {"ids": tuple(t.id for t in outcome.tokens or ()), **found}) or {}


def first_difference(expected: Outcome | None, actual: Outcome | None) -> Difference | None:
    left, right = _with_ids(expected), _with_ids(actual)
    names = (name for name in left if name in right and left[name] != right[name])
    found = (Difference(alignment.common_prefix(left[name], right[name]), name) for name in names)
    return min(found, key=lambda one: one.at, default=None)


def _span_text(span: tuple[float, ...]) -> str:
    return f"({', '.join(map(str, span))})"


def item_text(item: Any, text: str) -> str:
    """Return a number, or a span with the text that it covers if it has any."""
    if not isinstance(item, tuple):
        return str(item)
    is_inside = (
        len(item) == 2 and {*map(type, item)} == {int} and 0 <= item[0] < item[1] <= len(text)
    )
    covered = f" {quote(text[item[0] : item[1]], limit=_CHARACTERS_QUOTED)}" if is_inside else ""
    return _span_text(item) + covered


def _shown(finding: Finding) -> tuple[list[Outcome], range]:
    """Return the sides that have lists, and the indexes around their first difference."""
    found = first_difference(finding.expected, finding.actual)
    start = found.at - _TOKENS_OF_CONTEXT if found and found.at > _TOKENS_OF_CONTEXT + 1 else 0
    sides = [side for side in (finding.expected, finding.actual) if side and lists(side)]
    return sides, range(start, start + _TOKENS_SHOWN)


def _differs(sides: list[Outcome], name: str, at: int) -> bool:
    return len({_with_ids(side).get(name, ())[at : at + 1] for side in sides}) > 1


def table(finding: Finding) -> Table | None:
    """Return the lists around their first difference, or None if the answers have none."""
    sides, places = _shown(finding)
    if not sides:
        return None
    recorded = max(len(values) for side in sides for values in _with_ids(side).values())
    places, skipped = range(places.start, min(places.stop, recorded)), sides[0].skipped_tokens
    total = max(skipped + recorded, *(side.total_tokens or 0 for side in sides))
    rows = {
        name: [(side.who, [_item(sides, side, name, at) for at in places]) for side in sides]
        for name in _with_ids(sides[0])
    }
    return Table([skipped + at for at in places], total - skipped - places.stop, rows)


def _item(sides: list[Outcome], side: Outcome, name: str, at: int) -> Item:
    values = _with_ids(side).get(name, ())
    if at >= len(values):
        return Item(None, differs=True)
    token = (side.tokens or ())[at] if name == "ids" else None
    return Item(item_text(values[at], ""), _differs(sides, name, at), token)


def drawing(finding: Finding) -> Drawing | None:
    """Return None if there are no spans, or if they lie too far apart to draw."""
    (sides, places), text = _shown(finding), finding.text or ""
    spans = [{at: s for at, s in enumerate(one.offsets or ()) if at in places} for one in sides]
    every = [span for side in spans for span in side.values()]
    if not every or not all(
        len(s) == 2 and all(abs(e) < 2**53 and isfinite(e) for e in s) for s in every
    ):
        return None
    if any(len(side.offsets or ()) != len(side.tokens or ()) for side in sides):
        return None
    start, end = min(_columns(s).start for s in every), max(_columns(s).stop for s in every)
    if len(text) <= _MOST_COLUMNS // 2:
        start, end = min(start, 0), max(end, len(text))
    if end - start > _MOST_COLUMNS:
        return None
    columns = [Column(at, text[at] if 0 <= at < len(text) else None) for at in range(start, end)]
    rows = [(one.who, _rows(sides, one, own, start)) for one, own in zip(sides, spans, strict=True)]
    return Drawing(columns, rows)


def _columns(span: tuple[float, ...]) -> range:
    """An empty span takes the column that it stands before."""
    start = floor(min(span))
    return range(start, max(ceil(max(span)), start + 1))


def _rows(
    sides: list[Outcome], side: Outcome, spans: dict[int, tuple[float, ...]], start: int
) -> list[list[Bar]]:
    rows: list[list[Bar]] = [[]]
    for at, span in spans.items():
        columns = _columns(span)
        free = (row for row in rows if start + sum(bar.width for bar in row) <= columns.start)
        if (row := next(free, None)) is None:
            rows.append(row := [])
        if gap := columns.start - start - sum(bar.width for bar in row):
            row.append(Bar(gap))
        row.append(
            Bar(
                width=len(columns),
                token=(side.tokens or ())[at],
                label=_span_text(span),
                differs=_differs(sides, "offsets", at) or _differs(sides, "ids", at),
                is_empty=span[0] >= span[1],
            )
        )
    return rows
