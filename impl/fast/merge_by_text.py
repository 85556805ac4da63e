"""A fast version of the merge loop for models that rank a pair by the token that it spells."""

from collections.abc import Callable
from math import inf
from operator import neg

from tokspec.impl.fast import tables
from tokspec.impl.models.bpe import RankBpe, ScoreBpe

RankOf = Callable[[str, float], float]
"""Takes a text, and what to return if that is no token."""


def ranking(model: RankBpe | ScoreBpe) -> RankOf:
    """Return `model.rank` as a function of the text that the pair spells."""
    if isinstance(model, RankBpe):
        return model.ids.get
    if ranks := _negated_scores(model):
        return ranks.get
    return lambda text, default: -model.scores.get(text, -default)


@tables.table
def _negated_scores(model: ScoreBpe) -> dict[str, float]:
    return dict(zip(model.scores, map(neg, model.scores.values()), strict=True))


def merge(piece: str, rank_of: RankOf, fewest: int = 1) -> list[str]:
    """Merge the characters of a short piece, but stop once only `fewest` parts are left."""
    parts = [*piece]
    if (merges_left := len(parts) - fewest) <= 0:
        return parts
    # On lists this short, plain loops are quicker than `map` and `min`.
    ranks, before = [], piece[0]
    for part in piece[1:]:
        ranks.append(rank_of(before + part, inf))
        before = part
    while True:
        best = inf
        for rank in ranks:
            if rank < best:
                best = rank
        if best == inf:
            return parts
        at = ranks.index(best)
        joined = parts[at] = parts[at] + parts.pop(at + 1)
        if not (merges_left := merges_left - 1):
            return parts
        del ranks[at]
        if at:
            ranks[at - 1] = rank_of(parts[at - 1] + joined, inf)
        if at < len(ranks):
            ranks[at] = rank_of(joined + parts[at + 1], inf)
