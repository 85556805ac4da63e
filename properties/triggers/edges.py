"""An edge between pieces that an engine has and the reference lacks, or the other way round."""

from dataclasses import dataclass

from tokspec.impl.errors import EncodeError
from tokspec.impl.models.merging import merge
from tokspec.properties.cases import Case
from tokspec.properties.model_context import ModelContext

_REACH = 60
"""How many characters on each side may bear on the tokens at an edge."""


@dataclass(frozen=True)
class Edge:
    """A place in a smallest case. The methods take a text, and where that case begins in it."""

    context: ModelContext
    at: int
    is_extra: bool

    def can_show(self, text: str, start: int) -> bool:
        """Say whether it would change the ids, which depends on the vocabulary."""
        first = max(start - _REACH, 0)
        text, at = text[first : start + self.at + _REACH], start + self.at - first
        ids = self.context.ids(text)
        if self.is_extra:
            left = self.context.ids(text[:at])
            return ids[: len(left)] != left
        return _joined(self.context, text, at) not in (None, ids)

    def fits(self, case: Case, start: int) -> bool:
        """Say whether the engine's answer is what it would give."""
        if self.is_extra:
            left = self.context.ids(case.input[: start + self.at])
            return bool(left) and case.actual[: len(left)] == left
        return bool(case.actual == _joined(self.context, case.input, start + self.at))


def edge_of(context: ModelContext, case: Case) -> Edge | None:
    """Return the edge that is all that is wrong with a case, if there is one."""
    if case.mode.op != "encode" or case.failure or case.mode.options["add_special"]:
        return None
    if context.bytes_of_ids(case.actual) != context.bytes_of_ids(context.ids(case.input)):
        return None
    edges = (Edge(context, at, extra) for extra in (False, True) for at in range(1, case.size))
    return next((one for one in edges if one.fits(case, 0) and one.can_show(case.input, 0)), None)


def _joined(context: ModelContext, text: str, at: int) -> list[int] | None:
    """Return the ids if the pieces that meet here were one, or None if no two meet here."""
    try:
        pieces, before = context.pieces(text), context.pieces(text[:at])
        count = next(n for n in range(len(pieces)) if "".join(pieces[:n]) == "".join(before))
        pieces[count - 1 : count + 1] = ["".join(pieces[count - 1 : count + 1])]
        ids = [id for piece in pieces for id in context.definition.model.encode(piece, merge)]
    except (EncodeError, StopIteration, IndexError):
        return None
    return ids if count and not context.added_finder.search(text) else None
