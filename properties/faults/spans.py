"""Faults in the spans that `offsets` gives, and the other answers that the spec allows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, permutations, takewhile

from tokspec.impl import offsets as reference
from tokspec.impl.definition import Definition, Template
from tokspec.impl.fast import heap_merge
from tokspec.impl.offsets import Offsets
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.decoders import byte_of
from tokspec.impl.stages.span_rules import Trim
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import units
from tokspec.oracles.operations.units import UNITS, Spans
from tokspec.properties.faults.registry import FaultRegistry, each
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("offsets")

_TEXTS = (
    *("one two", " a  b ", "a\n\nb", "é a", "中文 a", "a😀 b", "😀é中 ab", "x\U000f0000\ua66e y"),
    *(
        "e\u0301 a",
        "ﬁne İ a",
        "\x01a\x01b c",
        "\u200ba b",
        "a\u3000 \xa0b",
        "ｶﾞ a",
        "ax\ua66e\ua66fb",
    ),
)


def _probes(context: ModelContext, *_: object) -> list[str]:
    shapes = ("a@b c", "one  @  two", "é@ a@b")
    tokens = context.typical_added[:4]
    return [*_TEXTS, *(shape.replace("@", t.content) for t in tokens for shape in shapes)]


def _with(found: Offsets, spans: Spans) -> Offsets:
    return Offsets(found.ids, [(start, end) for start, end in spans])  # type: ignore[misc]


def _wrapped(inner: Tokenizer, ids: list[int], spans: Spans, *, add: bool) -> Offsets:
    """Put the template around a text's own tokens."""
    template = inner.definition.template if add else Template()
    empty: Spans = [[0, 0]]
    spans = empty * len(template.prefix) + spans + empty * len(template.suffix)
    return _with(Offsets(template.apply(ids), []), spans)


def _allow(rule: str, clause: str, title: str) -> None:
    @fault.edit(
        rule.replace("_", "-") + "-in-spans", clause, title, "", probes=_probes, allowed=True
    )
    def edit(definition: Definition) -> Definition:
        return replace(definition, span_rules=replace(definition.span_rules, **{rule: True}))


_allow("exact_rewrites", "OFF-3", "A character that is made of several has the span of them all")
_allow("exact_tokens", "OFF-5", "A token has the span of just the characters that it was made of")
_allow("exact_trimming", "OFF-6", "Trimming takes only whitespace of the text out of a span")


@fault.offsets(
    "offsets-in-another-unit",
    "OFF-1",
    "Offsets count in another unit than the engine states",
    "Convert each position, or state the unit as offset_unit.",
    variants=[*permutations(UNITS, 2)],
    plant=lambda context: [("byte", "char"), ("utf16", "char"), ("char", "byte")],
    probes=_probes,
    detail=lambda counted, stated: f"they count {UNITS[counted]}, not {UNITS[stated]}",
)
def another_unit(inner: Tokenizer, text: str, add: bool, counted: str, stated: str) -> Offsets:
    found = inner.offsets(text, add)
    spans = units.from_code_points(text, found.offsets, counted)
    return _with(found, units.to_code_points(text, spans, stated))


@fault.edit(
    "trimming-ignored",
    "OFF-6",
    "Spans keep the spaces that the post-processor trims",
    "Apply trim_offsets of a ByteLevel or RobertaProcessing post-processor.",
    probes=_probes,
)
def trimming_ignored(definition: Definition) -> Definition:
    return replace(definition, trims=())


@fault.edit(
    "trimming-imposed",
    "OFF-6",
    "Spaces are trimmed from spans although the post-processor does not ask for it",
    "Go by trim_offsets of the post-processor. That of the pre-tokenizer has no effect.",
    variants=each(False, True),
    probes=_probes,
)
def trimming_imposed(definition: Definition, add_prefix_space: bool) -> Definition:
    return replace(definition, trims=definition.trims or (Trim(add_prefix_space),))


@fault.edit(
    "first-space-trimmed-wrongly",
    "OFF-6",
    "The space of the first token is trimmed against add_prefix_space",
    "Keep one leading space in the first span if, and only if, the post-processor has "
    "add_prefix_space.",
    probes=_probes,
)
def first_space(definition: Definition) -> Definition:
    trims = (replace(one, add_prefix_space=not one.add_prefix_space) for one in definition.trims)
    return replace(definition, trims=tuple(trims))


@fault.offsets(
    "whitespace-left-out-of-spans",
    "OFF-1",
    "Spans leave out whitespace that their tokens stand for",
    "Keep the space of a marker, and what lstrip and rstrip take, in the token's span.",
    variants=each("at the start", "at both ends", "of added tokens"),
    probes=_probes,
    detail="{0}",
)
def whitespace_left_out(inner: Tokenizer, text: str, add: bool, where: str) -> Offsets:
    found, added = inner.offsets(text, add), {token.id for token in inner.definition.added}

    def stripped(id: int, start: float, end: float) -> list[float]:
        covered = text[int(start) : int(end)]
        if not covered.strip() or ("added" in where and id not in added):
            return [start, end]
        trailing = 0 if "start" in where else len(covered) - len(covered.rstrip())
        return [start + len(covered) - len(covered.lstrip()), end - trailing]

    return _with(found, [stripped(i, *s) for i, s in zip(found.ids, found.offsets, strict=False)])


@fault.offsets(
    "spans-in-normalized-text",
    "OFF-2",
    "Spans are positions in the normalized text",
    "Keep each character's origin through the normalizer, and map the spans back.",
    variants=each(*UNITS),
    probes=_probes,
)
def in_normalized_text(inner: Tokenizer, text: str, add: bool, unit: str) -> Offsets:
    definition = inner.definition
    cuts = definition.cutters[0].cut(text, parse_special=True)
    done = "".join(text[a:b] if token else definition.normalize(text[a:b]) for a, b, token in cuts)
    found = inner.offsets(text, add)
    if done == text:
        return found
    bare = replace(definition, normalizers=())
    there = reference.offsets(bare, done, add_special=add, merge=heap_merge.merge)
    spans = units.to_code_points(text, units.from_code_points(done, there.offsets, unit), unit)
    return _with(found, spans) if there.ids == found.ids else found


@fault.offsets(
    "offsets-skip-added-tokens",
    "OFF-4",
    "offsets does not look for added tokens",
    "Cut added tokens out first, as encode does.",
    variants=each("every added token", "control tokens"),
    probes=_probes,
    detail="{0}",
)
def skip_added(inner: Tokenizer, text: str, add: bool, which: str) -> Offsets:
    definition = inner.definition
    if not any(token.content in text for token in definition.added):
        return inner.offsets(text, add)
    kept = tuple(one for one in definition.added if "control" in which and not one.special)
    bare = replace(definition, added=kept)
    return reference.offsets(bare, text, add_special=add, merge=heap_merge.merge)


@fault.offsets(
    "spans-restart-after-added",
    "OFF-4",
    "Spans after an added token lack the length of what comes before",
    "Add the start of each stretch of text to the spans inside it.",
    variants=each("the stretch", "the added token"),
    probes=_probes,
    detail="they count from the start of {0}",
)
def restart_after_added(inner: Tokenizer, text: str, add: bool, origin: str) -> Offsets:
    found, spans = inner.offsets(text), []
    cuts = inner.definition.cutters[0].cut(text, parse_special=True)
    ends = {(start, token.id): end for start, end, token in cuts if token}
    base: float = 0
    for id, (start, end) in zip(found.ids, found.offsets, strict=False):
        is_added = (start, id) in ends
        spans.append([start - base * (not is_added), end - base * (not is_added)])
        if is_added:
            base = ends[start, id] if "stretch" in origin else start
    return _wrapped(inner, found.ids, spans, add=add)


@fault.offsets(
    "template-spans-wrong",
    "OFF-1",
    "The template's ids have other spans than (0, 0)",
    "Give each id that the template adds the span (0, 0).",
    variants=each("the suffix is at the end", "they are (-1, -1)", "they are left out"),
    probes=_probes,
    detail="{0}",
)
def template_spans(inner: Tokenizer, text: str, add: bool, how: str) -> Offsets:
    found, template = inner.offsets(text, add), inner.definition.template
    if not add:
        return found
    own: Spans = [[*span] for span in found.offsets]
    own = own[len(template.prefix) : len(own) - len(template.suffix)]
    before: Spans = [[0, 0]] if "end" in how else [[-1, -1]] * ("-1" in how)
    after: Spans = [[len(text), len(text)]] if "end" in how else before
    return _with(found, before * len(template.prefix) + own + after * len(template.suffix))


@fault.offsets(
    "offsets-ignore-add-special",
    "OFF-1",
    "offsets does not go by add_special",
    "Apply the template in offsets exactly when encode does.",
    variants=each(False, True),
    probes=_probes,
    detail=lambda adds: f"it {'always' if adds else 'never'} applies the template",
)
def ignores_add_special(inner: Tokenizer, text: str, add: bool, adds: bool) -> Offsets:
    return inner.offsets(text, adds)


_FORMS = {
    "the end is included": lambda start, end: [start, end - 1],
    "the end is one too far": lambda start, end: [start, end + 1],
    "positions count from 1": lambda start, end: [start + 1, end + 1],
    "starts count from 1": lambda start, end: [start + 1, end],
    "the second number is a length": lambda start, end: [start, end - start],
}


@fault.offsets(
    "spans-in-another-form",
    "OFF-1",
    "Spans are not a start from 0 and an end that is left out",
    "Give [start, end], such that text[start:end] is what the token stands for.",
    variants=each(*_FORMS),
    probes=_probes,
    detail="{0}",
)
def another_form(inner: Tokenizer, text: str, add: bool, form: str) -> Offsets:
    found = inner.offsets(text)
    return _wrapped(inner, found.ids, [_FORMS[form](*span) for span in found.offsets], add=add)


def _token_bytes(inner: Tokenizer, ids: list[int]) -> Iterator[bytes]:
    definition, prefix = inner.definition, getattr(inner.definition.model, "prefix", "")
    added = {token.id for token in definition.added}
    for id in ids:
        token = definition.tokens.get(id, "")
        data = byte_table.read(token) if definition.byte_level and id not in added else None
        byte = byte_of(token)
        text = token.removeprefix(prefix).replace("▁", " ")
        yield data or (text.encode() if byte is None else bytes([byte]))


def _continuation_bytes(data: bytes) -> int:
    return len([*takewhile(lambda byte: 0x80 <= byte < 0xC0, data)])


@fault.offsets(
    "shared-character-divided",
    "OFF-5",
    "Tokens that share a character do not each cover it",
    "Give every token that has a byte of a character the whole character.",
    variants=each("the first has it", "the last has it", "each has its own bytes"),
    probes=_probes,
    detail="{0}",
)
def shared_character(inner: Tokenizer, text: str, add: bool, how: str) -> Offsets:
    found = inner.offsets(text)
    data, spans = [*_token_bytes(inner, found.ids)], list[list[float]](map(list, found.offsets))
    for at in range(1, min(len(spans), len(data))):
        index = int(found.offsets[at][0])
        if (rest := _continuation_bytes(b"".join(data[at : at + 3]))) and 0 <= index < len(text):
            size = len(text[index].encode())
            inside = units.inside(index, size - rest, size)
            cut = inside if "bytes" in how else index + ("first" in how)
            spans[at - 1][1] = spans[at][0] = cut
    return _wrapped(inner, found.ids, spans, add=add)


@fault.offsets(
    "spans-without-gaps",
    "OFF-1",
    "Text that no token stands for is put into a span",
    "Leave dropped whitespace and deleted characters out of every span.",
    variants=each("of the next token", "of the token before"),
    probes=_probes,
    detail="into that {0}",
)
def without_gaps(inner: Tokenizer, text: str, add: bool, whose: str) -> Offsets:
    found = inner.offsets(text)
    spans: Spans = [[*span] for span in found.offsets]
    with_ends: Spans = [[0, 0], *spans, [len(text), len(text)]]
    for one, other in pairwise(with_ends):
        if one[1] < other[0]:
            one[1] = other[0] = one[1] if "next" in whose else other[0]
    return _wrapped(inner, found.ids, spans, add=add)


@fault.offsets(
    "spans-from-token-lengths",
    "OFF-2",
    "Spans are the tokens' lengths laid end to end",
    "Track where each character came from. A token's text need not be as long as its span.",
    variants=each("as the vocabulary spells them", "as they decode"),
    probes=_probes,
    detail="{0}",
)
def from_token_lengths(inner: Tokenizer, text: str, add: bool, how: str) -> Offsets:
    ids = inner.offsets(text).ids
    if "decode" in how:
        lengths = [len(data.decode(errors="replace")) for data in _token_bytes(inner, ids)]
    else:
        lengths = [len(inner.definition.tokens.get(id, "")) for id in ids]
    return _wrapped(inner, ids, [[*s] for s in pairwise([0, *accumulate(lengths)])], add=add)


@fault.offsets(
    "offsets-overflow",
    "OFF-1",
    "Positions wrap around in a long text",
    "Keep positions in at least 32 bits.",
    variants=each(8, 16),
    probes=lambda context, bits: ["ab " * (2**bits // 3 + step) for step in (-2, 9)],
    detail="they are kept in {0} bits",
    long=True,
)
def overflow(inner: Tokenizer, text: str, add: bool, bits: int) -> Offsets:
    found = inner.offsets(text, add)
    return _with(found, [[end % 2**bits for end in span] for span in found.offsets])
