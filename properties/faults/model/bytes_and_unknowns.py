"""Faults in how a model spells bytes, and in what it does with unknown characters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from tokspec.impl.definition import Definition
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import ScoreBpe
from tokspec.impl.models.merging import Merge
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.normalizers import SpellBytes
from tokspec.properties.cases import first_difference
from tokspec.properties.faults.edits import Custom, around_model, core, with_model
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, fixed, id_list
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.vocabulary import completions
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("model")

UNKNOWNS = fixed(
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
    probes=UNKNOWNS,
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
    probes=UNKNOWNS,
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
    probes=UNKNOWNS,
)
def unknowns_not_fused(definition: Definition) -> Definition:
    kind = _UnigramApart if isinstance(core(definition.model), Unigram) else _ScoreBpeApart
    return with_model(with_model(definition, fuse_unk=False), kind)
