"""Faults in finding the places where added tokens occur."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from tokspec.impl.definition import Definition
from tokspec.impl.stages.added import AddedToken, Cut, Cutter
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.added.flags import present, probes
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each
from tokspec.properties.inputs import hard_strings
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("added")

Hit = tuple[int, int, AddedToken]
Choose = Callable[[Cutter, str, list[Hit]], list[Hit]]


@dataclass(frozen=True)
class Recutter(Cutter):
    """A pass that picks other occurrences: `choose` is given the right ones."""

    choose: Choose = field(default=lambda cutter, text, hits: hits, repr=False)
    in_plain_only: bool = False

    def cut(self, text: str, *, parse_special: bool) -> list[Cut]:
        right = super().cut(text, parse_special=parse_special)
        if not self.tokens or (self.in_plain_only and parse_special):
            return right
        hits = [(start, end, token) for start, end, token in right if token]
        cuts, done = [], 0
        for start, end, token in self.choose(self, text, hits):
            if start >= done and (parse_special or self.in_plain_only or not token.special):
                cuts += [Cut(done, start, None), Cut(start, end, token)]
                done = end
        return [cut for cut in (*cuts, Cut(done, len(text), None)) if cut.start < cut.end]


def recut(definition: Definition, choose: Choose, *, in_plain_only: bool = False) -> Definition:
    rescans = definition.cutter.rescans
    return replace(definition, cutter=Recutter({}, rescans, choose, in_plain_only))


def _widened(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
    return [(*cutter.widen(token, text, start, end, 0), token) for start, end, token in hits]


def _occurrences(cutter: Cutter, text: str) -> list[Hit]:
    """Return every place where any token is spelled, overlapping or not."""
    hits, at = [], 0
    while found := cutter.finder.search(text, at):
        start, longest = found
        spelled = (longest[:end] for end in range(1, len(longest) + 1))
        hits += [(start, start + len(s), cutter.tokens[s]) for s in spelled if s in cutter.tokens]
        at = start + 1
    return hits


@fault.edit(
    "user-defined-treated-as-control",
    "ADD-3",
    "User-defined tokens are not kept whole when parse_special is off",
    "parse_special governs control tokens only.",
    probes=probes,
)
def user_defined_treated_as_control(definition: Definition) -> Definition:
    return recut(definition, lambda cutter, text, hits: [], in_plain_only=True)


@fault.edit(
    "control-token-leaks",
    "ADD-3",
    "Plain text yields one control id",
    "Mark this token as special, so that parse_special governs it.",
    guess=present,
    plant=lambda context: each(*[t.content for t in context.added if t.special][1:][-1:]),
    probes=probes,
    detail="{0!r}",
    narrow=True,
)
def control_token_leaks(definition: Definition, content: str) -> Definition:
    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        found = Cutter.cut(cutter, text, parse_special=True)
        return [(s, e, t) for s, e, t in found if t and (t.content == content or not t.special)]

    return recut(definition, choose, in_plain_only=True)


_ORDERS: dict[str, Callable[[Hit], tuple[int, ...]]] = {
    "the shortest": lambda hit: (hit[0], hit[1]),
    "the lowest id": lambda hit: (hit[0], hit[2].id),
    "the highest id": lambda hit: (hit[0], -hit[2].id),
    "the longest anywhere in the text": lambda hit: (hit[0] - hit[1], hit[0]),
    "the lowest id anywhere in the text": lambda hit: (hit[2].id, hit[0]),
}


@fault.edit(
    "overlap-resolved-wrongly",
    "ADD-1",
    "The wrong one of two overlapping added tokens wins",
    "Take the leftmost occurrence, and of those that begin there the longest.",
    variants=each(*_ORDERS),
    probes=probes,
    detail="{0} wins",
)
def overlap_resolved_wrongly(definition: Definition, order: str) -> Definition:
    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        taken, kept = bytearray(len(text)), []
        for start, end, token in sorted(_occurrences(cutter, text), key=_ORDERS[order]):
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                kept.append((start, end, token))
        return _widened(cutter, text, sorted(kept, key=lambda hit: hit[0]))

    return recut(definition, choose)


@fault.edit(
    "added-only-at-piece-start",
    "ADD-1",
    "Added tokens are looked for only where a piece begins",
    "Cut added tokens out before the split pattern runs; it would eat their first characters.",
    probes=probes,
)
def added_only_at_piece_start(definition: Definition) -> Definition:
    splits = ModelContext(definition).splits

    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        kept, done = [], 0
        for start, end, token in hits:
            spans = (span for split in splits for span in split.spans(text[done:end]))
            if not splits or any(low == start - done for low, _ in spans):
                kept.append((start, end, token))
                done = end
        return kept

    return recut(definition, choose)


_PLACES = {
    "after a letter or digit": r"(?<=[^\W_])",
    "after a word character": r"(?<=\w)",
    "after punctuation": r"(?<=[^\w\s])",
    "after whitespace": r"(?<=\s)",
    "after anything but whitespace": r"(?<=\S)",
    "after a character outside ASCII": r"(?<=[^\0-\x7f])",
    "anywhere but at the start of the text": r"(?<=[\s\S])",
    "at the start of the text": r"\A",
    "before a letter or digit": r"(?=[^\W_])",
    "before a word character": r"(?=\w)",
    "before anything but whitespace": r"(?=\S)",
    "before a combining mark": "(?=[\u0300-\u036f])",
    "at the end of the text": r"\Z",
}


def _places(evidence: Evidence) -> Iterator[Params]:
    for (content,) in present(evidence)[:1]:
        yield from _PLACES.items()
        before, _, after = evidence.text.rpartition(content)
        yield from ((f"after {c!r}", f"(?<={re.escape(c)})") for c in before[-1:])
        yield from ((f"before {c!r}", f"(?={re.escape(c)})") for c in after[:1])


@fault.edit(
    "added-missed-by-context",
    "ADD-2",
    "Added tokens are missed in some neighbourhoods",
    "Try every position, whatever stands next to it; after a partial match, go back.",
    variants=[("after '<'", "(?<=<)"), ("at the end of the text", r"\Z")],
    guess=_places,
    probes=probes,
    detail="{0}",
)
def added_missed_by_context(definition: Definition, place: str, pattern: str) -> Definition:
    missed = re.compile(pattern).match
    side = int(place.startswith(("before", "at the end")))
    return recut(
        definition,
        lambda _, text, hits: [h for h in hits if not missed(text, h[1] if side else h[0])],
    )


@fault.edit(
    "adjacent-added-missed",
    "ADD-2",
    "An added token right after another is missed",
    "Resume the search exactly where the last match ended.",
    probes=probes,
)
def adjacent_added_missed(definition: Definition) -> Definition:
    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        kept: list[Hit] = []
        for hit in hits:
            kept += [hit] if not kept or kept[-1][1] < hit[0] else []
        return kept

    return recut(definition, choose)


@fault.edit(
    "blank-between-added-dropped",
    "ADD-1",
    "Whitespace that stands alone between two added tokens is dropped",
    "Encode every stretch between added tokens that is not empty; do not trim it to find out.",
    variants=each(r"\s+", " +", " "),
    probes=lambda context, _: [
        token.content + gap + token.content
        for token in context.typical_added[:4]
        for gap in (*hard_strings.WHITESPACE, *hard_strings.SPACINGS, " a ")
    ],
)
def blank_between_added_dropped(definition: Definition, pattern: str) -> Definition:
    is_blank = re.compile(pattern).fullmatch

    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        starts = [start for start, _, _ in hits[1:]]
        return [
            (start, after if after and is_blank(text, end, after) else end, token)
            for (start, end, token), after in zip_longest(hits, starts)
        ]

    return recut(definition, choose)


def _counts(evidence: Evidence) -> list[Params]:
    found = sum(evidence.text.count(content) for (content,) in present(evidence))
    return [(found - 1, of_each) for of_each in (False, True) if found > 1]


@fault.edit(
    "only-first-added-matched",
    "ADD-2",
    "Only the first few added tokens of a text are matched",
    "Search until the text ends; a `replace` or `split` may stop after a set count.",
    variants=[(1, True), (8, False)],
    guess=_counts,
    probes=lambda context, most, _: [
        *probes(context),
        *((t.content + gap) * (most + 2) for t in context.typical_added for gap in ("", "a", " ")),
    ],
    detail=lambda most, of_each: f"{most} of each" if of_each else f"{most} in all",
    long=True,
)
def only_first_added_matched(definition: Definition, most: int, of_each: bool) -> Definition:
    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        seen: dict[int, list[Hit]] = {}
        for hit in hits:
            seen.setdefault(hit[2].id if of_each else 0, []).append(hit)
        return sorted((h for group in seen.values() for h in group[:most]), key=lambda h: h[0])

    return recut(definition, choose)


@fault.edit(
    "added-matched-in-any-case",
    "ADD-1",
    "Added tokens are matched whatever their case",
    "Compare the text with added tokens exactly.",
    probes=probes,
)
def added_matched_in_any_case(definition: Definition) -> Definition:
    fold = {point: point + 32 for point in range(65, 91)}
    tokens = {t.content.translate(fold): t for t in definition.added if t.matched}
    folded = Cutter(tokens)

    def choose(cutter: Cutter, text: str, hits: list[Hit]) -> list[Hit]:
        found = folded.cut(text.translate(fold), parse_special=True)
        return [(start, end, token) for start, end, token in found if token]

    return recut(definition, choose)


@fault.encode(
    "repeated-added-collapsed",
    "ADD-2",
    "A repeated added token yields one id",
    "Give one id for each occurrence.",
    probes=probes,
)
def repeated_added_collapsed(inner: Tokenizer, text: str, parse: bool, add: bool) -> list[int]:
    ids, added = inner.encode(text, parse), inner.definition.added_surfaces
    ids = [id for at, id in enumerate(ids) if not (at and id in added and id == ids[at - 1])]
    return inner.definition.template.apply(ids) if add else ids
