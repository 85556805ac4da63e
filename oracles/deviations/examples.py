"""Build the small model and the call that show a known deviation. known.toml has the notation."""

import json
import string
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import pack_file
from tokspec.impl.formats.gguf.keys import to_values
from tokspec.impl.stages.byte_table import ALPHABET
from tokspec.oracles.operations import Input, Mode

Example = Mapping[str, Any]

_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def model_of(example: Example, folder: Path) -> Definition:
    """Write the example's model into an empty folder, and read it."""
    if "pieces" in example:
        (path := folder / "tokenizer.model").write_bytes(_sentencepiece(example["pieces"]))
        return load_definition(path)
    path = folder / ("vocab.gguf" if "gguf" in example else "tokenizer.json")
    if "class" in example:
        config = {"tokenizer_class": example["class"]}
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    path.write_bytes(_gguf(example) if "gguf" in example else json.dumps(_json(example)).encode())
    return load_definition(path)


def call_of(example: Example) -> tuple[Mode, Input]:
    options = {name: example[name] for name in ("parse_special", "skip_special") if name in example}
    if "ids" in example:
        return Mode(example.get("op", "decode"), **options), tuple(example["ids"])
    text = example["text"]
    return Mode(example.get("op", "encode"), **options), text if isinstance(text, str) else text[
        0
    ] * text[1]


def _tokens(example: Example, base: Iterable[str]) -> list[str]:
    made = [merge.replace(" ", "") for merge in example.get("merges", [])]
    kept = [token for token in base if token != example.get("without")]
    return list(dict.fromkeys([*kept, *example.get("tokens", []), *made]))


def _json(example: Example) -> dict[str, Any]:
    tokens = _tokens(example, ALPHABET)
    steps = [_BYTE_LEVEL | {"use_regex": not example.keys() & {"removes", "isolates"}}]
    for key, behavior in (("removes", "Removed"), ("isolates", "Isolated")):
        if key in example:
            split = {"pattern": {"Regex": example[key]}, "behavior": behavior, "invert": False}
            steps.insert(0, {"type": "Split", **split})
    vocabulary = {token: id for id, token in enumerate(tokens)}
    added = enumerate(example.get("added", []), len(tokens))
    return {
        "version": "1.0",
        "added_tokens": [{"id": id, **_FLAGS, **token} for id, token in added],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if steps[1:] else steps[0],
        "decoder": _BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": example.get("merges", [])}
        | {"byte_fallback": example.get("byte_fallback", False)},
        **example.get("json", {}),
        **dict.fromkeys(example.get("omits", [])),
    }


def _gguf(example: Example) -> bytes:
    keys = {"model": "gpt2", "pre": "gpt-2", **example["gguf"]}
    letters = string.ascii_lowercase
    bases: dict[str, Iterable[str]] = {
        "gpt2": ALPHABET,
        "llama": [*_BYTE_TOKENS, *"▁<>"],
        "t5": ["<pad>", "</s>", "<unk>", "▁", *letters],
        "bert": [*(f"[unused{id}]" for id in range(100)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        + [mark + letter for mark in ("▁", "") for letter in letters],
    }
    tokens, added = _tokens(example, bases[keys["model"]]), example.get("added", [])
    types = [6 if token in _BYTE_TOKENS else 2 if token == "<unk>" else 1 for token in tokens]
    keys |= {
        "general.architecture": "llama",
        "tokens": tokens + [token["content"] for token in added],
        "token_type": types + [3 if token.get("special") else 4 for token in added],
        "merges": example.get("merges", ["q q"]),
    }
    if keys["merges"] == ["q q"]:
        keys["tokens"], keys["token_type"] = [*keys["tokens"], "qq"], [*keys["token_type"], 1]
    if "charsmap" in example:
        keys["precompiled_charsmap"] = _charsmap(example["charsmap"])
    return pack_file(to_values(keys))


def _sentencepiece(pieces: Iterable[str]) -> bytes:
    from sentencepiece import sentencepiece_model_pb2

    model = sentencepiece_model_pb2.ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    for piece, type in (("<unk>", 2), ("<s>", 3), ("</s>", 3), *((one, 1) for one in pieces)):
        model.pieces.add(piece=piece, type=type)
    return bytes(model.SerializeToString())


def _charsmap(rule: str) -> bytes:
    from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2

    serialized = SentencePieceNormalizer(rule_name=rule).serialized_model_proto()
    model = sentencepiece_model_pb2.ModelProto.FromString(serialized)
    return bytes(model.normalizer_spec.precompiled_charsmap)
