"""Faults in reading the vocabulary: which token has which id."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from tokspec.impl.definition import Definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.variation import Wrapper
from tokspec.properties.cases import first_difference, predict
from tokspec.properties.faults.edits import core, rescored, with_model
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.inputs.sweeps.vocabulary import texts_for
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("load")

_FURTHEST_SHIFT = 1000


@dataclass
class Renumbered(Wrapper):
    """Gives other numbers for some ids, and reads them back through `backward`."""

    inner: Tokenizer
    forward: Callable[[int], int]
    backward: Callable[[int], int] = int

    def __post_init__(self) -> None:
        super().__init__(self.inner)

    def encode(self, text: str, parse_special: bool = True, add_special: bool = False) -> list[int]:
        return list(map(self.forward, self.inner.encode(text, parse_special, add_special)))

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        known = self.definition.tokens
        return self.inner.decode((n for n in map(self.backward, ids) if n in known), skip_special)


def _changed_ids(evidence: Evidence) -> list[tuple[int, int]]:
    expected, actual = id_list(evidence.expected), id_list(evidence.actual)
    at = first_difference(expected, actual)
    return [(expected[at], actual[at])] if len(expected) == len(actual) > at else []


def _offsets(evidence: Evidence) -> list[Params]:
    return [(given - right,) for right, given in _changed_ids(evidence)]


def token_probes(context: ModelContext, ids: Iterable[int], *, bare: bool = False) -> list[str]:
    tokens = context.definition.tokens
    texts = [
        text
        for id in ids
        for text in ([tokens[id]] if id in context.added_ids else texts_for(context, tokens[id]))
    ]
    shapes = (
        ("@", "a\n@", "@ b", "@\n@", "x@", "@s", " @") if len(texts) < 20 and not bare else ("@",)
    )
    return [shape.replace("@", text) for text in texts for shape in shapes]


@fault.wrap(
    "ids-offset",
    "LOAD-1",
    "Every id is off by the same amount",
    "Use the ids that the file gives; do not count lines from 1 or skip reserved entries.",
    variants=each(1),
    guess=_offsets,
    detail="by {0:+}",
)
def ids_offset(inner: Tokenizer, offset: int) -> Tokenizer:
    return Renumbered(inner, lambda id: id + offset, lambda id: id - offset)


@fault.wrap(
    "added-ids-renumbered",
    "JSON-2",
    "Added tokens have the wrong ids",
    "Keep the gaps in the id range, and count added tokens from the size of the vocabulary.",
    variants=each(-1),
    guess=_offsets,
    probes=lambda context, _: token_probes(context, spread(sorted(context.added_ids), 60)),
    detail="off by {0:+}",
)
def added_ids_renumbered(inner: Tokenizer, offset: int) -> Tokenizer:
    added = {token.id for token in inner.definition.added}
    backward = dict.fromkeys(added, -1) | {id + offset: id for id in added}
    return Renumbered(
        inner, lambda id: id + offset * (id in added), lambda id: backward.get(id, id)
    )


def _learned(evidence: Evidence, ids: Iterable[int]) -> dict[int, int]:
    """Ask for these tokens, and return the id that the engine gives in the place of each."""
    table: dict[int, int] = {}
    context = evidence.context
    for input, answer in evidence.ask(token_probes(context, ids, bare=True)).items():
        right, given = id_list(predict(context.reference, evidence.mode, input)), id_list(answer)
        table |= dict(zip(right, given, strict=True)) if len(right) == len(given) else {}
    return table


def _first_shifted(evidence: Evidence) -> Iterator[Params]:
    """Close in on the id from which the engine's are off, a hundred tokens at a time."""
    ids = evidence.context.all_ids
    for first, given in _changed_ids(evidence):
        offset, last_right = given - first, -1
        for _ in range(4 if abs(offset) <= _FURTHEST_SHIFT else 0):
            between = ids[bisect_right(ids, last_right) : bisect_left(ids, first)]
            table = _learned(evidence, spread(between, 100))
            first = min([first, *(id for id in table if table[id] == id + offset)])
            last_right = max([last_right, *(id for id in table if table[id] == id < first)])
        if last_right >= 0 and first < ids[-3]:
            yield first, offset


@fault.wrap(
    "ids-shifted",
    "LOAD-1",
    "From one token on, every id is off by the same amount",
    "Look at the entry before it: a reader may skip it, or take a character in it for a line end.",
    guess=_first_shifted,
    plant=lambda context: [(id, -1) for id in rare_word(context)],
    probes=lambda context, *_: token_probes(context, spread(context.all_ids, 400)),
    detail="from id {0} on, by {1:+}",
)
def ids_shifted(inner: Tokenizer, first: int, offset: int) -> Tokenizer:
    return Renumbered(
        inner,
        lambda id: id + offset * (id >= first),
        lambda id: id - offset * (id - offset >= first),
    )


def _permutations(evidence: Evidence) -> Iterator[Params]:
    context = evidence.context
    for right, given in _changed_ids(evidence):
        near = (id + step for id in (right, given) for step in range(-150, 151))
        known = filter(context.definition.tokens.__contains__, near)
        table = _learned(evidence, [*known, *spread(sorted(context.added_ids), 300)])
        moved = {id: new for id, new in sorted(table.items()) if id != new}
        if len(moved) > 2 and moved.keys() == set(moved.values()):
            yield (tuple(moved.items()),)


def _reversed_added(context: ModelContext) -> list[Params]:
    ids = [token.id for token in context.added if token.matched][-4:]
    return [(tuple(zip(ids, ids[::-1], strict=True)),)] if len(ids) == 4 else []


@fault.wrap(
    "ids-permuted",
    "LOAD-1",
    "Several tokens have each other's ids",
    "Take each id from the file; do not number tokens in sorted order, or in a hash map's.",
    guess=_permutations,
    plant=_reversed_added,
    probes=lambda context, pairs: token_probes(context, [id for id, _ in pairs]),
    detail=lambda pairs: f"{len(pairs)} of those from {pairs[0][0]} to {pairs[-1][0]}",
)
def ids_permuted(inner: Tokenizer, pairs: Iterable[tuple[int, int]]) -> Tokenizer:
    forward = dict(pairs)
    backward = {new: old for old, new in forward.items()}
    return Renumbered(inner, lambda id: forward.get(id, id), lambda id: backward.get(id, id))


@fault.wrap(
    "ids-overflow",
    "LOAD-1",
    "Large ids wrap around",
    "Hold ids in 32 bits.",
    variants=[(16, False), (16, True), (17, False)],
    probes=lambda context, *_: token_probes(context, spread(context.all_ids, 200)),
    detail="they are kept in {0} bits",
)
def ids_overflow(inner: Tokenizer, bits: int, signed: bool) -> Tokenizer:
    half = signed << (bits - 1)
    return Renumbered(inner, lambda id: (id + half) % (1 << bits) - half)


@lru_cache(maxsize=2)
def _canonical_predictors(context: ModelContext) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for token, id in context.definition.model.ids.items():
        groups.setdefault(unicodedata.normalize("NFD", token), []).append(id)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _canonical_instances(context: ModelContext) -> list[Params]:
    groups = _canonical_predictors(context)
    return [
        (tuple((id, group[kept]) for group in groups for id in group if id != group[kept]),)
        for kept in ((0, -1) if groups else ())
    ]


@fault.wrap(
    "tokens-merged-by-equivalence",
    "LOAD-1",
    "Tokens that are canonically equivalent share one id",
    "Key the vocabulary by bytes: Swift's strings, for one, compare by canonical equivalence.",
    guess=lambda found: _canonical_instances(found.context) if _changed_ids(found) else [],
    plant=_canonical_instances,
    probes=lambda context, pairs: token_probes(context, [id for id, _ in pairs[:200]]),
)
def tokens_merged_by_equivalence(inner: Tokenizer, pairs: Iterable[tuple[int, int]]) -> Tokenizer:
    table = dict(pairs)
    return Renumbered(inner, lambda id: table.get(id, id))


def rare_word(context: ModelContext) -> list[int]:
    """Return the id of a late token that its own text produces, to plant a rare fault on."""
    model = context.definition.model
    for token in context.tokens[len(context.tokens) * 7 // 8 :: -1]:
        texts = texts_for(context, token)
        if len(token) > 3 and texts and model.ids.get(token) in context.ids(texts[0]):
            return [model.ids[token]]
    return []


def _wrong_ids(evidence: Evidence) -> list[Params]:
    """An id that decodes to the text of another may have changed places with it."""
    if len(evidence.ids) != 1 or not isinstance(text := evidence.actual, str):
        return [(*ids, swap) for ids in _changed_ids(evidence) for swap in (False, True)]
    context = evidence.context
    others = (id for id in context.all_ids if context.reference.decode((id,)) == text)
    return [(evidence.ids[0], other, True) for other in islice(others, 2)]


@fault.wrap(
    "token-has-wrong-id",
    "LOAD-1",
    "A token has the wrong id",
    "Compare this entry of the loaded vocabulary with the file's.",
    guess=_wrong_ids,
    plant=lambda context: [(id, id - 1, True) for id in rare_word(context)],
    probes=lambda context, *ids: token_probes(
        context, {*ids[:2]} & context.definition.tokens.keys()
    ),
    detail=lambda right, given, swap: (
        f"{right} {'is swapped with' if swap else 'is given as'} {given}"
    ),
    narrow=True,
    decodes=True,
)
def token_has_wrong_id(inner: Tokenizer, right: int, given: int, swapped: bool) -> Tokenizer:
    table = {right: given} | ({given: right} if swapped else {})
    return Renumbered(
        inner, lambda id: table.get(id, id), lambda id: table.get(id, id) if swapped else id
    )


@fault.edit(
    "token-missing",
    "LOAD-1",
    "A token is never produced",
    "Compare this entry of the loaded vocabulary, and its score, with the file's.",
    guess=lambda found: each(*sorted({*id_list(found.expected)} - {*id_list(found.actual)})[:3]),
    plant=lambda context: each(*rare_word(context)),
    probes=lambda context, id: token_probes(context, [id]),
    detail="id {0}",
    narrow=True,
)
def token_missing(definition: Definition, id: int) -> Definition:
    model, token = core(definition.model), definition.tokens[id]
    if hasattr(model, "rank"):
        return definition
    if hasattr(model, "scores"):
        return rescored(definition, lambda other, score: None if other == token else score)
    return with_model(definition, ids={t: id for t, id in model.ids.items() if t != token})
