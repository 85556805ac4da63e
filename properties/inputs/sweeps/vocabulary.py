"""Every token, so that every reachable merge is used, and the merges that compete."""

import codecs
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, zip_longest

from tokspec.impl.models.bpe import Pair
from tokspec.impl.models.unigram import Unigram
from tokspec.oracles.operations import DECODE
from tokspec.properties.inputs.sweeps.base import DECODING, Batch, Part, distinct, spread
from tokspec.properties.model_context import ModelContext

_LEADS = ([b"\xc3", b"\xd0", b"\xe4\xb8", b"\xea\x99"], [b"\xe4", b"\xe1"], [b"\xf0"])
_TAILS = (b"\xa0", b"\x80", b"\x90", b"\xb1")
# Rare, so that they lengthen a piece without joining its last token.
_PADS = ("\ua4d2", "\u2a33", "\u1680", "\ua621")
_CLOSE_RANKS = 64
_MOST_RIVALS = 250_000


def completions(data: bytes) -> list[str]:
    """Return texts that hold `data`, which may begin or end in the middle of a character."""
    try:
        return [data.decode()]
    except UnicodeDecodeError:
        orphans = len(data) - len(data.lstrip(bytes(range(0x80, 0xC0))))
    leads = [b""] if not orphans else [*_LEADS[min(orphans, 3) - 1], b"\xf0\x9f", b"\xf0\xa0\xa0"]
    found = []
    for lead in leads:
        for tail in _TAILS:
            decoder = codecs.getincrementaldecoder("utf-8")()
            try:
                text = decoder.decode(lead + data)
                while decoder.getstate()[0]:
                    text += decoder.decode(tail)
            except UnicodeDecodeError:
                continue
            found.append(text)
    return distinct(found)


def texts_for(context: ModelContext, token: str) -> list[str]:
    """Return texts in which `token`, or several tokens spelled together, can be produced."""
    texts = completions(context.bytes_of(token))
    if context.marker or (context.prefix and token.startswith(context.prefix)):
        return [text if text.startswith(" ") else context.isolated_letter + text for text in texts]
    if context.suffix and not token.endswith(context.suffix):
        return [text + context.isolated_letter for text in texts]
    return texts


def lengthened(context: ModelContext, text: str) -> str | None:
    """Return `text` as part of a longer piece, which has to be merged and cannot be looked up."""
    pads = _PADS if text[-1:].isalpha() else _PADS[1:] + _PADS[:1]
    for longer in (text + pads[0], pads[0] + text, *(text + pad for pad in pads[1:])):
        if all(len(split.texts(longer)) == 1 for split in context.splits):
            return longer
    return None


def _sample(part: Part, items: Sequence[str]) -> Sequence[str]:
    items = part.share(items)
    if part.profile != "quick":
        return items
    return [*items[:1500], *items[1500 + part.seed % 16 :: 16], *items[-50:]]


def every_token(part: Part) -> Iterator[Batch]:
    context = part.context
    texts = distinct(
        t for token in _sample(part, context.tokens) for t in texts_for(context, token)
    )
    yield Batch(texts)
    if context.looks_up_pieces:
        yield Batch([found for text in texts if (found := lengthened(context, text))], merged=True)


def every_id(part: Part) -> Iterator[Batch]:
    ids = part.share(part.context.all_ids)
    alone = spread(ids, 2000) if part.profile == "quick" else ids
    # A decoder treats the first token apart, so each id also comes after another.
    runs = [(ids[-1], *ids[at : at + 12]) for at in range(0, len(ids), 12)]
    yield Batch([(id,) for id in alone], (DECODE,))
    yield Batch(runs, DECODING)


@lru_cache(maxsize=2)
def rivals(context: ModelContext) -> list[str]:
    """Spell `abc` for merges `a b` and `b c`, those nearest in rank first.

    A merge that is out of place changes nothing until it passes a rival, and it passes the nearest
    one first.
    """
    ending: dict[str, list[tuple[float, str]]] = defaultdict(list)
    starting: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for (left, right), rank in context.merges.items():
        ending[right.removeprefix(context.prefix)].append((rank, left))
        starting[left.removeprefix(context.prefix)].append(
            (rank, right.removeprefix(context.prefix))
        )
    gaps: dict[str, float] = {}
    for shared in sorted(ending.keys() & starting.keys()):
        lefts, rights = sorted(ending[shared]), sorted(starting[shared])
        for gap, (left, right) in _nearest(lefts, rights):
            gaps[left + shared + right] = gap
        for gap, (right, left) in _nearest(rights, lefts):
            gaps[left + shared + right] = gap
    return sorted(gaps, key=gaps.__getitem__)


def _nearest(
    these: list[tuple[float, str]], those: list[tuple[float, str]]
) -> Iterator[tuple[float, Pair]]:
    ranks = [rank for rank, _ in those]
    for rank, this in these:
        at = bisect_left(ranks, rank)
        for near in range(max(at - 4, 0), min(at + 4, len(ranks))):
            if (gap := abs(ranks[near] - rank)) <= _CLOSE_RANKS or near in (at - 1, at):
                yield gap, (this, those[near][1])


@lru_cache(maxsize=2)
def _overlapping_by_token(context: ModelContext) -> dict[str, list[str]]:
    """For Unigram: spell each token with a rival that begins inside it, or ends inside it.

    A token's own text shows a score that is too low. One that is too high shows only in a text
    where the token should lose.
    """
    model = context.definition.model
    if not isinstance(model, Unigram):
        return {}
    inner = [t for t in model.scores if len(t) <= 9 and not t.startswith(context.marker or " ")]
    inner.sort(key=len)  # the longest wins the entry, and its remainder is the costliest
    by_opening = {token[:n]: token[n:] for token in inner for n in range(1, min(len(token), 4))}
    by_ending = {token[-n:]: token[:-n] for token in inner for n in range(1, min(len(token), 4))}
    by_token = {}
    for token in model.scores:
        sizes = range(1, min(len(token), 4))
        cuts = sorted(sizes, key=lambda n: token[:-n] not in model.scores)
        found = [token + by_opening[token[-n:]] for n in cuts if token[-n:] in by_opening]
        found[1:1] = [by_ending[token[:n]] + token for n in sizes if token[:n] in by_ending][:1]
        by_token[token] = found
    return by_token


@lru_cache(maxsize=2)
def overlapping_rivals(context: ModelContext) -> list[str]:
    """Return each token's first text with an overlapping rival, then its second, and so on."""
    rows = zip_longest(*_overlapping_by_token(context).values())
    return [spelling for row in rows for spelling in row if spelling]


def _losing_texts(part: Part) -> Iterator[str]:
    """Yield, for each token that has one, a text in which it loses to an overlapping rival."""
    context, by_token = part.context, _overlapping_by_token(part.context)
    for token in part.share(list(by_token)):
        id = context.definition.model.ids[token]
        texts = (text for one in by_token[token] for text in texts_for(context, one)[:1])
        yield from islice((text for text in texts if id not in context.ids(text)), 1)


def rival_merges(part: Part) -> Iterator[Batch]:
    context = part.context
    if part.profile == "standard" and len(overlapping_rivals(context)) > _MOST_RIVALS:
        yield Batch(distinct(_losing_texts(part)))
        return
    most = part.pick(6000, _MOST_RIVALS, None)
    spellings = part.share((rivals(context) or overlapping_rivals(context))[:most])
    yield Batch(distinct(text for one in spellings for text in texts_for(context, one)[:1]))


def ties(part: Part) -> Iterator[Batch]:
    """Repeats, where one merge applies in overlapping places and Unigram paths score the same."""
    context, units = part.context, []
    for token in context.tokens:
        if (period := (token + token).find(token, 1)) < len(token):
            units += completions(context.bytes_of(token[:period]))[:1]
    units = distinct([*"a .?#0-=", *units])[: part.pick(60, 400, 5000)]
    yield Batch(
        distinct(
            opening + unit * count
            for unit in part.share(units)
            for count in range(2, 14 if len(unit) == 1 else 6)
            for opening in ("", ".", "HE's", "so it was that ")
        )
    )


def neighbours(part: Part) -> Iterator[Batch]:
    """Tokens beside each other and beside each class of character, where a missed cut shows."""
    context, random = part.context, part.random("neighbours")
    common = part.share(context.common[: part.pick(300, 2400, 8000)])
    capitals = [
        word.capitalize() for word in part.share(context.words[: part.pick(200, 800, 4000)])
    ]
    marks = "' \n\t.1_a"
    texts = [mark + text for text in (*common, *capitals) for mark in marks]
    texts += [text + mark for text in common for mark in ("\n", "\r\n", "/", "1", "'s", "S")]
    pools = [context.tokens[:end] or ["a"] for end in (2000, 20_000, None)]
    for pool in random.choices(pools, k=part.pick(1500, 4000, 10_000)):
        data = b"".join(map(context.bytes_of, random.choices(pool, k=random.randint(2, 4))))
        texts.append(data.decode(errors="ignore"))
    yield Batch(distinct(texts))
