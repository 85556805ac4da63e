"""The merges that a BPE model can ever make, however its file expresses them.

The merges inside a stretch of text that ends up as one token happen in the same order whatever
surrounds it. So each token is only ever made by one pair, the one that joins last when the token
is encoded alone, and every other pair can be left out without changing any id.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from math import inf, nan
from operator import itemgetter, lt

from tokspec.impl.errors import EncodeError
from tokspec.impl.fast import heap_merge, merge_by_text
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
    found = _of_a_list(model) if isinstance(model, MergeBpe) else _of_ranked_tokens(model)
    return dict(sorted(found, key=itemgetter(1)))


def merges_alike(listed: MergeBpe, ranked: RankBpe | ScoreBpe, live: Mapping[Pair, float]) -> bool:
    """Say whether a list is sure to make just the merges of `ranked`, whose live ones are given.

    Two neighbouring parts are the last two of their text encoded alone, so if they spell a token
    they are its live pair. A list of such tokens that has each live pair in its turn is the same.
    """
    made = {*map("".join, listed.merges)}
    joined = "".join(made)
    return (
        _rises([-inf, *map(listed.merges.get, live, repeat(nan))])
        and _rises([*live.values()])
        and made.issubset(_tokens(ranked))
        and listed.ids.keys() >= set(joined)
        and not listed.prefix + listed.suffix
        and not _other_symbols(listed).search(joined)
    )


def _rises(values: list[float]) -> bool:
    return all(map(lt, values, values[1:]))


def _tokens(model: RankBpe | ScoreBpe) -> Collection[str]:
    return model.scores if isinstance(model, ScoreBpe) else model.ids


def _of_ranked_tokens(model: RankBpe | ScoreBpe) -> Iterator[tuple[Pair, float]]:
    rank_of = merge_by_text.ranking(model)
    for token in _tokens(model):
        if len(token) > heap_merge.LONGEST_LIST:
            yield from _last_join(model, token, list(token))
        elif len(parts := merge_by_text.merge(token, rank_of, fewest=2)) == 2:
            yield (parts[0], parts[1]), rank_of(token, inf)


def _of_a_list(model: MergeBpe) -> Iterator[tuple[Pair, float]]:
    yield from _merges_of_other_symbols(model).items()
    for token in () if model.prefix or model.suffix else set(map("".join, model.merges)):
        with suppress(EncodeError):
            yield from _last_join(model, token, model.symbols(token))


def _last_join(model: Bpe, token: str, symbols: list[str]) -> Iterator[tuple[Pair, float]]:
    rules = _LastJoin(model)
    if len(symbols) > 1 and heap_merge.merge(symbols, rules) == [token]:
        yield rules.pair, model.rank(*rules.pair) or 0


def _merges_of_other_symbols(model: MergeBpe) -> dict[Pair, float]:
    """Return the merges of parts that are not plain text. These are all taken to be live."""
    if model.prefix or model.suffix:
        return dict(model.merges)
    holds_name = _other_symbols(model).search
    return {pair: rank for pair, rank in model.merges.items() if any(map(holds_name, pair))}


def _other_symbols(model: MergeBpe) -> re.Pattern[str]:
    names = ["<0x[0-9A-F]{2}>"] if model.byte_fallback else []
    names += [re.escape(model.unk)] if model.unk else []
    return re.compile("|".join(names) or "(?!)")
