"""Grow a corpus of short texts, each of which makes the reference do something new."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from random import Random
from zlib import crc32

from tokspec.campaign.records import CorpusEntry
from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.unicode import ucd
from tokspec.oracles.operations import ENCODE
from tokspec.properties.coverage import clauses_of
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.inputs.sweeps.random_text import mixed_texts
from tokspec.properties.model_context import ModelContext
from tokspec.runner.coverage import CoverageBits, holds, to_bytes

MOST_ENTRIES = 2000
LONGEST_ENTRY = 120
HASHED = 1 << 18
"""Features below this are hashes. The others are tokens, counted from here."""

_MOST_FOR_TOKENS = 30
"""Of one task. Early on, nearly any text has a token that is new."""
_OWN_CLASS = " \n\r\t'"


def hashed(*parts: str) -> int:
    return crc32(" ".join(parts).encode()) % HASHED


@lru_cache(maxsize=4096)
def _class_of(character: str) -> str:
    return repr(character) if character in _OWN_CLASS else ucd.category_of(character)


def transitions(context: ModelContext, text: str) -> set[int]:
    """Return which classes of character follow which, and whether the split cuts between them."""
    classes = ["start"]
    for fragment in reference.fragments(context.definition, text, parse_special=True):
        if isinstance(fragment, AddedToken):
            flags = fragment.special, fragment.lstrip, fragment.rstrip, fragment.normalized
            classes.append(f"|added{flags}")
        elif piece := context.unspell(fragment.text).decode(errors="replace"):
            classes += ["|" + _class_of(piece[0]), *map(_class_of, piece[1:])]
    classes.append("|end")
    return {hashed(left.lstrip("|"), right) for left, right in pairwise(classes)}


def _clauses(context: ModelContext, text: str) -> set[int]:
    return {hashed(*sorted(clauses_of(context, ENCODE, text)))}


def _tokens(context: ModelContext, text: str) -> set[int]:
    """In BPE a token stands for its last merge."""
    return {HASHED + bisect_left(context.all_ids, id) for id in context.ids(text)}


def seen_in(reached: CoverageBits) -> bytes:
    """Return the bit set of all features that `reached` has."""
    return to_bytes(reached.features | reached.tokens << HASHED)


def entries(
    context: ModelContext, reached: CoverageBits, texts: Iterable[str]
) -> Iterator[CorpusEntry | None]:
    """Yield what it takes to reach anything new, and None after each text, as a place to stop."""
    seen, taken, for_tokens = seen_in(reached), set[int](), 0
    for text in texts:
        kinds = [transitions, _clauses]
        if for_tokens < _MOST_FOR_TOKENS:
            kinds.append(_tokens)
        for kind in kinds if len(text) <= LONGEST_ENTRY else ():
            with suppress(EncodeError):
                if new := {one for one in kind(context, text) - taken if not holds(seen, one)}:
                    taken |= new
                    for_tokens += kind is _tokens
                    yield CorpusEntry(_minimised(context, text, kind, new), tuple(sorted(new)))
        yield None


def _minimised(
    context: ModelContext,
    text: str,
    kind: Callable[[ModelContext, str], set[int]],
    features: set[int],
) -> str:
    """Delete what the features can do without. Nothing is made plainer: variety is the point."""
    size = len(text)
    while size := size // 2:
        for start in reversed(range(0, len(text), size)):
            shorter = text[:start] + text[start + size :]
            text = shorter if features <= kind(context, shorter) else text
    return text


def trimmed(entries: Iterable[CorpusEntry], most: int = MOST_ENTRIES) -> list[CorpusEntry]:
    """Drop entries that shorter ones cover, then those that reach only a token, then long ones."""
    kept: list[CorpusEntry] = []
    covered: set[int] = set()
    for entry in sorted(entries, key=lambda e: (min(e.features) >= HASHED, len(e.text), e.text)):
        if len(kept) < most and not covered.issuperset(entry.features):
            covered.update(entry.features)
            kept.append(entry)
    return kept


def mutants(context: ModelContext, parents: Sequence[str], seed: int, count: int) -> list[str]:
    random = Random(seed)
    pool = [*parents, *mixed_texts(context, random, max(20, 100 - len(parents)))]
    found = []
    for _ in range(count):
        text = random.choice(pool)
        for _ in range(random.choice((1, 1, 2, 3, 5))):
            start = random.randint(0, len(text))
            end = min(len(text), start + random.choice((0, 0, 1, 1, 2, 6)))
            text = text[:start] + _changed(context, random, text[start:end], pool) + text[end:]
        found.append(text[:LONGEST_ENTRY])
    return distinct(found)


def _changed(context: ModelContext, random: Random, part: str, pool: Sequence[str]) -> str:
    match random.randrange(12):
        case 0 | 1 | 2:
            return random.choice(pool)
        case 3 | 4:
            return random.choice(random.choice(hard_strings.GROUPS))
        case 5:
            return context.bytes_of_ids([random.choice(context.all_ids)]).decode(errors="ignore")
        case 6 if context.added:
            content = random.choice(context.typical_added).content
            return random.choice(
                [content, random.choice([content, *hard_strings.near_spellings(content)])]
            )
        case 7:
            return _any_character(random)
        case 8:
            return part * random.choice((2, 3, 4, 9, 17))
        case 9:
            return random.choice([part.swapcase(), unicodedata.normalize("NFD", part), part[::-1]])
    return ""


def _any_character(random: Random) -> str:
    """Draw the category first, or nearly every character would be a Han one or unassigned."""
    names = sorted(set(ucd.categories(ucd.NEWEST)) - {"Cs"})
    edges = ucd.categories(ucd.NEWEST)[random.choice(names)].edges
    at = 2 * random.randrange(len(edges) // 2)
    return chr(random.randrange(edges[at], edges[at + 1]))
