"""The merges that a BPE model can ever make, however its file expresses them.

The merges inside a stretch of text that ends up as one token happen in the same order whatever
surrounds it. So each token is only ever made by one pair, the one that joins last when the token
is encoded alone, and every other pair can be left out without changing any id.
"""

import re
from collections.abc import Iterable
from operator import itemgetter

from tokspec.impl.errors import EncodeError
from tokspec.impl.fast import heap_merge
from tokspec.impl.models.bpe import MergeBpe, Pair, RankBpe, ScoreBpe

Bpe = MergeBpe | RankBpe | ScoreBpe


class _LastJoin:
    def __init__(self, model: Bpe) -> None:
        self.rank = model.rank
        self.pair = ("", "")

    def join(self, left: str, right: str) -> str:
        self.pair = left, right
        return left + right


def live_merges(model: Bpe) -> dict[Pair, float]:
    """Return the pairs that can join with their ranks, lowest first. Only scores can tie."""
    rules, found = _LastJoin(model), {}
    tokens: Iterable[str] = model.scores if isinstance(model, ScoreBpe) else model.ids
    if isinstance(model, MergeBpe):
        found = _merges_of_other_symbols(model)
        tokens = () if model.prefix or model.suffix else set(map("".join, model.merges))
    for token in tokens:
        parts = _symbols(model, token)
        if len(parts) > 1 and heap_merge.merge(parts, rules) == [token]:
            found[rules.pair] = model.rank(*rules.pair) or 0
    return dict(sorted(found.items(), key=itemgetter(1)))


def _symbols(model: Bpe, token: str) -> list[str]:
    try:
        return model.symbols(token) if isinstance(model, MergeBpe) else list(token)
    except EncodeError:
        return []


def _merges_of_other_symbols(model: MergeBpe) -> dict[Pair, float]:
    """Return the merges of parts that are not plain text. These are all taken to be live."""
    if model.prefix or model.suffix:
        return dict(model.merges)
    names = ["<0x[0-9A-F]{2}>"] if model.byte_fallback else []
    names += [re.escape(model.unk)] if model.unk else []
    if not names:
        return {}
    holds_name = re.compile("|".join(names)).search
    return {pair: rank for pair, rank in model.merges.items() if any(map(holds_name, pair))}
