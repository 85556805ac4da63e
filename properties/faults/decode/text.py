"""Faults in decoding."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from tokspec.impl.definition import Definition
from tokspec.impl.stages import decoders
from tokspec.impl.stages.decoders import Decoder, StripEach
from tokspec.impl.stages.normalizers import NormalForm
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import Input
from tokspec.properties.cases import differing_parts
from tokspec.properties.faults import input_text
from tokspec.properties.faults.load import vocabulary
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, fixed
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("decode")

_TIDIED = [
    "a .",
    "a , b",
    "a ? !",
    "a ' b",
    "a n't",
    "a 'm 's 've 're",
    "a do not",
    "a ; :",
    "a 't",
]
_AT_ENDS = fixed(*input_text.AT_ENDS)


def odd_ids(context: ModelContext, *_: object) -> list[Input]:
    batches = Unit("odd id sequences", "quick").batches(context)
    return [ids for batch in batches for ids in spread(batch.inputs, 600)]


def swapped(definition: Definition, change: Callable[[Decoder], Decoder | None]) -> Definition:
    return replace(definition, decoders=tuple(change(s) or s for s in definition.decoders))


def _without(definition: Definition, unwanted: Callable[[Decoder], bool]) -> Definition:
    return replace(definition, decoders=tuple(s for s in definition.decoders if not unwanted(s)))


def _steps(context: ModelContext) -> list[Params]:
    steps = (
        step
        for step in context.definition.decoders
        if not isinstance(step, StripEach | decoders.Fuse | decoders.JoinWords)
    )
    return each(*dict.fromkeys(type(step).__name__ for step in steps))


@fault.edit(
    "decoder-step-skipped",
    "DEC-1",
    "A step of the decoder is not run",
    "Run every decoder step: undo the byte table or byte tokens, the space marker and the prefix.",
    guess=lambda found: _steps(found.context),
    plant=_steps,
    detail="{0}",
)
def decoder_step_skipped(definition: Definition, name: str) -> Definition:
    return _without(definition, lambda step: type(step).__name__ == name)


@fault.decode(
    "tokens-decoded-alone",
    "DEC-1",
    "Each token is decoded on its own",
    "Join the tokens first: a character can span several, and only the first loses its prefix.",
    probes=odd_ids,
)
def tokens_decoded_alone(inner: Tokenizer, ids: list[int], skip: bool) -> str:
    return "".join(inner.decode([id], skip) for id in ids)


@fault.decode(
    "spaces-tidied",
    "DEC-1",
    "Spaces before punctuation are removed",
    "Switch clean_up_tokenization_spaces off: it is meant for WordPiece, and loses real spaces.",
    variants=each(
        "", " do not", " ' | do not", " ' | n't| 'm| do not| 's| 've| 're", " n't| do not"
    ),
    plant=lambda context: each(" do not"),
    probes=fixed(*_TIDIED),
)
def spaces_tidied(inner: Tokenizer, ids: list[int], skip: bool, spared: str) -> str:
    parts = re.split(f"({spared or '(?!)'})", inner.decode(ids, skip))
    parts[::2] = map(decoders.clean_up, parts[::2])
    return "".join(parts)


@fault.edit(
    "wordpiece-cleanup-skipped",
    "DEC-8",
    "The WordPiece decoder's clean-up is not applied",
    "With `cleanup` on, remove the space before punctuation and contractions in each token.",
    probes=fixed(*_TIDIED),
)
def wordpiece_cleanup_skipped(definition: Definition) -> Definition:
    return swapped(
        definition,
        lambda s: replace(s, cleanup=False) if isinstance(s, decoders.JoinWords) else None,
    )


@fault.decode(
    "first-token-loses-prefix",
    "DEC-8",
    "The first token loses its continuing prefix",
    "The WordPiece decoder removes ## from every token but the first.",
    probes=odd_ids,
)
def first_token_loses_prefix(inner: Tokenizer, ids: list[int], skip: bool) -> str:
    steps = (s for s in inner.definition.decoders if isinstance(s, decoders.JoinWords))
    return inner.decode(ids, skip).removeprefix(next((step.prefix for step in steps), ""))


@fault.decode(
    "control-skipped-too-late",
    "DEC-1",
    "Skipped control tokens leave their mark on the spacing",
    "Drop control tokens before the decoder runs, not from the text that it gives.",
    probes=odd_ids,
)
def control_skipped_too_late(inner: Tokenizer, ids: list[int], skip: bool) -> str:
    text, definition = inner.decode(ids), inner.definition
    for id in definition.skippable.intersection(ids) if skip else ():
        text = text.replace(definition.tokens[id], "")
    return text


@fault.decode(
    "decoded-text-trimmed",
    "DEC-6",
    "Whitespace is trimmed from the decoded text",
    "Strip only what the decoder says, once: the prefix space, if the model adds one.",
    variants=[("", ""), *((side, s) for side in input_text.SIDES for s in input_text.SPACES)],
    plant=lambda context: [("", ""), ("both ends", "Unicode whitespace")],
    probes=_AT_ENDS,
    detail=lambda side, spaces: f"{spaces}, at {side}" if side else "one leading space",
)
def decoded_text_trimmed(
    inner: Tokenizer, ids: list[int], skip: bool, side: str, spaces: str
) -> str:
    text = inner.decode(ids, skip)
    return input_text.text_trimmed(text, side, spaces) if side else text.removeprefix(" ")


@fault.edit(
    "prefix-space-kept",
    "DEC-7",
    "The prefix space is left in the decoded text",
    "Remove the space that the encoder put in front.",
    probes=_AT_ENDS,
)
def prefix_space_kept(definition: Definition) -> Definition:
    def change(step: Decoder) -> Decoder | None:
        if isinstance(step, decoders.SentencePieceDecoder):
            return replace(step, strips="none")
        if isinstance(step, StripEach):
            return replace(step, start=0)
        return replace(step, prefixed=False) if isinstance(step, decoders.Unmark) else None

    return swapped(definition, change)


_AFTERTHOUGHTS: dict[str, Callable[[str], str]] = {
    "a leading U+FEFF is dropped": lambda text: text.removeprefix("\ufeff"),
    "it ends at the first NUL": input_text.nul_ends_text,
    "CRLF becomes LF": lambda text: text.replace("\r\n", "\n"),
    "CR and CRLF become LF": partial(re.compile("\r\n?").sub, "\n"),
    "a trailing U+FFFD is dropped": lambda text: text.rstrip("\ufffd"),
    "it is put in NFC": NormalForm("NFC", "14.0").apply,
    "it is put in NFKC": NormalForm("NFKC", "14.0").apply,
}


@fault.decode(
    "decoded-text-altered",
    "DEC-1",
    "The decoded text is changed afterwards",
    "Return what the decoder gives. JavaScript's TextDecoder needs ignoreBOM; C needs a length.",
    variants=each(*_AFTERTHOUGHTS),
    plant=lambda context: each(*list(_AFTERTHOUGHTS)[:2]),
    probes=fixed(*input_text.AT_ENDS, "a\ufffd", "\ufffda", "e\u0301", "ﬁ"),
    detail="{0}",
)
def decoded_text_altered(inner: Tokenizer, ids: list[int], skip: bool, what: str) -> str:
    return _AFTERTHOUGHTS[what](inner.decode(ids, skip))


@fault.decode(
    "skip-special-ignored",
    "DEC-1",
    "skip_special makes no difference",
    "Drop control tokens when skip_special is on, and only then.",
    variants=each(False, True),
    probes=odd_ids,
    detail=lambda skipped: "control tokens are " + ("always" if skipped else "never") + " dropped",
)
def skip_special_ignored(inner: Tokenizer, ids: list[int], skip: bool, skipped: bool) -> str:
    return inner.decode(ids, skipped)


@fault.decode(
    "user-defined-skipped",
    "DEC-1",
    "User-defined tokens are dropped from the decoded text",
    "skip_special drops control tokens only; <think> and <tool_call> must survive it.",
    variants=each(False, True),
    probes=odd_ids,
    detail=lambda always: "always" if always else "when skip_special is on",
)
def user_defined_skipped(inner: Tokenizer, ids: list[int], skip: bool, always: bool) -> str:
    definition = inner.definition
    dropped = definition.added_surfaces.keys() - definition.special_ids if skip or always else ()
    return inner.decode([id for id in ids if id not in dropped], skip)


@fault.decode(
    "spaces-around-added",
    "DEC-1",
    "Spaces are put between added tokens and the text",
    "Join decoded stretches with nothing between them (spaces_between_special_tokens=False).",
    probes=odd_ids,
)
def spaces_around_added(inner: Tokenizer, ids: list[int], skip: bool) -> str:
    stretches: list[list[int]] = []
    for added, run in groupby(ids, key=inner.definition.added_surfaces.__contains__):
        stretches += [[id] for id in run] if added else [list(run)]
    return " ".join(filter(None, (inner.decode(stretch, skip) for stretch in stretches)))


def _token_limits(evidence: Evidence) -> Iterator[Params]:
    for id in evidence.ids[:2]:
        size = len(evidence.context.bytes_of_ids([id]))
        limits = {size - 1, len(str(evidence.actual).encode()), 15, 16, 31, 32, 63, 64, 127, 128}
        yield from (
            (n, dropped) for n in sorted(limits) for dropped in (True, False) if 7 < n < size
        )


@fault.edit(
    "long-tokens-lost",
    "DEC-1",
    "Long tokens are cut short or dropped",
    "Size the buffer for a token's text from the vocabulary.",
    variants=[(32, True), (15, False)],
    guess=_token_limits,
    probes=lambda context, limit, _: [
        (context.definition.model.ids[token],)
        for token in sorted((t for t in context.tokens if len(t) >= limit), key=len)[:400]
    ],
    detail="those of more than {0} bytes",
)
def long_tokens_lost(definition: Definition, limit: int, dropped: bool) -> Definition:
    def shorten(token: str) -> str:
        return token if len(token) <= limit else "" if dropped else token[:limit]

    return replace(definition, decoders=(_EachToken(shorten), *definition.decoders))


@dataclass(frozen=True)
class _EachToken(Decoder):
    clause = "DEC-1"
    function: Callable[[str], str]

    def apply(self, tokens: list[str]) -> list[str]:
        return list(map(self.function, tokens))


def _rewrites(evidence: Evidence) -> Iterator[Params]:
    if isinstance(old := evidence.expected, str) and isinstance(new := evidence.actual, str):
        found = [differing_parts(old, new), (old, new)]
        yield from ((old, new) for old, new in found if 0 < len(old) < 20)


def _spelling_out(context: ModelContext, old: str, *_: object) -> list[Input]:
    texts = [a + old + b for a in ("", "a", " ", ".") for b in ("", *"b .", old)]
    # The same text from other tokens tells this fault from one in a single token.
    singles = {
        context.bytes_of(token): context.definition.model.ids.get(token)
        for token in context.tokens
        if len(token) == 1
    }
    parts = [bytes([b]) for b in old.encode()] if context.byte_level else [c.encode() for c in old]
    return [*texts, tuple(id for part in parts if (id := singles.get(part)) is not None)]


@fault.decode(
    "decoded-text-replaced",
    "DEC-1",
    "A string in the decoded text is replaced",
    "Undo the vocabulary's notation once, and only that of this kind of tokenizer.",
    variants=[("\xad", ""), ("Ġ", " ")],
    guess=_rewrites,
    probes=_spelling_out,
    detail="{0!r} becomes {1!r}",
    narrow=True,
)
def decoded_text_replaced(inner: Tokenizer, ids: list[int], skip: bool, old: str, new: str) -> str:
    return inner.decode(ids, skip).replace(old, new)


@fault.decode(
    "token-decoded-wrongly",
    "DEC-1",
    "One token decodes to the wrong text",
    "Compare this entry of the table from ids to tokens with the file's.",
    guess=lambda e: [(e.ids[0], e.actual)] if len(e.ids) == 1 and isinstance(e.actual, str) else [],
    plant=lambda context: [(id, "?") for id in vocabulary.rare_word(context)],
    probes=lambda context, id, _: [(id, id), *((n, id, n) for n in context.ids("a b."))],
    detail="id {0} becomes {1!r}",
    narrow=True,
)
def token_decoded_wrongly(inner: Tokenizer, ids: list[int], skip: bool, id: int, text: str) -> str:
    whole, right = inner.decode(ids, skip), inner.decode([id])
    return whole.replace(right, text, ids.count(id)) if id in ids and right else whole
