"""Faults in the merge loop of BPE."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.models import merging
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import RankBpe
from tokspec.impl.models.merging import Merge, Rules
from tokspec.impl.unicode.graphemes import graphemes
from tokspec.properties.faults.edits import core, with_model
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, fixed
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.inputs.sweeps.vocabulary import lengthened, rivals, texts_for
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("model")

Rerank = Callable[[str, str, float], float | None]
Chosen = Callable[[str, str, float], bool]
_LAST = 1e9
_RUNS = [opening + unit * n for unit in "a.0 -=l" for n in range(3, 12) for opening in ("", "x")]


@dataclass(frozen=True)
class _Reranked:
    rules: Rules
    rerank: Rerank

    def rank(self, left: str, right: str) -> float | None:
        rank = self.rules.rank(left, right)
        return None if rank is None else self.rerank(left, right, rank)

    def join(self, left: str, right: str) -> str:
        return self.rules.join(left, right)


def reranked(merge: Merge, rerank: Rerank) -> Merge:
    return lambda parts, rules: merge(parts, _Reranked(rules, rerank))


def without(merge: Merge, lost: Chosen) -> Merge:
    return reranked(merge, lambda left, right, rank: None if lost(left, right, rank) else rank)


def spelled(context: ModelContext, spellings: list[str]) -> list[str]:
    """Return texts in which these strings of the vocabulary's notation get merged."""
    texts = [text for spelling in spellings for text in texts_for(context, spelling)[:2]]
    longer = [lengthened(context, text) for text in texts] if context.looks_up_pieces else []
    return [*texts, *filter(None, longer)]


def merge_probes(context: ModelContext, chosen: Chosen) -> list[str]:
    pairs = ["".join(pair) for pair, rank in context.merges.items() if chosen(*pair, rank)]
    return spelled(context, list(spread(pairs, 200)))


def _word_probes(context: ModelContext, *_: object) -> list[str]:
    joined = map("".join, pairwise(spread(context.words, 200)))
    return [*spelled(context, list(spread(context.tokens, 300))), *joined, *_RUNS]


def _pieces(evidence: Evidence) -> list[str]:
    try:
        return ModelContext(evidence.definition).pieces(evidence.text)[:8]
    except EncodeError:
        return []


def merges_in(evidence: Evidence) -> list[tuple[str, str, float]]:
    """Return the merges that the reference makes on the failing text, the last one first."""
    made: list[tuple[str, str, float]] = []
    for piece in _pieces(evidence):
        try:
            evidence.definition.model.encode(
                piece[:200],
                lambda parts, rules: merging.merge(parts, rules, lambda *m: made.append(m)),
            )
        except EncodeError:
            continue
    return list(dict.fromkeys(made[::-1]))[:24]


@fault.piece(
    "merges-in-text-order",
    "BPE-2",
    "Pairs are joined from left to right, whatever their rank",
    "Join the pair of lowest rank first, by the merge list: a GGUF's scores may all be 0.",
    probes=_word_probes,
)
def merges_in_text_order(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, reranked(merge, lambda left, right, rank: 0))


@fault.piece(
    "merges-in-passes",
    "BPE-2",
    "Pairs are joined in passes over the text, whatever their rank",
    "Join the pair of lowest rank first, then look again.",
    probes=_word_probes,
)
def merges_in_passes(model: Model, piece: str, merge: Merge) -> list[int]:
    def passes(parts: list[str], rules: Rules) -> list[str]:
        while True:
            joined: list[str] = []
            fresh = False
            for part in parts:
                fresh = not fresh and bool(joined) and rules.rank(joined[-1], part) is not None
                joined.append(rules.join(joined.pop(), part) if fresh else part)
            if len(joined) == len(parts):
                return parts
            parts = joined

    return model.encode(piece, passes)


@fault.piece(
    "ranks-taken-as-scores",
    "BPE-2",
    "The merge of highest rank is made first",
    "The lowest rank goes first, but the highest score: do not use one as the other.",
    probes=_word_probes,
)
def ranks_taken_as_scores(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, reranked(merge, lambda left, right, rank: -rank))


@dataclass(frozen=True)
class _ById:
    model: Model
    rules: Rules
    listed_only: bool

    def rank(self, left: str, right: str) -> float | None:
        if self.listed_only and self.rules.rank(left, right) is None:
            return None
        return self.model.ids.get(self.join(left, right))

    def join(self, left: str, right: str) -> str:
        return self.rules.join(left, right)


@fault.piece(
    "merges-ordered-by-id",
    "BPE-2",
    "Merges are ordered by the id of their result",
    "Order merges by the merge list, or by score where the model has no list.",
    variants=each(True, False),
    probes=lambda context, _: [*_word_probes(context), *(" " * n + "a" for n in range(2, 40))],
    detail=lambda listed_only: "" if listed_only else "and any two parts that spell a token join",
)
def merges_ordered_by_id(model: Model, piece: str, merge: Merge, listed_only: bool) -> list[int]:
    return model.encode(piece, lambda parts, rules: merge(parts, _ById(model, rules, listed_only)))


@dataclass(frozen=True)
class _Mirrored:
    rules: Rules

    def rank(self, left: str, right: str) -> float | None:
        return self.rules.rank(right, left)

    def join(self, left: str, right: str) -> str:
        return self.rules.join(right, left)


@fault.piece(
    "rightmost-merge-first",
    "BPE-2",
    "Of two places for one merge, the right one is taken",
    "Break ties by position, leftmost first; a heap needs the position in its key.",
    probes=fixed(*_RUNS),
)
def rightmost_merge_first(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, lambda parts, rules: merge(parts[::-1], _Mirrored(rules))[::-1])


@fault.piece(
    "whole-piece-not-looked-up",
    "BPE-3",
    "A piece that is itself a token is still merged up from its bytes",
    "With ignore_merges, and always for a rank file, look the whole piece up first.",
    probes=lambda context: spelled(context, list(spread(context.tokens[-30_000:], 1500))),
)
def whole_piece_not_looked_up(model: Model, piece: str, merge: Merge) -> list[int]:
    real = core(model)
    if piece in real.ids and (isinstance(real, RankBpe) or getattr(real, "ignore_merges", False)):
        parts = merge(list(piece), real)  # type: ignore[arg-type]
        return [real.ids[part] for part in parts if part in real.ids]
    return model.encode(piece, merge)


@fault.edit(
    "whole-piece-looked-up",
    "BPE-3",
    "A piece that is itself a token is not merged",
    "Look the whole piece up first only if the model sets ignore_merges.",
    probes=lambda context: spelled(context, list(spread(context.tokens, 1500))),
)
def whole_piece_looked_up(definition: Definition) -> Definition:
    return with_model(definition, ignore_merges=True)


@fault.piece(
    "graphemes-as-symbols",
    "BPE-1",
    "Merging starts from grapheme clusters",
    "Start from code points: a language's own `Character` may hold several.",
    probes=fixed(
        *(base + mark for base in "aeวก " for mark in hard_strings.MARKS),
        *hard_strings.EMOJI,
        "a\r\nb",
    ),
)
def graphemes_as_symbols(model: Model, piece: str, merge: Merge) -> list[int]:
    real, ids = core(model), []
    if not getattr(real, "byte_fallback", False):
        return model.encode(piece, merge)
    for known, run in groupby(graphemes(piece), key=lambda one: len(one) == 1 or one in real.ids):
        text = "".join(run)
        ids += (
            model.encode(text, merge)
            if known
            else [real.ids[t] for t in real.byte_tokens(text) or ()]
        )
    return ids


def _step_limits(evidence: Evidence) -> list[Params]:
    size = lengths.measure(evidence.text, "bytes")
    return each(*lengths.below(size)[:3]) if size < 3000 else []  # trying one takes size² steps


@fault.piece(
    "merging-stops-early",
    "BPE-2",
    "Merging stops after a fixed number of steps",
    "Merge until no pair has a rank.",
    variants=each(100),
    guess=_step_limits,
    probes=lengths.probes,
    detail="after {0:,}",
    long=True,
)
def merging_stops_early(model: Model, piece: str, merge: Merge, most: int) -> list[int]:
    def counted(parts: list[str], rules: Rules) -> list[str]:
        ranks = list(map(rules.rank, parts, parts[1:]))
        for _ in range(most):
            if (best := min((r for r in ranks if r is not None), default=None)) is None:
                break
            at = ranks.index(best)
            parts[at : at + 2] = [rules.join(parts[at], parts[at + 1])]
            low = max(at - 1, 0)
            ranks[low : at + 2] = map(rules.rank, parts[low : at + 1], parts[low + 1 : at + 2])
        return parts

    return model.encode(piece, counted if len(piece) > most else merge)


def _around_merge(context: ModelContext, left: str, right: str, *_: object) -> list[str]:
    both = left + right
    holding = [token for token in context.tokens if both in token]
    others = [a + b + right for a, b in context.merges if b == left][:60]
    others += [left + a + b for a, b in context.merges if a == right][:60]
    texts = spelled(context, [both, *spread(holding, 60), *others])
    shapes = ("a\n@", "@ b", "@\n@", "x@", "@s", " @", "@q", "(@)")
    return [*texts, *(shape.replace("@", text) for text in texts[:2] for shape in shapes)]


def _late_merge(context: ModelContext) -> list[Params]:
    made = (pair for pair in list(context.merges)[len(context.merges) * 7 // 8 :: -1])
    return next(([p] for p in made if len("".join(p)) > 4 and _is_used(context, *p)), [])


def _is_used(context: ModelContext, left: str, right: str) -> bool:
    lost = without(merging.merge, lambda *merge: merge[:2] == (left, right))
    model = context.definition.model
    pieces = [piece for text in spelled(context, [left + right]) for piece in context.pieces(text)]
    return any(model.encode(piece, lost) != model.encode(piece, merging.merge) for piece in pieces)


@fault.piece(
    "merge-missing",
    "BPE-2",
    "A merge is never made",
    "Compare this entry of the loaded merges with the file's; a rank or score of 0 is not `none`.",
    guess=lambda e: [(*m[:2], any_split) for m in merges_in(e) for any_split in (False, True)],
    plant=lambda context: [(*pair, False) for pair in _late_merge(context)],
    probes=_around_merge,
    detail=lambda left, right, any_split: (
        repr(left + right) if any_split else f"{left!r} + {right!r}"
    ),
    narrow=True,
)
def merge_missing(
    model: Model, piece: str, merge: Merge, left: str, right: str, any_split: bool
) -> list[int]:
    both = left + right
    if any_split and piece == both and hasattr(real := core(model), "rank"):
        parts = without(merge, lambda a, b, _: a + b == both)(list(piece), real)  # type: ignore[arg-type]
        return [real.ids[part] for part in parts if part in real.ids]
    lost = without(merge, lambda a, b, _: a + b == both and (any_split or a == left))
    return model.encode(piece, lost)


def _candidates(evidence: Evidence) -> dict[tuple[str, str], float]:
    """Return every merge that could be made anywhere in the failing text."""
    model = core(evidence.definition.model)
    if not hasattr(model, "rank"):
        return {}
    return {
        (piece[start:at], piece[at:end]): rank
        for piece in _pieces(evidence)
        if len(piece) <= 40
        for start in range(len(piece))
        for end in range(start + 2, len(piece) + 1)
        for at in range(start + 1, end)
        if (rank := model.rank(piece[start:at], piece[at:end])) is not None
    }


def _misorders(evidence: Evidence) -> Iterator[Params]:
    possible = _candidates(evidence)
    for left, right, rank in merges_in(evidence):
        for (a, b), other in possible.items():
            if other > rank and (a == right or b == left):
                yield from (((left, right, other + 0.5),), ((a, b, rank - 0.5),))
                yield ((left, right, other), (a, b, rank))
                yield from (((left, right, _LAST),), ((a, b, -_LAST),))


def _close_rivals(context: ModelContext) -> list[Params]:
    merges = context.merges
    for spelling in rivals(context)[200:2000]:
        for first in range(1, len(spelling)):
            for second in range(first + 1, len(spelling)):
                a, b, c = spelling[:first], spelling[first:second], spelling[second:]
                if (a, b) in merges and (b, c) in merges:
                    moves = ((a, b, merges[b, c]), (b, c, merges[a, b]))
                    model = context.definition.model
                    pieces = [p for t in spelled(context, [spelling]) for p in context.pieces(t)]
                    right = [model.encode(piece, merging.merge) for piece in pieces]
                    if [
                        merge_out_of_order(model, p, merging.merge, *moves) for p in pieces
                    ] != right:
                        return [moves]
    return []


@fault.piece(
    "merge-out-of-order",
    "BPE-2",
    "A merge is made at the wrong time",
    "Keep the order of the merge list exactly; look for an unstable sort or a rounded rank.",
    guess=_misorders,
    plant=_close_rivals,
    probes=lambda context, *moves: [
        text for move in moves for text in _around_merge(context, *move)
    ],
    detail=lambda *moves: "; ".join(
        f"{left!r} + {right!r} comes "
        + {_LAST: "last", -_LAST: "first"}.get(r, f"near rank {r:.0f}")
        for left, right, r in moves
    ),
    narrow=True,
)
def merge_out_of_order(
    model: Model, piece: str, merge: Merge, *moves: tuple[str, str, float]
) -> list[int]:
    ranks = {(left, right): rank for left, right, rank in moves}
    return model.encode(piece, reranked(merge, lambda a, b, rank: ranks.get((a, b), rank)))
