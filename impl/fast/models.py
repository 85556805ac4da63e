"""Fast versions of the models, as plain functions of a piece.

They inline the look-ups that the readable models make through methods, and hand anything unusual
back to those. Each is used only for a model of exactly its class.
"""

from array import array
from collections.abc import Callable
from functools import partial
from itertools import pairwise, repeat
from math import inf

from tokspec.impl.fast import heap_merge, merge_by_id, merge_by_text, tables
from tokspec.impl.fast.heap_merge import LONGEST_LIST
from tokspec.impl.fast.memo import Memo, TextMemo
from tokspec.impl.models.base import BYTE_TOKENS, Model
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
from tokspec.impl.models.unigram import REBASE_BEYOND, Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table

Encode = Callable[[str], list[int]]

_FOREIGN = 0xD800  # a surrogate, which no token holds


def encode_of(model: Model) -> Encode:
    """Return a function equal to `model.encode`."""

    def general(piece: str) -> list[int]:
        return model.encode(piece, heap_merge.merge)

    if type(model) is MergeBpe and not model.prefix and not model.suffix:
        return _by_ids(model, general)
    if type(model) is RankBpe:
        return _by_ranks(model, general)
    if type(model) is ScoreBpe and not model.unused:
        return _by_scores(model, general)
    if type(model) is Unigram and model.unk in model.ids:
        return _by_unigram(model)
    if type(model) is WordPiece and model.unk in model.ids:
        return _by_longest_match(model)
    return general


def spelled(encode: Encode) -> Encode:
    """Return `encode` with `SpellBytes` in front of it."""
    return lambda text: encode(byte_table.spell(text.encode()))


def encode_bytes_of(model: Model) -> Encode:
    """Return a function equal to `spelled(model.encode)`. Merging by ids needs no spelling."""
    otherwise = spelled(encode_of(model))
    if type(model) is not MergeBpe or model.prefix or model.suffix or model.ignore_merges:
        return otherwise
    byte_ids, table = [*map(model.ids.get, byte_table.ALPHABET)], merge_by_id.WhenWorthIt(model)

    def encode(text: str) -> list[int]:
        if table.merge and len(data := text.encode()) <= LONGEST_LIST:
            return table.merge(data, byte_ids)
        table.count_piece()
        return otherwise(text)

    return otherwise if None in byte_ids else encode


def _by_ids(model: MergeBpe, general: Encode) -> Encode:
    ids, whole, table = model.ids, model.ignore_merges, merge_by_id.WhenWorthIt(model)
    on_strings = _by_merges(model, general)
    has_every_byte = model.byte_fallback and all(map(ids.__contains__, BYTE_TOKENS))

    def with_unknown(piece: str) -> list[str]:
        if not has_every_byte:
            return model.symbols(piece)
        symbols = []
        for character in piece:
            if character in ids:
                symbols.append(character)
            else:
                for byte in character.encode():
                    symbols.append(BYTE_TOKENS[byte])
        return symbols

    def encode(piece: str) -> list[int]:
        if not table.merge or len(piece) > LONGEST_LIST:
            table.count_piece()
            return on_strings(piece)
        if whole and piece in ids:
            return [ids[piece]]
        if piece[0] in ids:  # an exception is slow, and an unknown character often comes alone
            try:
                return table.merge(piece, ids)
            except KeyError:
                pass
        return table.merge(with_unknown(piece), ids)

    return encode


def _by_merges(model: MergeBpe, general: Encode) -> Encode:
    ids, rank, whole = model.ids, model.merges.get, model.ignore_merges
    known, id_of, never = ids.__contains__, ids.__getitem__, repeat(inf)

    def encode(piece: str) -> list[int]:
        if whole and piece in ids:
            return [ids[piece]]
        if len(piece) > LONGEST_LIST:
            return general(piece)
        parts = [*piece] if all(map(known, piece)) else model.symbols(piece)
        ranks = [*map(rank, pairwise(parts), never), inf]
        while (best := min(ranks)) is not inf:
            at = ranks.index(best)
            joined = parts[at] = parts[at] + parts.pop(at + 1)
            if at:
                ranks[at - 1] = rank((parts[at - 1], joined), inf)
            del ranks[at]
            if at + 1 < len(parts):
                ranks[at] = rank((joined, parts[at + 1]), inf)
        try:
            return [*map(id_of, parts)]
        except KeyError:
            return general(piece)

    return encode


def _by_ranks(model: RankBpe, general: Encode) -> Encode:
    ids, rank_of = model.ids, merge_by_text.ranking(model)

    def encode(piece: str) -> list[int]:
        if piece in ids or len(piece) > LONGEST_LIST:
            return general(piece)
        try:
            return [*map(ids.__getitem__, merge_by_text.merge(piece, rank_of))]
        except KeyError:
            return general(piece)

    return encode


def _by_scores(model: ScoreBpe, general: Encode) -> Encode:
    rank_of, may_hold_user_defined = merge_by_text.ranking(model), model.finder.opening.search

    def encode(piece: str) -> list[int]:
        if len(piece) > LONGEST_LIST or may_hold_user_defined(piece):
            return general(piece)
        return model.ids_of(merge_by_text.merge(piece, rank_of))

    return encode


def _by_longest_match(model: WordPiece) -> Encode:
    id_of, unk_id, longest = model.ids.get, model.unk_id(""), model.longest_token
    most = inf if model.max_characters is None else model.max_characters

    def encode(piece: str) -> list[int]:
        if len(piece) > most:
            return [unk_id]
        ids, start, prefix = [], 0, ""
        while text := piece[start : start + longest]:
            while (id := id_of(prefix + text)) is None:
                if not (text := text[:-1]):
                    return [unk_id]
            ids.append(id)
            start, prefix = start + len(text), model.prefix
        return ids

    return encode


def _by_unigram(model: Unigram) -> Encode:
    """Without byte fallback, the ids do not show which character it was that no token holds."""
    search = partial(_unigram, model)
    if model.byte_fallback or not (alphabet := tables.alphabet(model)):
        return search
    disguises = Memo[int, int](lambda point: point if chr(point) in alphabet else _FOREIGN)
    disguised = TextMemo(search)

    def encode(piece: str) -> list[int]:
        if alphabet.issuperset(piece):
            return _unigram(model, piece)
        return disguised[piece.translate(disguises)][:]

    return encode


def _unigram(model: Unigram, piece: str) -> list[int]:
    """A trie would save up to a third of this, for a dictionary at every prefix of every token."""
    score_of, prefixes, size = model.scores.get, model.prefixes, len(piece)
    narrow = array("f", [0.0]) if model.float_bits == 32 else None  # storing in it rounds
    best = [0.0] * (size + 1)
    last = [""] * (size + 1)  # the token that ends the best path to each place
    for end, text in enumerate(piece, 1):
        so_far = best[end - 1]
        if narrow and abs(so_far) > REBASE_BEYOND:
            return model.ids_of(model.best_path(piece))
        score: float | None = score_of(text, model.unk_score)
        while True:
            if score is not None:
                score += so_far
                if narrow:
                    narrow[0] = score
                    score = narrow[0]
                if not last[end] or score > best[end]:
                    best[end] = score
                    last[end] = text
            if end == size or text not in prefixes:
                break
            text += piece[end]
            end += 1
            score = score_of(text)
    path = []
    while size:
        path.append(last[size])
        size -= len(last[size])
    path.reverse()
    if model.unk in path or not all(map(model.scores.__contains__, path)):
        return model.ids_of(path)
    return [*map(model.ids.__getitem__, path)]
