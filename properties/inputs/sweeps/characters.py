"""Every code point, where its class or its normal form would show in the ids."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain

from tokspec.impl.unicode import forms, ucd
from tokspec.impl.unicode.charset import SCALARS, CharSet
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch, Part, distinct, spread
from tokspec.properties.model_context import STAND_INS, ModelContext, with_substitutes

SLOT = "\0"
CONTEXTS = [
    frame.replace("@", SLOT)
    for frame in (
        *("@'s", "a@b", "@.a", " @", "  @ x", "\n\n@x", "@123", "1@23", "@.\n\n", "@\n\n", "@ing"),
        *("the@the", "A@Ab", ".@.", "'@a", "@  x", "@@", "it@s", "@ a", "\t\t@", "@(self", "@@@1"),
    )
]
# Characters of ranges this long go wrong in blocks, so most get one context and share an input.
_UNIFORM_RANGE = 2000
_SMALLEST_BLOCK = 16
_PACKED = 8
_FAMILIAR = CharSet.parse("0-17F 2000-206F 3000-3002 FEFF FFFD")


def in_contexts(characters: Iterable[str]) -> list[str]:
    return [frame.replace(SLOT, character) for character in characters for frame in CONTEXTS]


@lru_cache(maxsize=4)
def _templates_by_start(context: ModelContext) -> tuple[list[int], list[str]]:
    """Return, for each class and UTF-8 length, a text in which a wrong class changes the ids."""
    lengths = map(CharSet.parse, ("0-7FF", "800-FFFF", "10000-10FFFF"))
    groups = [kind & length for length in lengths for kind in context.kinds]
    chosen = [(group, _template(context, group)) for group in groups if group.edges]
    runs = sorted((low, template) for group, template in chosen for low, _ in group.ranges())
    return [low for low, _ in runs], [template for _, template in runs]


def _template(context: ModelContext, group: CharSet) -> str:
    starts = [chr(low) for low, _ in group.ranges()]
    samples = spread(starts, 3) if len(group) > 30 else []
    rivals = {
        next(n for n, k in enumerate(context.kinds) if c in k): c for c in list(STAND_INS)[:8]
    }
    predictors = [
        ModelContext(
            with_substitutes(context.definition, dict.fromkeys(map(ord, samples), stand_in))
        )
        for stand_in in rivals.values()
    ]

    def shows(frame: str) -> set[tuple[str, int]]:
        texts = {sample: frame.replace(SLOT, sample) for sample in samples}
        return {
            (sample, rival)
            for sample, text in texts.items()
            for rival, predictor in enumerate(predictors)
            if predictor.ids(text) != context.ids(text)
        }

    # The first context opens with the character, and the second shows whether it is deleted.
    chosen = CONTEXTS[:2] if context.definition.normalizers else CONTEXTS[:1]
    shown = shows(" x".join(chosen))
    gains = {frame: shows(" x" + frame) for frame in CONTEXTS[1:]}
    while gains[best := max(gains, key=lambda frame: len(gains[frame] - shown))] - shown:
        chosen.append(best)
        shown |= gains[best]
    return " x".join(chosen)


@cache
def _sampled(everything: bool) -> tuple[str, str]:
    """Return the characters that get an input each, and those that are packed."""
    known = ucd.assigned() - ucd.category("Co Cs", ucd.NEWEST)
    letters = ucd.category("Lo", ucd.NEWEST).ranges()
    uniform = CharSet.from_ranges(r for r in letters if r[1] - r[0] > _UNIFORM_RANGE)
    rest = SCALARS - known
    if everything:
        return "".join(known), "".join(rest)
    points = (p for low, high in rest.ranges() for p in (*range(low, high, 997), high))
    blocks = (
        p for low, high in uniform.ranges() for p in (*range(low, high, _SMALLEST_BLOCK), high)
    )
    plane_ends = (plane + end for plane in range(0, 0x110000, 0x10000) for end in (0xFFFE, 0xFFFF))
    return "".join([*known - uniform, *map(chr, chain(points, blocks, plane_ends))]), "".join(
        uniform
    )


def probes(context: ModelContext, characters: Sequence[str]) -> list[str]:
    """Return one revealing text for each character."""
    starts, found = _templates_by_start(context)
    return [found[bisect_right(starts, ord(c)) - 1].replace(SLOT, c) for c in characters]


def code_points(part: Part) -> Iterator[Batch]:
    single, uniform = map(part.share, _sampled(part.profile == "deep"))
    if part.profile == "quick":
        single, uniform = single[part.seed % 5 :: 5], uniform[part.seed % 40 :: 40]
    # Only a byte-level pattern needs the contraction to show a class.
    ending = "'s" if part.context.byte_level else ""
    packed = [f" x{character}{ending}" for character in uniform]
    yield Batch(probes(part.context, single), BOTH_WAYS)
    yield Batch(["".join(packed[at : at + _PACKED]) for at in range(0, len(packed), _PACKED)])


def familiar_characters(part: Part) -> Iterator[Batch]:
    """The characters that real text is made of, each in every context."""
    familiar = part.pick(CharSet.parse("0-7F"), _FAMILIAR, _FAMILIAR | CharSet.parse("0-7FF"))
    characters = part.share(distinct([*familiar, *hard_strings.ODD_CHARACTERS]))
    yield Batch(distinct(in_contexts(characters)))


@cache
def sequences() -> list[str]:
    pairs = [pair for pair in forms.compositions() if pair[1] < "\u1100" or pair[1] > "\u11ff"]
    hangul = spread([pair for pair in forms.compositions() if "\u1100" <= pair[1] <= "\u11ff"], 400)
    composed = [forms.compositions()[pair] for pair in (*pairs, *hangul)]
    decomposing = (c for c in ucd.category("L M S") & CharSet.parse("C0-33FF FB00-FFEF"))
    marks = [c for c in ucd.category("M", ucd.NEWEST) if forms.combining_class(c)]
    return distinct(
        [
            *pairs,
            *hangul,
            *(forms.normalize("NFD", c, ucd.NEWEST) for c in chain(composed, decomposing)),
            *(text for m in marks for text in (f"x{m}\u0334", f"x\u0345{m}", f"e{m}\u0301")),
            *(
                base + mark
                for base in "aeéÅſ²ｶか한 ¨ᄀΣ1."
                for mark in hard_strings.MARKS + hard_strings.FORMATS
            ),
            *(
                base + one + two
                for base in "aeoαé"
                for one in hard_strings.MARKS
                for two in hard_strings.MARKS
            ),
            *(chr(kana) + voicing for kana in range(0xFF66, 0xFF9E) for voicing in "\uff9e\uff9f"),
            *("e" + "\u0316" * count + "\u0301" for count in (3, 29, 30, 31, 32, 64)),
            *(
                text.replace("@", c)
                for c in "ΣİIßẞǄ"
                for text in ("a@", "a@ a", "@@", "ο@.", "a@a")
            ),
        ]
    )


def normal_forms(part: Part) -> Iterator[Batch]:
    """Sequences that compose, reorder or change case by context; one character shows none."""
    texts = part.share(sequences())
    yield Batch(spread(texts, 2500) if part.profile == "quick" else texts, BOTH_WAYS)
