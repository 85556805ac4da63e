"""Faults of the model stage outside the merge loop: bytes, unknowns, Unigram and WordPiece."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, groupby

from tokspec.impl.definition import Definition
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import ScoreBpe
from tokspec.impl.models.merging import Merge
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.models.words import WordPiece
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.properties.cases import first_difference
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import (
    Custom,
    Evidence,
    FaultRegistry,
    Params,
    around_model,
    core,
    each,
    fixed,
    id_list,
    with_model,
)
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps import Unit, hazards
from tokspec.properties.inputs.sweeps.vocabulary import completions
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("model")

_UNKNOWNS = fixed(
    *(
        s.replace("@", c)
        for c in (*hard_strings.RARE, "🦙", "ꙮ")
        for s in ("@", "@@", "a@b", "the@")
    )
)


def _respelled(definition: Definition, step: Custom) -> Definition:
    steps = (step if isinstance(old, SpellBytes) else old for old in definition.splitters)
    return replace(definition, splitters=tuple(steps))


@fault.edit(
    "no-byte-table",
    "BYTE-1",
    "Text is looked up without the byte table",
    "Spell each UTF-8 byte of a piece through the 256-entry table: a space is Ġ, a line feed Ċ.",
    variants=[(bytewise, None) for bytewise in (False, True)],
    guess=lambda found: [
        (bytewise, unknown)
        for bytewise in (False, True)
        for unknown in (None, *{*id_list(found.actual)} - {*id_list(found.expected)})
    ][:8],
    detail=lambda _, unknown: "" if unknown is None else f"what is not found becomes id {unknown}",
)
def no_byte_table(definition: Definition, bytewise: bool, unknown: int | None) -> Definition:
    if not definition.byte_level:
        return definition

    def encode(model: Model, piece: str, merge: Merge) -> list[int]:
        if unknown is None:
            kept = "".join(character for character in piece if character in model.ids)
            return model.encode(kept, merge) if kept else []
        ids: list[int] = []
        for known, run in groupby(piece, key=model.ids.__contains__):
            ids += model.encode("".join(run), merge) if known else [unknown for _ in run]
        return ids

    step = Custom(lambda text: text.encode().decode("latin-1") if bytewise else text)
    return around_model(_respelled(definition, step), encode)


@fault.piece(
    "unspelled-bytes-dropped",
    "BYTE-1",
    "Bytes that the table respells are lost",
    "Spell each UTF-8 byte of a piece through the 256-entry table: a space is Ġ, a line feed Ċ.",
    plant=lambda context: [()] if context.byte_level else [],
)
def unspelled_bytes_dropped(model: Model, piece: str, merge: Merge) -> list[int]:
    return [id for part in re.findall("[\0-\xff]+", piece) for id in model.encode(part, merge)]


def _wrong_bytes(evidence: Evidence) -> Iterator[Params]:
    if evidence.context.byte_level:
        right, given = map(
            evidence.context.bytes_of_ids, map(id_list, (evidence.expected, evidence.actual))
        )
        at = first_difference(right, given)
        for byte in right[at : at + 1]:
            yield from ((byte, new) for new in (*given[at : at + 1], None))
            yield from ((byte, new, True) for new in given[at : at + 1])


def _with_byte(context: ModelContext, byte: int, new: int | None, *_: object) -> list[str]:
    samples = [bytes([b]) for b in (byte, new) if b is not None]
    samples += [lead + one for one in samples for lead in (b"\xc2", b"\xd1", b"\xe5\xa5", b"\xe2")]
    found = [text for data in samples for text in completions(data)]
    return [shape.replace("@", text) for text in found for shape in ("@", "a@b", "the@re", " @ ")]


@fault.edit(
    "byte-table-entry-wrong",
    "BYTE-1",
    "One byte is spelled wrongly",
    "Check the table's ranges: 0x21-0x7E, 0xA1-0xAC and 0xAE-0xFF stand for themselves.",
    variants=[(0xAD, None), (0xF4, 0xF3)],
    guess=_wrong_bytes,
    probes=_with_byte,
    detail=lambda byte, new, *_: (
        f"0x{byte:02X} " + ("is lost" if new is None else f"becomes 0x{new:02X}")
    ),
    narrow=True,
)
def byte_table_entry_wrong(
    definition: Definition, byte: int, new: int | None, swapped: bool = False
) -> Definition:
    letters = byte_table.ALPHABET
    table = {ord(letters[byte]): None if new is None else letters[new]}
    table |= {ord(letters[new]): letters[byte]} if swapped and new is not None else {}
    return _respelled(definition, Custom(lambda text: SpellBytes().apply(text).translate(table)))


@fault.edit(
    "notation-read-as-token",
    "BYTE-1",
    "Text that looks like the vocabulary's notation is taken for it",
    "Map every character of the text to bytes, also Ġ and the other letters of the byte table.",
    probes=fixed(*hard_strings.NOTATION, *byte_table.ALPHABET[:40]),
)
def notation_read_as_token(definition: Definition) -> Definition:
    def spell(text: str) -> str:
        return "".join(c if "Ā" <= c <= "Ń" else SpellBytes().apply(c) for c in text)

    return _respelled(definition, Custom(spell))


@fault.piece(
    "byte-token-read-from-text",
    "BPE-5",
    "Text that spells a byte token yields that token",
    "`<0x0A>` in the text is six characters; byte tokens come only from byte fallback.",
    probes=fixed("<0x0A>", "a<0x41>b", "<0xC3><0xA9>", " <0x00> "),
)
def byte_token_read_from_text(model: Model, piece: str, merge: Merge) -> list[int]:
    ids: list[int] = []
    for at, part in enumerate(re.split("(<0x[0-9A-F]{2}>)", piece)):
        if at % 2 and part in model.ids:
            ids.append(model.ids[part])
        elif part:
            ids += model.encode(part, merge)
    return ids


@fault.edit(
    "no-byte-fallback",
    "BPE-5",
    "A character outside the vocabulary does not become byte tokens",
    "With byte_fallback, give a <0xNN> token for each UTF-8 byte of an unknown character.",
    variants=[(True, True), (True, False), (False, False)],
    probes=_UNKNOWNS,
    detail=lambda as_unk, fused: "it becomes unk" if as_unk else "it is dropped",
)
def no_byte_fallback(definition: Definition, as_unk: bool, fused: bool) -> Definition:
    if not getattr(core(definition.model), "byte_fallback", False):
        return definition
    changed = with_model(with_model(definition, byte_fallback=False), fuse_unk=fused)
    return changed if as_unk else around_model(changed, unknown_dropped)


@fault.piece(
    "unknown-dropped",
    "BPE-4",
    "What the vocabulary lacks is dropped",
    "Give the unk token's id for it.",
    probes=_UNKNOWNS,
)
def unknown_dropped(model: Model, piece: str, merge: Merge) -> list[int]:
    unk = model.ids.get(model.unk or "")
    return [id for id in model.encode(piece, merge) if id != unk]


def _with_missing_bytes(context: ModelContext) -> list[str]:
    missing = [chr(byte) for byte in range(128) if byte not in context.byte_ids]
    return [
        word[:1] + c + word[1:]
        for c in missing[:6] + hard_strings.RARE
        for word in context.common[:20]
    ]


@fault.piece(
    "unknown-dropped-after-merging",
    "BPE-4",
    "A character without a token keeps its neighbours from merging",
    "With no unk token, drop such a character before merging, not after.",
    probes=_with_missing_bytes,
)
def unknown_dropped_after_merging(model: Model, piece: str, merge: Merge) -> list[int]:
    if model.unk is not None or getattr(core(model), "byte_fallback", False):
        return model.encode(piece, merge)
    runs = ("".join(run) for known, run in groupby(piece, key=model.ids.__contains__) if known)
    return [id for run in runs for id in model.encode(run, merge)]


@dataclass(frozen=True)
class _UnigramApart(Unigram):
    def ids_of(self, path: list[str]) -> list[int]:
        return [id for part in path for id in Unigram.ids_of(self, [part])]


@dataclass(frozen=True)
class _ScoreBpeApart(ScoreBpe):
    def ids_of(self, parts: Iterable[str]) -> list[int]:
        return [id for part in parts for id in ScoreBpe.ids_of(self, [part])]


@fault.edit(
    "unknowns-not-fused",
    "UNIGRAM-2",
    "Each unknown character gets an unk of its own",
    "A run of unknown characters is one unk in Unigram, and in BPE with fuse_unk.",
    probes=_UNKNOWNS,
)
def unknowns_not_fused(definition: Definition) -> Definition:
    kind = _UnigramApart if isinstance(core(definition.model), Unigram) else _ScoreBpeApart
    return with_model(with_model(definition, fuse_unk=False), kind)


def _longest_first(model: Model, piece: str) -> Iterator[str]:
    at, known = 0, getattr(model, "scores", model.ids)
    while at < len(piece):
        ends = range(min(at + 128, len(piece)), at, -1)
        end = next((end for end in ends if piece[at:end] in known), at + 1)
        yield piece[at:end]
        at = end


@fault.piece(
    "longest-match-instead",
    "LOAD-1",
    "The longest token is taken at each place, and merges or scores are ignored",
    "Run the algorithm of the tokenizer's kind: merges by rank for BPE, the best sum for Unigram.",
)
def longest_match_instead(model: Model, piece: str, merge: Merge) -> list[int]:
    real, ids = core(model), []
    if isinstance(real, WordPiece):
        return model.encode(piece, merge)
    for known, run in groupby(_longest_first(real, piece), key=real.ids.__contains__):
        ids += [real.ids[token] for token in run] if known else model.encode("".join(run), merge)
    return ids


@fault.edit(
    "wrong-algorithm",
    "LOAD-1",
    "A BPE model is run as Unigram, or a Unigram model as BPE",
    "Pick the algorithm from the model's type, not from a class name or the file format.",
)
def wrong_algorithm(definition: Definition) -> Definition:
    model = definition.model
    if isinstance(model, ScoreBpe):
        floor = min(model.scores.values(), default=0) - 10
        unigram = Unigram(model.ids, model.scores, floor, model.byte_fallback, unk=model.unk)
        return replace(definition, model=unigram)
    if isinstance(model, Unigram):
        bpe = ScoreBpe(model.ids, model.scores, model.byte_fallback, unk=model.unk)
        return replace(definition, model=bpe)
    return definition


def _ties(context: ModelContext, *_: object) -> list[str]:
    batches = (
        Unit("ties", "quick").batches(context) if context.definition.model.kind == "Unigram" else ()
    )
    return [text for batch in batches for text in batch.texts]


@fault.edit(
    "unigram-float-width",
    "UNIGRAM-3",
    "Unigram scores are summed in floats of another width",
    "Sum as the format's authority does: 64 bits for tokenizer.json, 32 for a SentencePiece model.",
    probes=_ties,
)
def unigram_float_width(definition: Definition) -> Definition:
    bits = getattr(core(definition.model), "float_bits", 0)
    return with_model(definition, float_bits=96 - bits)


@dataclass(frozen=True)
class _LastWins(Unigram):
    def beats(self, challenger: float, holder: float) -> bool:
        return challenger >= holder


@fault.edit(
    "unigram-tie-order",
    "UNIGRAM-1",
    "Of two Unigram paths with one score, the other is taken",
    "Replace the best path to a position only by one that scores strictly higher.",
    probes=_ties,
)
def unigram_tie_order(definition: Definition) -> Definition:
    return with_model(definition, _LastWins)


def _word_limits(evidence: Evidence) -> list[Params]:
    size = len(evidence.text)
    return each(None, 200, 256, 512, 1000, size, size - 1) if size > 8 else []


@fault.edit(
    "wordpiece-limit",
    "WORD-2",
    "The limit on the length of a word is wrong",
    "A word of more than max_input_chars_per_word code points is one unk.",
    variants=each(None, 99, 200),
    guess=_word_limits,
    probes=lambda context, _: [
        c * n for c in "aж" for n in (50, 99, 100, 101, 102, 200, 201, 300, 600, 1100)
    ],
    detail=lambda limit: f"it is {limit}" if limit else "there is none",
)
def wordpiece_limit(definition: Definition, limit: int | None) -> Definition:
    return with_model(definition, max_characters=limit)


@fault.piece(
    "wordpiece-limit-unit",
    "WORD-2",
    "The length of a word is not counted in code points",
    "Count code points against max_input_chars_per_word.",
    variants=each("bytes", "UTF-16 units"),
    probes=fixed(*(letter * n for letter in "aжက" for n in (33, 34, 50, 51, 60, 100))),
    detail="but in {0}",
)
def wordpiece_limit_unit(model: Model, piece: str, merge: Merge, unit: str) -> list[int]:
    limit = getattr(core(model), "max_characters", None)
    too_long = limit is not None and lengths.measure(piece, unit) > limit
    return [model.unk_id(piece)] if too_long else model.encode(piece, merge)


@fault.piece(
    "wordpiece-partial-unknown",
    "WORD-1",
    "Only the unknown part of a word becomes unk",
    "If any part of a word has no token, the whole word is one unk.",
    variants=each(True, False),
    probes=_UNKNOWNS,
)
def wordpiece_partial_unknown(model: Model, piece: str, merge: Merge, goes_on: bool) -> list[int]:
    real = core(model)
    if not isinstance(real, WordPiece) or len(piece) > (real.max_characters or len(piece)):
        return model.encode(piece, merge)
    ids, at = [], 0
    while at < len(piece):
        token, at = real.longest_match(piece, at) or ("", at + 1 if goes_on else len(piece))
        ids.append(real.ids[token] if token else real.unk_id(piece))
    return ids


@fault.edit(
    "continuation-prefix-ignored",
    "WORD-1",
    "Later parts of a word are looked up without their prefix",
    "Look up every part but the first with the continuing prefix, usually ##.",
)
def continuation_prefix_ignored(definition: Definition) -> Definition:
    return with_model(definition, prefix="")


_INHERITED = hazards.WORDS[:11]


def _lost_names(evidence: Evidence) -> list[Params]:
    if not any(name in evidence.text for name in _INHERITED):
        return []
    verdicts = evidence.test("host-dictionary-key", tuple(_INHERITED), _INHERITED)
    return [tuple(compress(_INHERITED, verdicts))]


@fault.piece(
    "host-dictionary-key",
    "LOAD-1",
    "A piece that names a built-in property of the host's dictionaries is lost",
    "Keep the vocabulary and caches in a real map: in JavaScript a `Map`, not an object.",
    variants=[tuple(_INHERITED)],
    guess=_lost_names,
    probes=fixed(*_INHERITED, *(f"a\n{word}" for word in _INHERITED)),
    detail=lambda *names: ", ".join(names),
)
def host_dictionary_key(model: Model, piece: str, merge: Merge, *names: str) -> list[int]:
    return [] if piece in names else model.encode(piece, merge)
