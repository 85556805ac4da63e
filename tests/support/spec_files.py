"""Write out the tokenizers of the spec's examples, by the shorthands of spec/README.md.

Nothing here uses tokspec, so a fault in a reader cannot cancel out against a fault in a writer.
"""

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path

import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as proto

from support import library

BEYOND_IDS = {"spans", "allowed", "prepared", "limit"}
ANSWERS = {"tokens", "ids", "decoded", "chunks", "refused", *BEYOND_IDS}
OPTIONS = {"parse_special", "add_special", "skip_special", "repeat", "unlike"}
TYPES = dict(
    zip("NORMAL UNKNOWN CONTROL USER_DEFINED UNUSED BYTE".split(), range(1, 7), strict=True)
)
FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")
BYTE_TABLE = [
    *map(chr, range(0x100, 0x121)),
    *map(chr, range(0x21, 0x7F)),
    *map(chr, range(0x121, 0x143)),
    *map(chr, range(0xA1, 0xAD)),
    chr(0x143),
    *map(chr, range(0xAE, 0x100)),
]
_RUNS = {"<bytes>": BYTE_TABLE, "<0x..>": [f"<0x{byte:02X}>" for byte in range(256)]}


@dataclass
class File:
    """`ids` numbers the tokens as the example spells them; `options` complete a rank file."""

    path: Path
    ids: dict[str, int]
    options: dict = field(default_factory=dict)


def formats_of(body):
    """Return the formats of the files that an example holds."""
    named = [name for name in _WRITERS if name in body]
    version = {"1.0": "json", "2.0": "json 2.0"}[body.get("version", "1.0")]
    return named + [version] * ("model" in body or not named)


def write(body, format, folder):
    path = folder / "example"
    return _WRITERS[format](body[format], path) if format in _WRITERS else _json(body, path)


def expanded(tokens):
    return [each for token in tokens for each in _RUNS.get(token, [token])]


def numbered(tokens):
    return {token: id for id, token in enumerate(tokens)}


def charsmap(rules):
    compiled = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    spec = proto.NormalizerSpec.FromString(compiled.serialized_normalizer_spec())
    return spec.precompiled_charsmap


def _json(body, path):
    sections = {key: body[key] for key in body.keys() - ANSWERS - OPTIONS - _WRITERS.keys()}
    document = {"version": "1.0"} | _completed(sections)
    declared = [
        {"content": each} if isinstance(each, str) else each
        for each in document.get("added_tokens", [])
    ]
    model = document.setdefault("model", _word_level(body, {each["content"] for each in declared}))
    if model["type"] == "Unigram":
        ids = numbered(token for token, _ in model["vocab"])
    else:
        model["vocab"] = numbered(expanded(model["vocab"]))
        ids = dict(model["vocab"])
    flags = dict.fromkeys(FLAGS + ("control",) * (document["version"] == "2.0"), False)
    document["added_tokens"] = [
        {"id": ids.setdefault(each["content"], len(ids))} | flags | each for each in declared
    ]
    _complete_templates(document.get("post_processor") or {}, ids)
    if padding := document.get("padding"):
        usual = {"strategy": "BatchLongest", "direction": "Right", "pad_type_id": 0}
        document["padding"] = usual | {"pad_id": ids[padding["pad_token"]]} | padding
    path.write_text(json.dumps(document))
    return File(path, ids)


def typed(word):
    """Split `name:1` into the name and its type id."""
    name, _, type_id = word.partition(":")
    return name, int(type_id or 0)


def _word_level(body, added):
    lists = [*body.get("tokens", {}).values()]
    lists += [tokens for tokens, _ in body.get("decoded", []) + body.get("chunks", [])]
    lists += [[token for token, _, _ in spans] for spans in body.get("spans", {}).values()]
    lists += [" ".join(texts).split() for texts, _, _ in body.get("prepared", [])]
    named = dict.fromkeys(token for tokens in lists for token in tokens or () if token not in added)
    return {"type": "WordLevel", "unk_token": "[UNK]", "vocab": ["[UNK]", *named]}


def _completed(node):
    if isinstance(node, list):
        return list(map(_completed, node))
    if not isinstance(node, dict):
        return node
    node = {key: _completed(value) for key, value in node.items()}
    if node.get("type") == "Precompiled":
        blob = charsmap(node["precompiled_charsmap"])
        node["precompiled_charsmap"] = base64.b64encode(blob).decode()
    falsy = {"Split": ["invert"], "ByteLevel": ["add_prefix_space", "trim_offsets"]}
    return dict.fromkeys(falsy.get(node.get("type"), []), False) | node


def _complete_templates(node, ids):
    for inner in node.get("processors", []):
        _complete_templates(inner, ids)
    if node.get("type") != "TemplateProcessing":
        return
    names = [typed(step)[0] for step in node["single"] + node["pair"] if step[0] != "$"]
    table = {name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in names}
    node.setdefault("special_tokens", table)
    for key in ("single", "pair"):
        node[key] = [
            {
                "Sequence" if name[0] == "$" else "SpecialToken": {
                    "id": name.lstrip("$"),
                    "type_id": type_id,
                }
            }
            for name, type_id in map(typed, node[key])
        ]


def _gguf(keys, path):
    writer = library("gguf").GGUFWriter(path, "llama")
    tokens = expanded(keys["tokens"])
    columns = {
        "token_type": lambda given, token: TYPES[given.get(token, "NORMAL")],
        "scores": lambda given, token: float(given.get(token, 0)),
    }
    adders = {str: "add_string", bool: "add_bool", int: "add_uint32", list: "add_array"}
    for key, value in (keys | {"tokens": tokens}).items():
        if key in columns:
            given = {each: entry for token, entry in value.items() for each in expanded([token])}
            value = [columns[key](given, token) for token in tokens]
        name = key if key.startswith("general.") else f"tokenizer.ggml.{key}"
        getattr(writer, adders[type(value)])(name, value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return File(path, numbered(tokens))


def _sentencepiece(fields, path):
    model = proto.ModelProto(normalizer_spec={"name": "example"})
    model.pieces.add(piece="<unk>", type="UNKNOWN")
    for entry in fields["pieces"]:
        text, score, kind = [*([entry, 0] if isinstance(entry, str) else entry), "NORMAL"][:3]
        for piece in expanded([text]):
            model.pieces.add(piece=piece, score=score, type="BYTE" if text == "<0x..>" else kind)
    for name in fields.keys() - {"pieces"}:
        value = charsmap(fields[name]) if name == "precompiled_charsmap" else fields[name]
        spec = model.trainer_spec if hasattr(model.trainer_spec, name) else model.normalizer_spec
        spec.MergeFrom(type(spec)(**{name: value}))
    path.write_bytes(model.SerializeToString())
    return File(path, numbered(piece.piece for piece in model.pieces))


def _ranks(fields, path):
    ids = numbered(expanded(fields["tokens"]))
    encoded = (base64.b64encode(bytes(map(BYTE_TABLE.index, token))).decode() for token in ids)
    path.write_text("".join(f"{token} {rank}\n" for rank, token in enumerate(encoded)))
    specials = fields.get("special_tokens", {})
    return File(path, ids | specials, {"pattern": fields["pattern"], "special_tokens": specials})


def _tekken(document, path):
    path.write_text(json.dumps(document))
    return File(path, {})


_WRITERS = {"gguf": _gguf, "sentencepiece": _sentencepiece, "ranks": _ranks, "tekken": _tekken}
