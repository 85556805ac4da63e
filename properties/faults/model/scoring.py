"""Faults in which tokens a model can choose, and in the scores that it chooses by."""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product
from math import exp

from tokspec.impl.definition import Definition
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import ScoreBpe
from tokspec.impl.models.merging import Merge
from tokspec.impl.models.unigram import Unigram, float32
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.edits import Rescore, around_model, core, rescored, with_model
from tokspec.properties.faults.load.vocabulary import rare_word, token_probes
from tokspec.properties.faults.model.merging import spelled, without
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.inputs.sweeps.vocabulary import overlapping_rivals, rivals
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("model")

_LONGEST_HALF = 65_504.0
_SHORTEST_REACH = 6


@lru_cache(maxsize=2)
def _contested(context: ModelContext) -> list[str]:
    """Return texts in which two ways of cutting score nearly the same."""
    if not isinstance(context.definition.model, Unigram | ScoreBpe):
        return []
    return spelled(
        context, list(spread((rivals(context) or overlapping_rivals(context))[:60_000], 6000))
    )


def _tied(context: ModelContext) -> list[str]:
    """Return runs of one character, which have many cuts into the same tokens."""
    units = {token[0] for token in context.tokens if len(token) > 1 and len({*token}) == 1}
    runs = [unit * length for unit in sorted(units)[:40] for length in range(3, 24)]
    return [*runs, *spread(_contested(context), 600)]


def _half(score: float) -> float:
    kept = max(score, -_LONGEST_HALF)
    return float(struct.unpack("e", struct.pack("e", min(kept, _LONGEST_HALF)))[0])


def _brain(score: float) -> float:
    return float(struct.unpack(">f", struct.pack(">f", score)[:2] + b"\0\0")[0])


_ROUNDINGS: dict[str, Callable[[float], float]] = {
    "cut off at the decimal point": int,
    "rounded to whole numbers": round,
    "rounded to one decimal": lambda score: round(score, 1),
    "rounded to two decimals": lambda score: round(score, 2),
    "held as bfloat16": _brain,
    "held as float16": _half,
}


@fault.edit(
    "scores-differ-in-last-digits",
    "JSON-1",
    "Scores differ from those of tokenizers in their last digits, which decide ties",
    "Keep 64 bits, and read each number as tokenizers does, which is not always the nearest float.",
    probes=_tied,
)
def scores_differ_in_last_digits(definition: Definition) -> Definition:
    """A trained score is a float32, so reading it exactly and holding 32 bits give the same."""
    return rescored(definition, lambda token, score: float32(score))


@fault.edit(
    "scores-rounded",
    "UNIGRAM-3",
    "Scores lose their precision",
    "Parse scores as floats, whatever the locale, and keep every bit of them.",
    variants=each(*_ROUNDINGS),
    plant=lambda context: each("held as float16", "cut off at the decimal point"),
    probes=lambda context, _: _contested(context),
    detail="they are {0}",
)
def scores_rounded(definition: Definition, how: str) -> Definition:
    return rescored(definition, lambda token, score: _ROUNDINGS[how](score))


_GOALS: dict[str, Rescore] = {
    "the fewest tokens win, then the best sum": lambda token, score: score - 1000,
    "every token has one score": lambda token, score: -1.0,
    "every score is 0": lambda token, score: 0.0,
    "probabilities are added, not their logarithms": lambda token, score: exp(min(score, 0)),
    "the signs are turned": lambda token, score: -score,
}


@fault.edit(
    "scores-not-summed",
    "UNIGRAM-1",
    "The path is not the one whose scores sum highest",
    "Load each token's score, and keep the path with the highest sum.",
    variants=each(*_GOALS),
    probes=lambda context, _: spread(_contested(context), 600),
    detail="{0}",
)
def scores_not_summed(definition: Definition, goal: str) -> Definition:
    model = core(definition.model)
    if not isinstance(model, Unigram):
        return definition
    unk_score = _GOALS[goal]("", model.unk_score)
    return with_model(rescored(definition, _GOALS[goal]), unk_score=unk_score)


def _intruders(evidence: Evidence) -> Iterator[Params]:
    scores = getattr(core(evidence.definition.model), "scores", {})
    for id in sorted({*id_list(evidence.actual)} - {*id_list(evidence.expected)})[-8:]:
        if evidence.definition.tokens.get(id) in scores:
            yield (id,)


def _overlapping(context: ModelContext, id: int) -> list[str]:
    token = context.definition.tokens[id]
    holding = [other for other in (*context.tokens, *overlapping_rivals(context)) if token in other]
    return [*token_probes(context, [id]), *spelled(context, list(spread(holding, 200)))]


def _sometimes_losing(context: ModelContext) -> list[Params]:
    """Return a late token that another way of cutting beats in some text."""
    model = context.definition.model
    for token in (
        context.tokens[len(context.tokens) * 7 // 8 :: -1][:50]
        if overlapping_rivals(context)
        else ()
    ):
        if len(token) > 3 and token in getattr(model, "scores", ()):
            faulty = ModelContext(token_score_lost(context.definition, model.ids[token]))
            texts = _overlapping(context, model.ids[token])
            if any(faulty.ids(text) != context.ids(text) for text in texts):
                return each(model.ids[token])
    return []


@fault.edit(
    "token-score-lost",
    "LOAD-1",
    "A token has the score 0, and wins where it should lose",
    "Compare this entry of the loaded scores with the file's.",
    guess=_intruders,
    plant=_sometimes_losing,
    probes=_overlapping,
    detail="id {0}",
    narrow=True,
)
def token_score_lost(definition: Definition, id: int) -> Definition:
    lost = definition.tokens[id]
    return rescored(definition, lambda token, score: 0.0 if token == lost else score)


def _size(context: ModelContext, token: str, unit: str) -> int:
    return lengths.measure(token.removeprefix(context.prefix), unit)


@lru_cache(maxsize=4)
def _by_size(context: ModelContext, unit: str) -> dict[int, list[int]]:
    """Return the ids of a few tokens of each size."""
    found: dict[int, list[int]] = {}
    for token in context.tokens:
        if (id := context.definition.model.ids.get(token)) is not None:
            found.setdefault(_size(context, token, unit), []).append(id)
    return {size: list(spread(found[size], 6)) for size in sorted(found) if size >= _SHORTEST_REACH}


def _sized_probes(context: ModelContext, _: int, unit: str) -> list[str]:
    ids = [id for group in _by_size(context, unit).values() for id in group]
    return token_probes(context, ids)


def _units(context: ModelContext) -> tuple[str, ...]:
    # A byte-level vocabulary spells each byte as one character.
    return ("characters",) if context.byte_level else ("characters", "bytes")


def _reaches(evidence: Evidence) -> Iterator[Params]:
    """Yield the size of the longest token that the engine does produce."""
    context, tokens = evidence.context, evidence.context.definition.tokens
    lost = {*id_list(evidence.expected)} - {*id_list(evidence.actual)} - context.added_ids
    for unit in _units(context):
        if any(_size(context, tokens.get(id, ""), unit) > _SHORTEST_REACH for id in lost):
            answers = evidence.ask(_sized_probes(context, 0, unit)).values()
            given = {id for answer in answers for id in id_list(answer)} - context.added_ids
            yield max((_size(context, tokens.get(id, ""), unit) for id in given), default=0), unit


def _nearly_every_size(context: ModelContext) -> list[Params]:
    unit = _units(context)[-1]
    sizes = list(_by_size(context, unit))
    return [(size, unit) for size in sizes[len(sizes) // 2 :][:1]]


@fault.edit(
    "long-tokens-out-of-reach",
    "LOAD-1",
    "Tokens above some length are never produced",
    "Take the longest token's length from the vocabulary, in the unit that the search counts in.",
    guess=_reaches,
    plant=_nearly_every_size,
    probes=_sized_probes,
    detail="those of more than {0} {1}",
    narrow=True,
)
def long_tokens_out_of_reach(definition: Definition, limit: int, unit: str) -> Definition:
    model = core(definition.model)
    prefix = getattr(model, "prefix", "")

    def is_lost(token: str) -> bool:
        return lengths.measure(token.removeprefix(prefix), unit) > limit

    def encode(inner: Model, piece: str, merge: Merge) -> list[int]:
        shorter = without(merge, lambda left, right, _: is_lost(left + right.removeprefix(prefix)))
        if piece in model.ids and is_lost(piece) and ModelContext(definition).looks_up_pieces:
            return [model.ids[part] for part in shorter(list(piece), model)]  # type: ignore[arg-type]
        return inner.encode(piece, shorter)

    if isinstance(model, Unigram):
        return rescored(definition, lambda token, score: None if is_lost(token) else score)
    if hasattr(model, "rank"):
        return around_model(definition, encode)
    kept = {
        token: id for token, id in model.ids.items() if token == model.unk or not is_lost(token)
    }
    return with_model(definition, ids=kept)


def _vanished(evidence: Evidence) -> list[Params]:
    gone = {*id_list(evidence.expected)} - {*id_list(evidence.actual)} - evidence.context.added_ids
    return each(*gone) if len(gone) == 1 else []


@fault.encode(
    "token-dropped",
    "LOAD-1",
    "One token's id is left out, and nothing takes its place",
    "Check that looking this token up succeeds, and that its id is not taken for `none`.",
    guess=_vanished,
    plant=lambda context: each(*rare_word(context)),
    probes=lambda context, id: [
        before + text + after
        for text in token_probes(context, [id], bare=True)
        for before, after in product(["", *"a .1", "th"], ["", *"e .\n"])
    ],
    detail="id {0}",
    narrow=True,
)
def token_dropped(inner: Tokenizer, text: str, parse: bool, add: bool, lost: int) -> list[int]:
    return [id for id in inner.encode(text, parse, add) if id != lost]
