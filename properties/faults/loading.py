"""Faults in reading the vocabulary and the merges."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from tokspec.impl.definition import Definition
from tokspec.impl.models.base import Model
from tokspec.impl.models.merging import Merge
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.variation import Wrapper
from tokspec.properties.cases import first_difference
from tokspec.properties.faults.base import Evidence, Params, Shelf, core, each, id_list, with_model
from tokspec.properties.faults.merging import merge_probes, merges_in, spelled, without
from tokspec.properties.sweeps.base import spread
from tokspec.properties.sweeps.vocabulary import texts_for
from tokspec.properties.traits import Traits

fault = Shelf("load")


@fault.piece(
    "merges-lost",
    "BPE-2",
    "No merge is ever applied",
    'Check that the merges are loaded and used. A merge may be written "a b" or ["a", "b"].',
)
def merges_lost(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, lambda parts, rules: parts)


def _is_comment(left: str, right: str, rank: float) -> bool:
    return left.startswith("#")


def _holds_whitespace(left: str, right: str, rank: float) -> bool:
    return any(character.isspace() for character in left + right)


@fault.piece(
    "merges-read-as-comments",
    "JSON-1",
    "Merges that begin with # are dropped as comments",
    "Only a first line that begins with #version is a header; any other line is a merge.",
    probes=lambda traits: merge_probes(traits, _is_comment),
)
def merges_read_as_comments(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, without(merge, _is_comment))


@fault.piece(
    "merges-cut-at-whitespace",
    "JSON-1",
    "Merges that hold whitespace are lost",
    "Cut a merge at U+0020 only, and do not trim it: tokens may hold CR or no-break spaces.",
    probes=lambda traits: merge_probes(traits, _holds_whitespace),
)
def merges_cut_at_whitespace(model: Model, piece: str, merge: Merge) -> list[int]:
    return model.encode(piece, without(merge, _holds_whitespace))


def _first_lost_rank(evidence: Evidence) -> Iterator[Params]:
    """Bisect for the rank from which the engine applies no merge."""
    name, traits = "merges-truncated", evidence.traits
    if not any(evidence.fits(name, rank) for _, _, rank in merges_in(evidence)):
        return
    ranked = sorted((rank, "".join(pair)) for pair, rank in traits.merges.items())
    kept, lost = -1, len(ranked) - 1
    while kept + 1 < lost:
        middle = (kept + lost) // 2
        texts = spelled(traits, [one for _, one in ranked[middle : middle + 30]])
        verdicts = evidence.test(name, (ranked[middle][0],), texts)
        kept, lost = (middle, lost) if False in verdicts else (kept, middle)
    # The cut may be a little later than it shows; one lost merge at the very end is no cut at all.
    yield from each(*sorted({rank for rank, _ in ranked[lost:][:60]} - {ranked[-1][0]})[:8])


@fault.piece(
    "merges-truncated",
    "JSON-1",
    "The end of the merge list is missing",
    "Read the whole list: look for a fixed-size table, a 16-bit rank or a short read.",
    guess=_first_lost_rank,
    plant=lambda traits: each(*sorted(traits.merges.values())[-40:-39]),
    probes=lambda traits, first: merge_probes(traits, lambda left, right, rank: rank >= first),
    detail="from rank {0:.0f} on",
)
def merges_truncated(model: Model, piece: str, merge: Merge, first: float) -> list[int]:
    return model.encode(piece, without(merge, lambda left, right, rank: rank >= first))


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


def token_probes(traits: Traits, ids: Iterable[int]) -> list[str]:
    tokens = traits.definition.tokens
    texts = [
        text
        for id in ids
        for text in ([tokens[id]] if id in traits.added_ids else texts_for(traits, tokens[id]))
    ]
    shapes = ("@", "a\n@", "@ b", "@\n@", "x@", "@s", " @") if len(texts) < 20 else ("@",)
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
    probes=lambda traits, _: token_probes(traits, spread(sorted(traits.added_ids), 60)),
    detail="off by {0:+}",
)
def added_ids_renumbered(inner: Tokenizer, offset: int) -> Tokenizer:
    added = {token.id for token in inner.definition.added}
    backward = dict.fromkeys(added, -1) | {id + offset: id for id in added}
    return Renumbered(
        inner, lambda id: id + offset * (id in added), lambda id: backward.get(id, id)
    )


@fault.wrap(
    "ids-overflow",
    "LOAD-1",
    "Large ids wrap around",
    "Hold ids in 32 bits.",
    variants=[(16, False), (16, True), (17, False)],
    probes=lambda traits, *_: token_probes(traits, spread(traits.all_ids, 200)),
    detail="they are kept in {0} bits",
)
def ids_overflow(inner: Tokenizer, bits: int, signed: bool) -> Tokenizer:
    half = signed << (bits - 1)
    return Renumbered(inner, lambda id: (id + half) % (1 << bits) - half)


@lru_cache(maxsize=2)
def _canonical_twins(traits: Traits) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for token, id in traits.definition.model.ids.items():
        groups.setdefault(unicodedata.normalize("NFD", token), []).append(id)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _canonical_instances(traits: Traits) -> list[Params]:
    groups = _canonical_twins(traits)
    return [
        (tuple((id, group[kept]) for group in groups for id in group if id != group[kept]),)
        for kept in ((0, -1) if groups else ())
    ]


@fault.wrap(
    "tokens-merged-by-equivalence",
    "LOAD-1",
    "Tokens that are canonically equivalent share one id",
    "Key the vocabulary by bytes: Swift's strings, for one, compare by canonical equivalence.",
    guess=lambda found: _canonical_instances(found.traits) if _changed_ids(found) else [],
    plant=_canonical_instances,
    probes=lambda traits, pairs: token_probes(traits, [id for id, _ in pairs[:200]]),
)
def tokens_merged_by_equivalence(inner: Tokenizer, pairs: Iterable[tuple[int, int]]) -> Tokenizer:
    table = dict(pairs)
    return Renumbered(inner, lambda id: table.get(id, id))


def rare_word(traits: Traits) -> list[int]:
    """Return the id of a late token that its own text produces, to plant a quiet fault on."""
    model = traits.definition.model
    for token in traits.tokens[len(traits.tokens) * 7 // 8 :: -1]:
        texts = texts_for(traits, token)
        if len(token) > 3 and texts and model.ids.get(token) in traits.ids(texts[0]):
            return [model.ids[token]]
    return []


@fault.wrap(
    "token-has-wrong-id",
    "LOAD-1",
    "A token has the wrong id",
    "Compare this entry of the loaded vocabulary with the file's.",
    guess=lambda found: [(*ids, swap) for ids in _changed_ids(found) for swap in (False, True)],
    plant=lambda traits: [(id, id - 1, True) for id in rare_word(traits)],
    probes=lambda traits, *ids: token_probes(traits, {*ids[:2]} & traits.definition.tokens.keys()),
    detail=lambda right, given, swap: (
        f"{right} {'is swapped with' if swap else 'is given as'} {given}"
    ),
    narrow=True,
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
    plant=lambda traits: each(*rare_word(traits)),
    probes=lambda traits, id: token_probes(traits, [id]),
    detail="id {0}",
    narrow=True,
)
def token_missing(definition: Definition, id: int) -> Definition:
    model, token = core(definition.model), definition.tokens[id]
    if hasattr(model, "rank"):
        return definition
    table = "scores" if hasattr(model, "scores") else "ids"
    kept = dict(getattr(model, table))
    kept.pop(token, None)
    changed = with_model(definition, None, **{table: kept})
    if hasattr(model, "prefixes"):
        vars(core(changed.model))["prefixes"] = model.prefixes
    return changed
