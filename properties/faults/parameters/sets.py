"""Sets of characters as parameters of faults: named ones, and ones learned by experiment."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import islice

from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import ASCII, SCALARS, CharSet
from tokspec.properties.faults.registry import Evidence, Params
from tokspec.properties.inputs.sweeps import characters
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

_WINDOW = 300
_LARGEST_TRIED_WHOLE = 1000


@cache
def _named() -> dict[str, CharSet]:
    space, astral = CharSet.of(ucd.WHITE_SPACE), CharSet.parse("10000-10FFFF")
    sets = {
        "whitespace": space,
        "whitespace other than ASCII": space - ASCII,
        "control characters other than tab and line ends": ucd.category("Cc")
        - CharSet.of("\t\n\r"),
        "control and format characters": ucd.category("Cc Cf") - CharSet.of("\t\n\r"),
        "ASCII symbols": ucd.category("S") & ASCII,
        "characters above U+FFFF": astral,
        "characters other than ASCII": SCALARS - ASCII,
        "characters above U+00FF": SCALARS - CharSet.parse("0-FF"),
        "noncharacters": CharSet.parse("FDD0-FDEF")
        | CharSet.from_ranges((end - 2, end - 1) for end in range(0x10000, 0x110001, 0x10000)),
    }
    for name in (*"LMNPSZ", *ucd.categories(ucd.PATTERN_VERSION)):
        found = sets[f"category {name}"] = ucd.category(name) & SCALARS
        if found & ASCII and found - ASCII:
            sets[f"category {name} outside ASCII"] = found - ASCII
        if len(name) == 1 and found & astral:
            sets[f"category {name} above U+FFFF"] = found & astral
    return sets | {f"the {name} script": found for name, found in ucd.scripts().items()}


@lru_cache(maxsize=256)
def members(name: str) -> CharSet:
    """Return a named set, or one written as hexadecimal ranges."""
    return _named()[name] if name in _named() else CharSet.parse(name)


@lru_cache(maxsize=256)
def finder(name: str) -> re.Pattern[str]:
    return re.compile(members(name).as_regex())


def written(characters: CharSet) -> str:
    spans = characters.ranges()
    return " ".join(f"{low:04X}" + f"-{high:04X}" * (high > low) for low, high in spans)


def describe(name: str) -> str:
    if name in _named():
        return name
    spans = [re.sub("([0-9A-F]+)", r"U+\1", span) for span in name.split()]
    return ", ".join(spans[:8]) + f" and more ({len(members(name)):,} in all)" * (len(spans) > 8)


def sample(found: CharSet, most: int) -> list[str]:
    """Return members from all over the set."""
    if len(found) <= most:
        return list(found)
    edges = [chr(point) for span in found.ranges() for point in (span[0], sum(span) // 2, span[1])]
    return list(dict.fromkeys([*islice(found, most // 4), *spread(edges, most)]))


def probes(context: ModelContext, name: str, *_: object) -> list[str]:
    chosen = sample(members(name), 120)
    in_words = [text for c in chosen for text in (f"a{c}b", c, f"the{c}re {c} x")]
    return [*characters.probes(context, chosen), *in_words, *characters.in_contexts(chosen[:6])]


def guesses(
    evidence: Evidence,
    fault: str,
    rests: list[Params],
    eligible: Callable[..., CharSet] | None = None,
) -> Iterator[Params]:
    """Yield `(set, *rest)` for each set that may be what `fault` is about.

    `eligible(*rest)` limits the set to characters of which the fault can be true.
    """
    seen = evidence.text + evidence.definition.normalize(evidence.text)
    suspects = sorted(set(seen), reverse=True)[:6]
    groups = dict.fromkeys([*suspects, "".join(c for c in suspects if not c.isascii())])
    for rest in rests:
        allowed = eligible(*rest) if eligible else SCALARS
        found = (CharSet.of(group) & allowed for group in groups)
        for failing in islice(
            (g for g in found if g and evidence.fits(fault, written(g), *rest)), 2
        ):
            if not eligible:
                holding = (name for name, one in _named().items() if all(c in one for c in failing))
                yield from ((name, *rest) for name in holding)
            yield (written(_learn(evidence, fault, rest, failing, allowed)), *rest)
            yield (written(failing), *rest)


def _learn(
    evidence: Evidence, fault: str, rest: Params, failing: CharSet, among: CharSet
) -> CharSet:
    """Ask the engine about the characters near and like the failing ones."""
    point = failing.edges[0]
    window = CharSet.from_ranges([(max(point - _WINDOW, 0), min(point + _WINDOW, 0x10FFFF))])
    alike = ucd.category(ucd.category_of(chr(point), ucd.PATTERN_VERSION))
    tried = (window | CharSet.of(sample(alike, _LARGEST_TRIED_WHOLE))) & SCALARS & among
    # The contexts are ASCII, so ASCII characters are tried one at a time, in the failing text.
    wide = tried - ASCII
    reusable = chr(point) in evidence.text and len(evidence.text) < 40
    shapes = [evidence.text.replace(chr(point), characters.SLOT)] if reusable else []
    texts = [shape.replace(characters.SLOT, c) for shape in [*shapes, "a\0b"] for c in wide]
    verdicts = evidence.test(fault, (written(wide | failing), *rest), texts) if wide else []
    by_character = {c: verdicts[at :: len(wide)] for at, c in enumerate(wide)}
    for c in tried & ASCII if chr(point).isascii() else ():
        texts = [shape.replace(characters.SLOT, c) for shape in shapes]
        by_character[c] = evidence.test(fault, (written(CharSet.of(c)), *rest), texts)
    return failing | CharSet.of(
        c for c, seen in by_character.items() if True in seen and False not in seen
    )
