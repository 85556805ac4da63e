"""Requests for `prepare`: every combination of options, with lengths around each limit."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, cycle, islice, product
from random import Random

from tokspec.impl.stages.lengths import SIDES, STRATEGIES
from tokspec.impl.stages.templates import ids_in
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.operations import ENCODE, OFFSETS, PREPARE, Mode
from tokspec.oracles.operations.encodings import Texts
from tokspec.properties.inputs.sweeps.base import Batch, Part, distinct
from tokspec.properties.model_context import ModelContext

_WORDS = 97
"""A prime, so that no usual length cuts a text where it repeats."""
_LONGEST_STATED = 40_000
_PAST_16_BITS = 66_000
_MOST_CHARACTERS_PER_ID, _LONGEST_GAP = 40, 20_000
_FIRST_MODES = 8
_HARD = (" ", "\n", " a ", "A, b.", "é中😀 \x01", "antidisestablishmentarianism", "a\0b", "\ue000")


@lru_cache(maxsize=4)
def _words(context: ModelContext) -> list[str]:
    """Return words that are one id each, and all different, so that any wrong cut shows."""
    candidates = [*filter(str.isascii, context.words[:600]), *"abc"]
    single = (word for word in candidates if len(context.ids(f"{word} {word}")) == 2)
    return [*islice(single, _WORDS)] or candidates[:_WORDS]


@lru_cache(maxsize=512)
def text_of(context: ModelContext, length: int, start: int = 0) -> str:
    """Return a text of `length` ids, or of nearly as many if the vocabulary allows no better."""
    words = [*islice(cycle(_words(context)), start, start + length)]
    while (found := len(context.ids(" ".join(words)))) > length:
        words = words[: min(len(words) - 1, len(words) * length // found + 1)]
    return " ".join(words)


def _special_counts(context: ModelContext) -> tuple[int, int]:
    """Return how many ids the template adds to one text, and to two."""
    single, pair = context.definition.template.slots, context.definition.pair
    return len(ids_in(single)), len(ids_in(pair or single))


def around(context: ModelContext, limit: int | None) -> list[Texts]:
    """Return single texts and pairs on both sides of each length at which the answer changes."""
    alone, room = (max((9 if limit is None else limit) - n, 0) for n in _special_counts(context))

    def near(*edges: int) -> list[int]:
        return sorted({max(edge + step, 0) for edge in edges for step in (-1, 0, 1)})

    found = [Texts(text_of(context, n)) for n in near(1, alone, alone + 3, 2 * alone + 1)]
    if context.definition.pair is not None:
        lengths = [*near(1, room // 2, room), 2 * room + 3]
        found += (
            Texts(text_of(context, first), text_of(context, second, _WORDS // 2))
            for first, second in product(lengths, repeat=2)
        )
    return distinct(found)


def hard(context: ModelContext) -> list[Texts]:
    """Return texts that have no ids or odd ones, or that spell the pad token or a separator."""
    definition = context.definition
    own = [definition.pad_id, definition.unk_id, *ids_in(definition.pair or ())]
    own += [*ids_in(definition.template.slots), *(t.id for t in context.typical_added[:2]), 0]
    tokens = distinct(
        definition.tokens[id] for id in own if id is not None and id in definition.tokens
    )
    word, long = text_of(context, 1), text_of(context, 8)
    texts = [*_HARD, *(t for one in tokens for t in (one, f"{one} {word}", f"{word} {one}"))]
    texts += [" ".join(_HARD), " ".join([*tokens, long, *tokens])]
    found = [*map(Texts, texts)]
    if definition.pair is not None:
        found += (Texts(*pair) for t in texts for pair in ((t, word), (long, t), (t, t)))
    return distinct(found)


@lru_cache(maxsize=8)
def uneven(context: ModelContext, limit: int) -> list[Texts]:
    """Return texts whose length in characters says little of their length in ids."""
    word, longest = text_of(context, 1), max(context.words[:5000], key=len, default="a")
    gap = " " * min(_MOST_CHARACTERS_PER_ID * (limit + 1), _LONGEST_GAP)
    texts = [f"{word}{gap}{word}", f"{gap}{word}", f"{word}{gap}", f"{longest} " * (limit + 1)]
    texts += ["\U0001f9ec" * max(limit // 2, 1), "\ufdfa" * max(limit // 4, 1)]
    found = [*map(Texts, texts)]
    if context.definition.pair is not None:
        found += (Texts(*pair) for text in texts for pair in ((text, word), (word, text)))
    return found


def _modes(context: ModelContext, limit: int | None, pad_tos: Iterable[int]) -> Iterator[Mode]:
    """Yield every combination of the other options. A side may be set where it has no effect."""
    lengths = [None, *pad_tos] if context.definition.pad_id is not None else [None]
    for pad_to, pad_side, side, strategy in product(lengths, SIDES, SIDES, STRATEGIES):
        yield PREPARE.changed(
            max_length=limit,
            truncation=strategy,
            truncation_side=side,
            pad_to=pad_to,
            padding_side=pad_side,
        )


def _batch(
    context: ModelContext, mode: Mode, inputs: Sequence[Texts], most: int, seed: int
) -> Batch:
    """Return at most so many of the inputs, of those that have a valid answer."""
    shuffled = Random(seed).sample(inputs, len(inputs))
    valid = (i for i in shuffled if not isinstance(answer(context.reference, mode, i), Failure))
    return Batch(sorted(islice(valid, most), key=len), (mode,))


def _short(part: Part) -> Iterator[Batch]:
    context, seeds = part.context, count(part.seed * 10_000)
    single, pair = _special_counts(context)
    rooms = part.pick((0, 1, 4, 5), (*range(9), 13), (*range(20), 29, 30))
    for limit in part.share([None, *sorted({single, single + 1, *(pair + n for n in rooms)})]):
        usual, odd, edge = around(context, limit), hard(context), 9 if limit is None else limit
        pad_tos = part.pick((edge + 3,), (edge, edge + 3), (edge, edge + 1, edge + 3, 37))
        for mode in _modes(context, limit, distinct([max(edge - 2, 0), *pad_tos])):
            # Cutting comes before padding, so the modes that only cut get every input.
            only_cuts = mode.options["pad_to"] is None and mode.options["padding_side"] == "right"
            most = part.pick(40, 200, 200) if only_cuts else part.pick(3, 10, 40)
            yield _batch(context, mode, usual, most, next(seeds))
            yield _batch(context, mode, odd, most // 3, next(seeds))
            yield _batch(context, mode, uneven(context, edge), most // 10, next(seeds))


def _long(part: Part) -> Iterator[Batch]:
    """Limits that real models have, this model's among them, and none at all on long texts."""
    context, random = part.context, part.random("prepared inputs")
    stated = [n for n in context.definition.limits.lengths.values() if n <= _LONGEST_STATED]
    usual = part.pick((128, 512), (32, 77, 128, 256, 512, 1025), (32, 77, 128, 256, 512, 4097))
    for limit in part.share(distinct([*usual, *stated])):
        inputs = around(context, limit)
        modes = [*_modes(context, limit, (limit, limit + 1)), *_modes(context, None, (limit,))]
        for mode in random.sample(
            modes, min(part.pick(4, 16, 60), 40_000 // (limit + 1) + 1, len(modes))
        ):
            yield _batch(context, mode, inputs, 4, random.getrandbits(32))
        for side in SIDES:
            mode = PREPARE.changed(max_length=limit, truncation_side=side)
            yield _batch(context, mode, uneven(context, limit), part.pick(4, 18, 18), limit)
    if part.index == 0:
        length = part.pick(4200, _PAST_16_BITS, _PAST_16_BITS)
        text, word = text_of(context, length), text_of(context, 1)
        inputs = [Texts(text), Texts(word), Texts(word, text), Texts(text, word)]
        for options in (
            {},
            {"max_length": 16, "truncation_side": "left"},
            {"max_length": length - 1, "pad_to": length + 9},
            {"max_length": length - 1},
        ):
            yield _batch(context, PREPARE.changed(**options), inputs, len(inputs), 0)


def _then_without_limits(context: ModelContext) -> Iterator[Batch]:
    """Limits are settings in many libraries, and must not last into the other operations."""
    limit, texts = _special_counts(context)[1] + 4, [text_of(context, n) for n in (1, 20)]
    pad_to = None if context.definition.pad_id is None else limit
    for mode in (ENCODE, OFFSETS):
        yield Batch([*map(Texts, texts)], (PREPARE.changed(max_length=limit, pad_to=pad_to),))
        yield Batch(texts, (mode,))


def prepared_inputs(part: Part) -> Iterator[Batch]:
    # A run within a budget takes only the first few, which must then differ in every option.
    short = [batch for batch in _short(part) if batch.inputs]
    part.random("order of modes").shuffle(short)
    yield from short[:_FIRST_MODES]
    yield from _then_without_limits(part.context)
    yield from short[_FIRST_MODES:]
    yield from _long(part)


@lru_cache(maxsize=4)
def probes(context: ModelContext) -> list[Batch]:
    """Return a few requests with each value of each option, which tell causes apart."""
    pair, found = _special_counts(context)[1], []
    for limit in (None, pair + 4, pair + 5):
        usual, odd = around(context, limit), hard(context)
        for at, mode in enumerate(_modes(context, limit, (pair + 3, pair + 7))):
            options = mode.options
            if options["pad_to"] is None and options["padding_side"] == "right":
                found.append(_batch(context, mode, usual, 30 if limit else 4, at))
            elif options["truncation"] == "longest_first" and options["pad_to"] is not None:
                found += [_batch(context, mode, some, 6, at) for some in (usual, odd)]
    return found
