"""Tell whether a file is a tokenizer's, or part of one, without loading it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, sentencepiece_model, text_io
from tokspec.impl.formats.gguf.container import is_gguf
from tokspec.impl.formats.ranks import rank_file
from tokspec.impl.sources import choose_file

_SETTINGS_KEYS = {"tokenizer_class", "model_max_length", "model_type", "bos_token"}


def is_tekken(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("config"), dict) or isinstance(fields.get("vocab"), list)


def is_tokenizer_json(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("model"), dict) or isinstance(fields.get("added_tokens"), list)


def is_vocabulary(fields: dict[str, Any], name: str) -> bool:
    numbered = sum(type(id) is int for id in fields.values())
    return numbered > 0.9 * len(fields) or (bool(fields) and name == "vocab.json")


def is_settings(fields: dict[str, Any]) -> bool:
    return not _SETTINGS_KEYS.isdisjoint(fields)


def holds_tokenizer(path: Path) -> bool:
    """Go by the name as well as the content, so that a damaged one counts too."""
    names = {path.name, path.resolve().name}
    if choose_file.candidates(names) or names & {one.name for one in companions.beside(path)}:
        return True
    if is_gguf(path):
        return True
    with suppress(LoadError, ValueError, RecursionError):
        data = text_io.read_bytes(path)
        return sentencepiece_model.looks_like(data) or _is_tokenizer_text(text_io.to_text(data))
    return False


def _is_tokenizer_text(text: str) -> bool:
    if rank_file.looks_like(text) or text.startswith("#version"):
        return True
    # llama.cpp's test inputs may have such a line too.
    if re.search(r"(?m)^\[UNK\]\r?$", text) and "__ggml_vocab_test__" not in text:
        return True
    fields = json.loads(text)
    return isinstance(fields, dict) and (
        is_tekken(fields)
        or is_tokenizer_json(fields)
        or is_vocabulary(fields, "")
        or is_settings(fields)
    )
