"""What can be said of a text or a list of ids as a whole, such as its length."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import accumulate, groupby

from tokspec.impl.errors import EncodeError, brief
from tokspec.oracles.operations import Input
from tokspec.properties.cases import Case, predict
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.triggers.character_classes import SymbolClass
from tokspec.properties.triggers.conditions import Feature
from tokspec.properties.triggers.id_symbols import Ids, is_unfinished
from tokspec.properties.triggers.symbols import Alphabet

Measure = Callable[[Input], int]
_LONG = 16
_LONGEST_SPLIT = 3000
"""Pieces are found on the readable path, which is too slow for many longer texts."""
_MOST_LISTED = 3
_ANY = ("any character", "any id")
_REMEMBERED = 4096
_RUNS = {
    "a run without whitespace": r"\S+",
    "a run of whitespace": r"\s+",
    "a run of one character": r"(?s)(.)\1*",
}


def at_least(
    words: str, measure: Measure, example: Input, outcomes: Mapping[Input, bool]
) -> Iterator[Feature]:
    """`words` has {} for the number: the least that fails, and the one that divides best."""
    if (own := measure(example)) < 2:
        return
    gains, failing = Counter[int](), [own]
    for input, fails in outcomes.items():
        gains[value := min(measure(input), own)] += 1 if fails else -2
        failing += [value] * fails
    values = sorted({*gains, own}, reverse=True)
    totals = dict(zip(values, accumulate(gains[one] for one in values), strict=True))
    for least in distinct([max(values, key=totals.__getitem__), min(failing)]):
        if least > 1:
            said = words.replace("{}", f"{least:,}") + " or more"
            yield Feature(said, partial(lambda least, one: measure(one) >= least, least))


class Features:
    """Lists the features of a failing input. The plainest come first."""

    def __init__(self, alphabet: Alphabet, outcomes: Mapping[Input, bool]) -> None:
        self._alphabet, self._context, self._outcomes = alphabet, alphabet.context, outcomes
        self._ids = lru_cache(_REMEMBERED)(self._context.ids)
        self._pieces = lru_cache(_REMEMBERED)(self._split)
        self._symbols = lru_cache(_REMEMBERED)(lambda input: {*alphabet.split(input)})

    def of(self, case: Case) -> list[Feature]:
        example = case.input
        own = self._of_text(example) if isinstance(example, str) else self._of_ids(example)
        every = (*own, *self._of_padding(case), *self._of_blocks(case), *self._of_symbols(example))
        return [one for one in every if one.matches(example)]

    def _at_least(self, words: str, measure: Measure, example: Input) -> Iterator[Feature]:
        return at_least(words, measure, example, self._outcomes)

    def _of_lengths(self, example: Input, units: dict[str, Measure]) -> Iterator[Feature]:
        for unit, measure in units.items():
            words, own = f"the {self._alphabet.whole} has {{}} {unit}", measure(example)
            yield from self._at_least(words, measure, example)
            if len(example) > _LONG:
                is_exactly = partial(lambda measure, own, one: measure(one) == own, measure, own)
                yield Feature(words.format(f"exactly {own:,}"), is_exactly)

    def _of_text(self, example: str) -> Iterator[Feature]:
        context, ids, pieces = self._context, self._ids, self._pieces
        definition = context.definition

        yield Feature("the text is not empty", bool)
        yield from self._of_lengths(
            example,
            {
                "characters": len,
                "bytes": lambda text: len(text.encode()),
                "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
                "tokens": lambda text: len(ids(text)),
                "lines": lambda text: text.count("\n") + 1,
                "added tokens": self._count_added,
            },
        )
        yield from self._of_runs(example) if len(example) > _LONG else ()
        yield Feature("the text gives no token of its own", lambda text: not ids(text))
        yield Feature("the text gives a token of its own", ids)
        yield Feature("the normalizer changes the text", lambda t: definition.normalize(t) != t)
        yield from self._around_added_tokens()
        if len(example) <= _LONGEST_SPLIT:
            yield Feature("a piece takes more than one token", self._is_divided)
            for unit, size in (("bytes", len), ("characters", _count_characters)):
                longest = partial(lambda size, t: max(map(size, pieces(t)), default=0), size)
                yield from self._at_least(f"one piece has {{}} {unit}", longest, example)
            for piece in pieces(example)[:1] if len(example) <= 2 * _LONG else ():
                said = f"one piece is {brief(piece.decode(errors='replace'))}"
                yield Feature(said, partial(lambda piece, text: piece in pieces(text), piece))
        yield Feature("the text has more tokens than characters", lambda t: len(ids(t)) > len(t))
        if len(example) <= _LONG:
            yield from self._of_tokens(example)

    def _of_runs(self, example: str) -> Iterator[Feature]:
        def longest(run: str, text: str) -> int:
            return max((len(found[0]) for found in re.finditer(run, text)), default=0)

        most = Counter(example).most_common(1)[0][0]
        own = {f"a run of {self._alphabet.name(most)}": f"{re.escape(most)}+"}
        for words, run in (_RUNS | own).items():
            yield from self._at_least(
                f"{words} has {{}} characters", partial(longest, run), example
            )

    def _around_added_tokens(self) -> Iterator[Feature]:
        """Engines often treat the first or the last text between added tokens apart."""
        split, normalize = self._context.added_finder.split, self._context.definition.normalize

        def is_changed(at: int, text: str) -> bool:
            parts = [*split(text)]
            return bool(parts[1:]) and not parts[at][1] and normalize(parts[at][0]) != parts[at][0]

        for at, where in ((0, "before the first"), (-1, "after the last")):
            words = f"the normalizer changes the text {where} added token"
            yield Feature(words, partial(is_changed, at))

    def _of_tokens(self, example: str) -> Iterator[Feature]:
        """Yield what is true of the tokens that the reference gives."""
        ids, tokens, gives = self._ids, Ids(self._context), "the reference gives"
        own = distinct(ids(example))[:_MOST_LISTED]
        if (unk := self._context.definition.unk_id) is not None:
            yield Feature(f"{gives} its unk token", lambda text: unk in ids(text))
        for id in own:
            yield Feature(f"{gives} {tokens.name(id)}", partial(lambda id, t: id in ids(t), id))
        for kind in distinct(c for id in own for c in tokens.classes(id)[1:] if c.contains(id)):
            has = partial(lambda kind, text: any(map(kind.contains, ids(text))), kind)
            yield Feature(f"{gives} {kind.name}", has)

        def longest(text: str) -> int:
            return max((len(self._context.bytes_of_ids([id])) for id in ids(text)), default=0)

        yield from self._at_least(f"{gives} a token of {{}} bytes", longest, example)
        yield from self._at_least(f"{gives} an id of {{}}", lambda t: max([0, *ids(t)]), example)

    def _of_ids(self, example: Input) -> Iterator[Feature]:
        spell = self._context.bytes_of_ids
        yield Feature("the list of ids is not empty", bool)
        yield from self._of_lengths(example, {"ids": len, "bytes": lambda ids: len(spell(ids))})
        yield from self._at_least("the list has an id of {}", lambda i: max([0, *i]), example)
        yield Feature("the ids spell ill-formed UTF-8", lambda ids: _count_ill_formed(spell(ids)))
        yield Feature("the ids end inside a character", lambda ids: is_unfinished(spell(ids)))
        yield Feature("the ids spell a character cut short", lambda ids: _is_cut_short(spell(ids)))
        yield from self._at_least(
            "the ids spell {} ill-formed bytes", lambda ids: _count_ill_formed(spell(ids)), example
        )
        yield from self._at_least("a character is spread over {} tokens", self._spread, example)
        if 0 < len(data := spell(example)) <= _LONG and not _count_ill_formed(data):
            yield Feature(f"the ids spell {brief(data.decode())}", lambda ids: data in spell(ids))
            kinds = map(Alphabet(self._context).kinds, distinct(data.decode())[:_MOST_LISTED])
            for kind in distinct(c for some in kinds for c in some if c.name not in _ANY):
                yield Feature(f"the ids spell {kind.name}", partial(self._spells, kind))

    def _spells(self, kind: SymbolClass, ids: Input) -> bool:
        return any(map(kind.contains, {*self._context.bytes_of_ids(ids).decode(errors="ignore")}))

    def _of_padding(self, case: Case) -> Iterator[Feature]:
        if case.mode.takes_text and (size := len(_items(case.actual))) > _LONG:
            yield Feature(f"the text has under {size:,} tokens", lambda t: len(self._ids(t)) < size)

    def _of_blocks(self, case: Case) -> Iterator[Feature]:
        """Yield that a long input is cut into blocks, if that gives just the engine's answer."""
        reference, mode, unit = self._context.reference, case.mode, self._alphabet.unit

        def in_blocks(size: int, input: Input) -> list[object]:
            blocks = (input[at : at + size] for at in range(0, len(input), size))
            return [item for block in blocks for item in _items(predict(reference, mode, block))]

        def matters(size: int, input: Input) -> bool:
            whole = _items(predict(reference, mode, input))
            return len(input) > size and in_blocks(size, input) != whole

        sizes = range(case.size - 1, max(case.size - _LONG, _LONG), -1)
        fitting = (size for size in sizes if in_blocks(size, case.input) == _items(case.actual))
        # Of sizes that fit as well, the roundest.
        if size := max(fitting, key=lambda size: size & -size, default=0):
            words = f"a cut after every {size:,} {unit} would change the answer"
            yield Feature(words, partial(matters, size))

    def _of_symbols(self, example: Input) -> Iterator[Feature]:
        alphabet, symbols = self._alphabet, self._symbols
        own = distinct(alphabet.split(example))[:_MOST_LISTED] if len(example) <= _LONG else []
        for kind in distinct(c for one in own for c in alphabet.kinds(one) if c.name not in _ANY):
            for verb, test in (("has", any), ("has nothing but", all)):
                has = partial(
                    lambda test, kind, i: test(map(kind.contains, symbols(i))), test, kind
                )
                yield Feature(f"the {alphabet.whole} {verb} {kind.name}", has)

    def _split(self, text: str) -> list[bytes]:
        try:
            return [*map(self._context.unspell, self._context.pieces(text[:_LONGEST_SPLIT]))]
        except EncodeError:
            return []

    def _count_added(self, text: str) -> int:
        return sum(is_token for _, is_token in self._context.added_finder.split(text))

    def _is_divided(self, text: str) -> bool:
        text = text[:_LONGEST_SPLIT]
        return len(self._ids(text)) - self._count_added(text) > len(self._pieces(text))

    def _spread(self, ids: Input) -> int:
        """Return the most tokens over which one well-formed character is spread."""
        parts = [self._context.bytes_of_ids([id]) for id in ids]
        text = b"".join(parts).decode(errors="surrogateescape")
        owners = [at for at, c in enumerate(text) for _ in c.encode(errors="surrogateescape")]
        edges = (at for at in accumulate(map(len, parts)) if 0 < at < len(owners))
        cut = (owners[at] for at in edges if owners[at] == owners[at - 1])
        return 1 + max((len([*same]) for _, same in groupby(cut)), default=0)


def _items(answer: object) -> list[object]:
    return [*answer] if isinstance(answer, str | list) else []


def _count_characters(data: bytes) -> int:
    return len(data.decode(errors="replace"))


def _count_ill_formed(data: bytes) -> int:
    return len(data) - len(data.decode(errors="ignore").encode())


def _is_cut_short(data: bytes) -> bool:
    """Say whether two bytes or more of a character lack the rest, and so give one U+FFFD."""
    return len(data.decode(errors="replace")) < len(data.decode(errors="surrogateescape"))
