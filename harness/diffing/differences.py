"""Compare two canonical forms, entry by entry."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from tokspec.diffing import canonical_steps
from tokspec.diffing.canonical import Canonical, is_padding_name
from tokspec.impl.formats.reachable_merges import Bpe, merges_alike
from tokspec.impl.models.bpe import MergeBpe, Pair
from tokspec.impl.models.unigram import Unigram, float32
from tokspec.impl.stages.added import AddedToken

_FLAGS = ("lstrip", "rstrip", "single_word", "normalized")
_FEW_TOKENS = 50


class Item(NamedTuple):
    """One entry that differs: an id, a pair, a token or the name of a setting."""

    key: Hashable
    right: Any = None
    wrong: Any = None


Found = Iterator[tuple[str, Item]]
Differences = dict[str, list[Item]]
"""The items under each id of `causes.KINDS`."""


def compare(right: Canonical, wrong: Canonical) -> Differences:
    if right.kind != wrong.kind:
        return {"model-kind": [Item("kind", right.kind, wrong.kind)]}
    found: Differences = defaultdict(list)
    changed: set[str] = set()
    for cause, item in _tokens(right, wrong):
        found[cause].append(item)
        if cause not in ("token-flags", "token-decoding") and isinstance(item.key, int):
            changed |= {side.definition.tokens.get(item.key, "") for side in (right, wrong)} - {""}
    # Between two unrelated vocabularies, the merges have nothing more to tell.
    unrelated = 2 * len(found.get("token-differs", ())) > len(right.definition.tokens)
    rest = () if unrelated else _model(right, wrong, _holds_any(changed))
    for cause, item in (*rest, *_stages(right, wrong)):
        found[cause].append(item)
    if "decoder" in found:  # which accounts for the text of a token that is otherwise the same
        silent = right.definition.silent ^ wrong.definition.silent
        own = [i for i in found.pop("token-decoding", ()) if i.right != i.wrong or i.key in silent]
        found |= {"token-decoding": own} if own else {}
    return dict(found)


def _holds_any(texts: set[str]) -> Callable[[str], bool]:
    """A token that is renamed or retyped takes its merges along, which is no second difference."""
    if len(texts) > _FEW_TOKENS:
        return texts.__contains__
    return lambda token: any(text in token for text in texts)


def _differing(right: Mapping[Any, Any], wrong: Mapping[Any, Any]) -> Iterator[Item]:
    if right != wrong:
        for key in {**right, **wrong}:
            if right.get(key) != wrong.get(key):
                yield Item(key, right.get(key), wrong.get(key))


def _tokens(right: Canonical, wrong: Canonical) -> Found:
    sides = (right, wrong)
    texts: dict[Any, Item] = {
        item.key: item for item in _differing(*(side.definition.tokens for side in sides))
    }
    for id in sorted({*right.marked, *wrong.marked, *texts}):
        if id in texts and right.is_padding(id) and wrong.is_padding(id):
            if any(id in side.added for side in sides):
                yield "padding-matches-text", texts[id]
        elif id in texts:
            extra = right.is_padding(id) and id in wrong.added
            cause = "added-token-differs" if id in right.added else "token-differs"
            yield "added-token-extra" if extra else cause, texts[id]
        else:
            yield from _roles(id, right, wrong)
    if right.definition.cutter.rescans != wrong.definition.cutter.rescans:
        if odd := [id for id, token in right.added.items() if token.single_word or token.rstrip]:
            yield "token-flags", Item((odd[0], "the rule for overlaps"), right.format, wrong.format)


def _roles(id: int, right: Canonical, wrong: Canonical) -> Found:
    """Compare what the two make of a token that has the same text in both."""
    one, other = (side.added.get(id, AddedToken(id, "", matched=False)) for side in (right, wrong))
    padding = is_padding_name(id, right.definition.tokens[id])
    if one.matched != other.matched:
        cause = "token-not-atomic" if one.matched else "token-made-atomic"
        yield "padding-matches-text" if padding else cause, Item(id, one, other)
    elif one.special != other.special:
        yield "token-special", Item(id, one, other)
    elif right.surface(id) != wrong.surface(id) and not padding:
        yield "token-decoding", Item(id, one, other)
    if one.matched and other.matched:
        for flag in _FLAGS:
            if getattr(one, flag) != getattr(other, flag):
                yield "token-flags", Item((id, flag), getattr(one, flag), getattr(other, flag))


def _model(right: Canonical, wrong: Canonical, follows: Callable[[str], bool]) -> Found:
    """`follows` tells the tokens whose differences follow from one that is already reported."""
    for item in _differing(right.options, wrong.options):
        if item.right or item.wrong or item.key == "unk_token":
            yield "model-option", item
    # Where two ids have the same text, the model produces only one of them.
    ours, theirs = right.model.ids, wrong.model.ids
    twice = [] if ours == theirs else [t for t, id in ours.items() if theirs.get(t, id) != id]
    reached = [side.units | {t: side.model.ids[t] for t in twice} for side in (right, wrong)]
    for item in _differing(*reached):
        if not follows(str(item.key)):
            yield "token-reach", item
    if isinstance(right.model, Unigram) and isinstance(wrong.model, Unigram):
        yield from _scores(right, wrong, right.model, wrong.model)
    if isinstance(right.model, Bpe):
        yield from _bpe(right, wrong, follows)


def _bpe(right: Canonical, wrong: Canonical, follows: Callable[[str], bool]) -> Found:
    one, other = right.model, wrong.model
    lookups = [side.context.looks_up_pieces for side in (right, wrong)]
    if one != other and not _merge_alike(right, wrong) and not _merge_alike(wrong, right):
        yield from _merges(right, wrong, follows)
    if all(lookups):  # then it does not matter which tokens merging would reach too
        tokens = [right.whole_pieces(sorted(one.ids.keys() - other.ids.keys()))]
        tokens += [wrong.whole_pieces(sorted(other.ids.keys() - one.ids.keys()))]
    else:
        tokens = [right.looked_up, wrong.looked_up]
    for item in _differing(*tokens):
        if not follows(str(item.key)):
            yield "whole-piece-lookup", item


def _merge_alike(one: Canonical, other: Canonical) -> bool:
    """Say whether `one` has a list that is seen to do as `other` does, without running it."""
    listed, model = one.model, other.model
    if not isinstance(listed, MergeBpe) or not isinstance(model, Bpe):
        return False
    if isinstance(model, MergeBpe):
        return listed.merges == model.merges
    return merges_alike(listed, model, other.merges)


def _scores(right: Canonical, wrong: Canonical, one: Unigram, other: Unigram) -> Found:
    shared = [token for token in right.units if token in wrong.units]
    scores = [{token: model.scores[token] for token in shared} for model in (one, other)]
    # Runs of one character are where paths tie, and so where the least change shows.
    for item in sorted(_differing(*scores), key=lambda item: len(set(str(item.key))) > 1):
        rounded = float32(item.right) == float32(item.wrong)
        yield "score-precision" if rounded else "score-differs", item
    if abs(one.unk_score - other.unk_score) > 1e-4:
        yield "model-option", Item("unk score", one.unk_score, other.unk_score)
    elif (one.unk_score, one.float_bits) != (other.unk_score, other.float_bits):
        yield "score-precision", Item("", f"{one.float_bits}-bit", f"{other.float_bits}-bit")


def _merges(right: Canonical, wrong: Canonical, follows: Callable[[str], bool]) -> Found:
    assert isinstance(right.model, Bpe) and isinstance(wrong.model, Bpe)
    ours, theirs = right.merges, wrong.merges
    lost = [pair for pair in ours if pair not in theirs]
    gained = [pair for pair in theirs if pair not in ours]
    missing = [pair for pair in lost if wrong.model.rank(*pair) is None]
    extra = [pair for pair in gained if right.model.rank(*pair) is None]
    for cause, pairs in (("merges-missing", missing), ("merges-extra", extra)):
        for pair in pairs:
            if not follows("".join(pair)):
                yield cause, Item(pair, ours.get(pair), theirs.get(pair))
    # A pair that both list and only one ever reaches has lost its turn to another.
    displaced = [] if missing or extra else [p for p in lost + gained if not follows("".join(p))]
    for pair in (*_out_of_order(ours, theirs), *displaced):
        yield "merge-order", Item(pair, right.model.rank(*pair), wrong.model.rank(*pair))


def _out_of_order(ours: Mapping[Pair, float], theirs: Mapping[Pair, float]) -> list[Pair]:
    """Return the fewest pairs that would have to move, and those that tie on one side only."""
    shared = sorted((ours[pair], theirs[pair], pair) for pair in ours if pair in theirs)
    tails: list[float] = []
    lengths = []
    for _, rank, _ in shared:
        length = bisect_right(tails, rank)
        tails[length : length + 1] = [rank]
        lengths.append(length)
    moved, wanted = [], len(tails) - 1
    for (_, _, pair), length in zip(reversed(shared), reversed(lengths), strict=True):
        if length == wanted:
            wanted -= 1
        else:
            moved.append(pair)
    ties = [
        one[2] for a, b in pairwise(shared) if (a[0] == b[0]) != (a[1] == b[1]) for one in (b, a)
    ]
    found = list(dict.fromkeys([*reversed(moved), *ties]))
    # Where nearly all ranks are equal, as with one wrong score, the unequal ones are the culprits.
    unequal = [pair for one, other, pair in shared if one != other]
    return unequal if len(unequal) < len(found) else found


def _stages(right: Canonical, wrong: Canonical) -> Found:
    if right.front != wrong.front:
        jobs: list[str] = [
            j
            for j in canonical_steps.JOBS
            if canonical_steps.differ_in(j, right.front, wrong.front)
        ]
        if jobs and canonical_steps.in_one_unicode(
            right.definition
        ) == canonical_steps.in_one_unicode(wrong.definition):
            jobs = ["unicode-version"]
        yield from ((job, Item(job)) for job in jobs or ["normalizer"])
    templates = (
        {end: getattr(side.definition.template, end) for end in ("prefix", "suffix")}
        for side in (right, wrong)
    )
    yield from (("template", item) for item in _differing(*templates))
    if canonical_steps.back(right.definition) != canonical_steps.back(wrong.definition):
        yield "decoder", Item("decoder")
