"""Draw a SentencePiece model, a rank file, a tekken.json or a GGUF."""

import base64
import json
import struct

from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.gguf.container import pack_file
from tokspec.impl.formats.gguf.keys import TokenType, to_values
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.charsmap import MARKER
from tokspec.properties.generated.parts import BYTE_TOKENS, REAL_PATTERNS, Sketch

_Typed = dict[str, int]
"""Tokens in the order of their ids, each with its type."""

_RESERVED: _Typed = {
    "<unk>": TokenType.UNKNOWN,
    "<s>": TokenType.CONTROL,
    "</s>": TokenType.CONTROL,
}
_BYTES: _Typed = dict.fromkeys(BYTE_TOKENS, TokenType.BYTE)
_BYTE_LEVEL_PRES = [name for name, pre in PRES.items() if pre.spelling == "bytes"]


def _normal(s: Sketch, spelling: str) -> _Typed:
    symbols = [c for c in s.alphabet(spelling) if c != "\0" and not s.one_in(12)] or ["a"]
    words = [*symbols, *map("".join, s.disordered(s.merges(symbols)))]
    s.mention(words, spelling)
    return {word: TokenType.UNUSED if s.one_in(15) else TokenType.NORMAL for word in words}


def _with_added(s: Sketch, tokens: _Typed) -> _Typed:
    contents = [text for text in s.added_contents() if text not in tokens and "\0" not in text]
    return tokens | {text: s.one(TokenType.USER_DEFINED, TokenType.CONTROL) for text in contents}


def _scores(s: Sketch, tokens: _Typed) -> list[float]:
    scored = iter(s.scores(len(tokens.keys() - _BYTES.keys())))
    return [0.0 if token in _BYTES else next(scored) for token in tokens]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _message(fields: dict[int, int | float | bytes]) -> bytes:
    """Return a protocol buffer with these numbered fields."""
    out = b""
    for number, value in fields.items():
        if isinstance(value, bytes):
            out += _varint(number << 3 | 2) + _varint(len(value)) + value
        elif isinstance(value, float):
            out += _varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            out += _varint(number << 3) + _varint(value)
    return out


def sentencepiece(s: Sketch) -> bytes:
    escapes, fallback = not s.one_in(8), s.one_in(3)
    tokens = _RESERVED | (_BYTES if fallback else {}) | _normal(s, "markers" if escapes else "text")
    tokens = _with_added(s, tokens)
    pieces = (
        _message({1: _message({1: text.encode(), 2: score, 3: type})})
        for (text, type), score in zip(tokens.items(), _scores(s, tokens), strict=True)
    )
    trainer = _message({3: s.one(1, 2), 24: s.one_in(6), 35: fallback})
    charsmap = s.charsmap() if s.one_in(3) else b""
    normalizer = _message({2: charsmap, 3: s.flag(), 4: s.flag(), 5: escapes})
    settings: dict[int, int | float | bytes] = {2: trainer, 3: normalizer}
    if s.one_in(10):
        settings[5] = _message({2: s.charsmap(), 3: False, 4: False, 5: False})
    return b"".join(pieces) + _message(settings)


def _ranked(s: Sketch) -> list[str]:
    """Return tokens in base64: the 256 bytes, then others that need not follow their parts."""
    made = list(dict.fromkeys(map("".join, s.disordered(s.merges(s.alphabet("bytes"))))))
    made = [token for token in made if not s.one_in(8)]
    s.mention(made, "bytes")
    tokens = [*byte_table.ALPHABET, *made]
    return [base64.b64encode(byte_table.read(token) or b"").decode() for token in tokens]


def _fancy_pattern(s: Sketch) -> str:
    if s.flag():
        return s.regex()
    return s.one(*REAL_PATTERNS, split_patterns.CL100K, split_patterns.R50K, r"(?s).+")


def rank_file(s: Sketch) -> bytes:
    tokens = _ranked(s)
    s.pattern = _fancy_pattern(s)
    contents = dict.fromkeys(s.added_contents())
    s.special_tokens = {text: len(tokens) + 2 * n for n, text in enumerate(contents)}
    return "".join(f"{token} {rank}\n" for rank, token in enumerate(tokens)).encode()


def tekken(s: Sketch) -> bytes:
    tokens = _ranked(s)
    specials = list(dict.fromkeys([*_RESERVED, *s.added_contents()]))
    count = len(specials) + s.one(0, 2)
    config = {
        "pattern": _fancy_pattern(s),
        "default_vocab_size": count + s.one(len(tokens), max(256, len(tokens) - 2)),
        "default_num_special_tokens": count,
        "version": "v7",
    }
    document = {
        "config": config,
        "vocab": [{"rank": rank, "token_bytes": token} for rank, token in enumerate(tokens)],
        "special_tokens": [
            {"rank": rank, "token_str": text, "is_control": True}
            for rank, text in enumerate(specials)
        ],
    }
    return json.dumps(document).encode()


def gguf(s: Sketch) -> bytes:
    kind = s.one("gpt2", "llama", "t5", "bert")
    drawn = {"gpt2": _by_merges, "llama": _by_scores, "t5": _unigram, "bert": _word_piece}
    tokens, keys = drawn[kind](s)
    tokens = _with_added(s, _RESERVED | tokens)
    if kind in ("llama", "t5"):
        keys |= {"scores": _scores(s, tokens), "add_space_prefix": s.flag()}
    keys |= {role: s.flag() for role in ("add_bos_token", "add_eos_token") if s.flag()}
    keys |= {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    keys |= {"model": kind, "tokens": list(tokens), "token_type": list(map(int, tokens.values()))}
    values = to_values({"general.architecture": "llama", **keys})
    return pack_file(values, version=s.one(3, 2))


def _by_merges(s: Sketch) -> tuple[_Typed, dict[str, object]]:
    merges = [("a", "b"), *s.merges(s.alphabet("bytes"))]
    made = list(map("".join, merges))
    s.mention(made, "bytes")
    tokens: _Typed = dict.fromkeys([*byte_table.ALPHABET, *made], TokenType.NORMAL)
    listed = list(map(" ".join, s.disordered(merges)))
    return tokens, {"merges": listed, "pre": s.one(*_BYTE_LEVEL_PRES)}


def _by_scores(s: Sketch) -> tuple[_Typed, dict[str, object]]:
    return _BYTES | _normal(s, "markers"), {}


def _unigram(s: Sketch) -> tuple[_Typed, dict[str, object]]:
    keys: dict[str, object] = {"remove_extra_whitespaces": s.flag()}
    if s.one_in(3):
        keys["precompiled_charsmap"] = s.charsmap()
    return _normal(s, "markers"), keys


def _word_piece(s: Sketch) -> tuple[_Typed, dict[str, object]]:
    words = [word for word in _normal(s, "text") if " " not in word and MARKER not in word]
    spelled = [mark + word for word in words for mark in (MARKER, "") if not s.one_in(5)]
    roles: dict[str, object] = {"seperator_token_id": 2, "padding_token_id": 0, "mask_token_id": 0}
    return dict.fromkeys(spelled, TokenType.NORMAL), roles
