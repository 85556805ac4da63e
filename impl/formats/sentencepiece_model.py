"""SentencePiece's `.model` files, which are protocol buffers."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tokspec.impl.definition import Definition, Notice, Source, Template
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.gguf.keys import PRODUCED, TokenType
from tokspec.impl.formats.text_io import MAX_TOKENS
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import ScoreBpe
from tokspec.impl.models.unigram import UNK_PENALTY, Unigram, float32
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import Charsmap, SentencePieceNormalizer
from tokspec.impl.stages.decoders import SentencePieceDecoder
from tokspec.spec import implements

# The numbers of fields in sentencepiece_model.proto: of the file, its trainer and a normalizer.
_PIECE, _TRAINER, _NORMALIZER, _DENORMALIZER = 1, 2, 3, 5
_MODEL_TYPE, _WHITESPACE_AS_SUFFIX, _BYTE_FALLBACK, _UNK_SURFACE = 3, 24, 35, 44
_RULE_NAME, _CHARSMAP = 1, 2

_MODEL_TYPES = {1: "UNIGRAM", 2: "BPE", 3: "WORD", 4: "CHAR"}
_ROLE_FIELDS = {"bos": (46, "<s>"), "eos": (47, "</s>"), "pad": (48, "<pad>")}
_FIXED_WIDTHS = {1: 8, 5: 4}


class _Piece(NamedTuple):
    text: str
    score: float
    type: int


def looks_like(data: bytes) -> bool:
    """Say whether `data` opens with a piece: field 1, which itself opens with a text."""
    try:
        number, piece = next(_fields(data))
        fields = dict(_fields(piece)) if number == _PIECE and isinstance(piece, bytes) else {}
    except (LoadError, StopIteration):
        return False
    return data[0] == 0x0A and isinstance(fields.get(1), bytes) and set(fields) <= {1, 2, 3}


@implements("SPM-1")
def read(data: bytes, source: Source) -> Definition:
    try:
        return _define(data, source)
    except UnsupportedError as error:
        raise UnsupportedError(f"{source.name}: {error}") from None
    except LoadError as error:
        raise LoadError(
            f"{source.name} is a truncated or damaged SentencePiece model: {error}; "
            "download it again"
        ) from None


def _define(data: bytes, source: Source) -> Definition:
    pieces: list[_Piece] = []
    sections = dict.fromkeys((_TRAINER, _NORMALIZER, _DENORMALIZER), b"")
    for number, value in _fields(data):
        if number == _PIECE and isinstance(value, bytes):
            pieces.append(_piece(value))
            if len(pieces) > MAX_TOKENS:
                raise LoadError(f"it has more than {MAX_TOKENS:,} pieces")
        elif number in sections and isinstance(value, bytes):
            sections[number] += value  # a message that is given twice is merged
    if not sections[_TRAINER] and not sections[_NORMALIZER]:
        # These come last, so without them a file that was cut between two pieces would load.
        raise LoadError("it ends before its trainer and normalizer settings")
    trainer, normalizer, denormalizer = (_Message.of(section) for section in sections.values())
    ids = _ids(pieces, byte_fallback=trainer.flag(_BYTE_FALLBACK, False))
    typed = {type: frozenset(p.text for p in pieces if p.type == type) for type in TokenType}
    model = _model(pieces, ids, typed, trainer)
    rewrite = replace(
        _normalizer(normalizer),
        whitespace_as_suffix=trainer.flag(_WHITESPACE_AS_SUFFIX, False),
        protected=typed[TokenType.USER_DEFINED],
    )
    decoder = SentencePieceDecoder(
        unk=model.unk,
        unk_surface=trainer.text(_UNK_SURFACE, " \u2047 "),
        strips=_strips(rewrite),
        byte_fallback=trainer.flag(_BYTE_FALLBACK, False),
        controls=typed[TokenType.CONTROL],
        denormalizer=_normalizer(denormalizer) if denormalizer.blob(_CHARSMAP) else None,
    )
    names = {role: trainer.text(*field) for role, field in _ROLE_FIELDS.items()}
    roles = {role: ids[text] for role, text in names.items() if text in typed[TokenType.CONTROL]}
    roles["unk"] = ids[model.unk or ""]
    details = {
        **source.details,
        "normalization rule": normalizer.text(_RULE_NAME, "") or "not named",
    }
    if not sections[_NORMALIZER]:
        warning = Notice("warning", "it has no normalizer settings, and may be truncated")
        source = replace(source, notices=(*source.notices, warning))
    return Definition(
        model,
        replace(source, roles=roles, details=details),
        {id: piece.text for id, piece in enumerate(pieces)},
        added=tuple(
            AddedToken(id, piece.text, special=piece.type == TokenType.CONTROL, matched=False)
            for id, piece in enumerate(pieces)
            if piece.type in (TokenType.CONTROL, TokenType.USER_DEFINED)
        ),
        normalizers=(rewrite,),
        template=Template((roles["bos"],) if "bos" in roles else ()),
        decoders=(decoder,),
    )


def _strips(rewrite: SentencePieceNormalizer) -> Literal["all", "one", "none"]:
    """Return how many spaces decoding takes off the start."""
    if rewrite.remove_extra_whitespaces:
        return "all"
    return "one" if rewrite.add_dummy_prefix else "none"


def _piece(data: bytes) -> _Piece:
    message = _Message.of(data)
    packed = message.blob(2)
    score = struct.unpack("<f", packed)[0] if len(packed) == 4 else 0.0
    type = message.number(3, TokenType.NORMAL)
    return _Piece(message.text(1, ""), score, type if 1 <= type <= 6 else TokenType.NORMAL)


def _ids(pieces: list[_Piece], *, byte_fallback: bool) -> dict[str, int]:
    ids: dict[str, int] = {}
    for id, piece in enumerate(pieces):
        if not piece.text or not math.isfinite(piece.score):
            raise LoadError(f"piece {id} has {'no finite score' if piece.text else 'no text'}")
        if ids.setdefault(piece.text, id) != id:
            raise LoadError(f"the piece {brief(piece.text)} is listed twice")
    if (count := sum(piece.type == TokenType.UNKNOWN for piece in pieces)) != 1:
        raise LoadError(f"it has {count} pieces of type UNKNOWN, and needs exactly one")
    expected = {f"<0x{byte:02X}>" for byte in range(256 * byte_fallback)}
    if odd := expected ^ {piece.text for piece in pieces if piece.type == TokenType.BYTE}:
        raise LoadError(
            f"byte_fallback is {str(byte_fallback).lower()}, and the byte piece "
            f"{brief(min(odd))} is {'missing' if min(odd) in expected else 'out of place'}"
        )
    return ids


def _model(
    pieces: list[_Piece],
    ids: dict[str, int],
    typed: dict[TokenType, frozenset[str]],
    trainer: "_Message",
) -> Model:
    kind = _MODEL_TYPES.get(trainer.number(_MODEL_TYPE, 1), "UNIGRAM")
    (unk,), byte_fallback = typed[TokenType.UNKNOWN], trainer.flag(_BYTE_FALLBACK, False)
    user_defined, unused = typed[TokenType.USER_DEFINED], typed[TokenType.UNUSED]
    scores = {piece.text: piece.score for piece in pieces if piece.type in PRODUCED}
    if kind == "BPE":
        return ScoreBpe(
            ids=ids,
            scores=scores,
            byte_fallback=byte_fallback,
            user_defined=user_defined,
            unused=unused,
            unk=unk,
        )
    if kind != "UNIGRAM":
        raise UnsupportedError(f"the model type {kind} is not reproduced; UNIGRAM and BPE are")
    lowest = min((scores[text] for text in typed[TokenType.NORMAL]), default=0.0)
    scores = {text: score for text, score in scores.items() if text not in unused}
    scores |= {text: float32(0.1 * (len(text.encode()) - 1)) for text in user_defined}
    return Unigram(
        ids=ids,
        scores=scores,
        unk_score=float32(lowest - UNK_PENALTY),
        byte_fallback=byte_fallback,
        float_bits=32,
        unk=unk,
    )


def _normalizer(spec: "_Message") -> SentencePieceNormalizer:
    charsmap = Charsmap(spec.blob(_CHARSMAP)) if spec.blob(_CHARSMAP) else None
    prefixes, squeezes, escapes = (spec.flag(number, True) for number in (3, 4, 5))
    return SentencePieceNormalizer(
        charsmap,
        add_dummy_prefix=prefixes,
        remove_extra_whitespaces=squeezes,
        escape_whitespaces=escapes,
    )


@dataclass(frozen=True)
class _Message:
    """The last value of each field. One of the wrong wire type counts as absent."""

    fields: dict[int, int | bytes]

    @classmethod
    def of(cls, data: bytes) -> "_Message":
        return cls(dict(_fields(data)))

    def number(self, field: int, default: int) -> int:
        return value if isinstance(value := self.fields.get(field), int) else default

    def flag(self, field: int, default: bool) -> bool:
        return bool(self.number(field, default))

    def blob(self, field: int) -> bytes:
        return value if isinstance(value := self.fields.get(field), bytes) else b""

    def text(self, field: int, default: str) -> str:
        try:
            return self.blob(field).decode() if field in self.fields else default
        except UnicodeDecodeError:
            raise LoadError(f"{brief(self.blob(field))} is not UTF-8") from None


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, at = _varint(data, at)
            yield number, value
            continue
        if wire_type != 2 and wire_type not in _FIXED_WIDTHS:
            raise LoadError(f"a field has the unknown wire type {wire_type}")
        length, at = _varint(data, at) if wire_type == 2 else (_FIXED_WIDTHS[wire_type], at)
        if at + length > len(data):
            raise LoadError(f"a field declares {length:,} bytes and {len(data) - at:,} remain")
        yield number, data[at : at + length]
        at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise LoadError("a number does not end")
