"""Detect a model's format from its content, and call the reader for it."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from tokspec.impl.definition import Definition, Format, Notice, Source
from tokspec.impl.errors import LoadError, UsageError, brief
from tokspec.impl.formats import companions, is_tokenizer, sentencepiece_model, text_io, vocab_files
from tokspec.impl.formats.folders import folder
from tokspec.impl.formats.folders.limits import with_limits
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import is_gguf
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.formats.hf_json.templates import Policy
from tokspec.impl.formats.ranks import rank_file, tekken
from tokspec.impl.sources import choose_file
from tokspec.impl.sources.locate import locate
from tokspec.spec import implements

_COMMON_STEMS = ("tokenizer", "vocab", "tekken", "spiece", "sentencepiece")
"""Files that so many models have that only the folder tells them apart."""
# Not every bracket: a vocab.txt begins with [PAD]. What is wrongly put before JSON gets named.
_JSON = re.compile(r'\s*((```|//|/\*).*\n\s*)?(\{\s*(["}/]|$)|\[\s*([\[{"\]]|$))')
_NOT_PLAIN = (
    "the file is {}, which most libraries refuse, as `tokspec lint` says; a subject is given it "
    "as it is, and an oracle a plain UTF-8 copy"
)
_FOREIGN = {
    b"PK\x03\x04": "a zip archive; unpack it, and name the tokenizer inside",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\x80\x02": "a Python pickle, which tokspec never opens; name the model's tokenizer file",
    b"\x80\x04": "a Python pickle, which tokspec never opens; name the model's tokenizer file",
    b"lmgg": "a GGML model, the format before GGUF; convert it to GGUF",
    b"tjgg": "a GGML model, the format before GGUF; convert it to GGUF",
}


@implements("LOAD-1")
def load_definition(
    model: str | os.PathLike[str],
    *,
    policy: Policy = "full",
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Definition:
    """Read a file, a folder, a Hub id, a URL or the name of a tiktoken encoding.

    `pattern` and `special_tokens` complete a rank file, which holds neither.
    """
    if policy not in get_args(Policy):
        raise UsageError(f"the policy {brief(policy)} is unknown; use 'full' or 'template-only'")
    path, name, notices, is_folder = locate(model)
    with companions.about(name):
        definition = _File(
            path=path, name=name, policy=policy, pattern=pattern, special_tokens=special_tokens
        ).read()
    if is_folder and definition.source.format in folder.FORMATS:
        definition = with_limits(folder.of_folder(definition), path)
    elif definition.source.format in ("vocab.json", "vocab.txt"):
        definition = with_limits(definition, path)
    source = definition.source
    if source.format != "rank file" and (pattern is not None or special_tokens is not None):
        raise UsageError(
            f"{name} is a {source.format} file, which has its own pattern and special tokens; "
            "give those only with a rank file"
        )
    if name == path.name and name.partition(".")[0] in _COMMON_STEMS:
        name = f"{path.parent.name}/{name}"
    source = replace(source, name=name, notices=(*notices, *source.notices))
    with companions.about(name):
        return replace(
            definition, source=replace(source, settings_sha256=_settings_digest(source, path))
        )


def _settings_digest(source: Source, path: Path) -> str:
    """Return a digest of what decides the ids of a text beside the file itself, if anything."""
    files = [*map(path.with_name, source.files[1:])]
    if source.settings_files:
        files += [companions.own_config(path), path.with_name(companions.SENTENCE_CONFIG)]
    parts = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    if (encoding := source.details.get("encoding")) and rank_file.is_variant(encoding):
        parts.append(encoding)
    return hashlib.sha256(" ".join(parts).encode()).hexdigest() if parts else ""


@dataclass
class _File:
    path: Path
    name: str
    policy: Policy
    pattern: str | None
    special_tokens: Mapping[str, int] | None
    sha256: str = ""

    def source(self, format: Format) -> Source:
        return Source(format, self.name, self.path, self.sha256)

    def read(self) -> Definition:
        if is_gguf(self.path):
            return gguf_reader.read(self.path)
        data = text_io.read_bytes(self.path)
        self.sha256 = hashlib.sha256(data).hexdigest()
        if sentencepiece_model.looks_like(data):
            definition = sentencepiece_model.read(data, self.source("SentencePiece"))
            return companions.with_companions(definition, self.path)
        _refuse_binary(data)
        text = text_io.to_text(data)
        companions.refuse_stand_in(text)
        definition = self.from_text(text)
        if encoding := text_io.unusual_encoding(self.path):
            source = definition.source
            notices = (*source.notices, Notice("note", _NOT_PLAIN.format(encoding), linted=True))
            return replace(definition, source=replace(source, notices=notices))
        return definition

    def from_text(self, text: str) -> Definition:
        if _JSON.match(text):
            return self.from_json(text_io.parse_json(text))
        if rank_file.looks_like(text):
            source = self.source("rank file")
            definition = rank_file.read(
                text, source, pattern=self.pattern, special_tokens=self.special_tokens
            )
            return companions.with_companions(definition, self.path)
        if text.startswith("#version") or self.path.name == "merges.txt":
            raise LoadError("a merges.txt is half of a tokenizer; name the vocab.json beside it")
        if self.path.name.endswith("vocab.txt") or "[UNK]" in vocab_files.lines_of(text):
            definition = vocab_files.read_word_piece(text, self.source("vocab.txt"), self.path)
            return companions.with_companions(definition, self.path)
        raise LoadError(
            f"it is text that begins {brief(text[:30])}, not a tokenizer; "
            f"give {choose_file.EXPECTED}"
        )

    def from_json(self, document: Any) -> Definition:
        fields = document if isinstance(document, dict) else {}
        if is_tokenizer.is_tekken(fields):
            definition = tekken.read(fields, self.source("tekken.json"))
        elif is_tokenizer.is_tokenizer_json(fields):
            source = self.source("tokenizer.json")
            definition = json_reader.read(fields, source, policy=self.policy)
        elif is_tokenizer.is_vocabulary(fields, self.path.name):
            definition = vocab_files.read_bpe(fields, self.source("vocab.json"), self.path)
        elif is_tokenizer.is_settings(fields):
            raise LoadError("it holds a model's settings, not its tokenizer; name its folder")
        else:
            raise LoadError(f"it is JSON, but not a tokenizer; give {choose_file.EXPECTED}")
        return companions.with_companions(definition, self.path)


def _refuse_binary(data: bytes) -> None:
    for magic, what in _FOREIGN.items():
        if data.startswith(magic):
            raise LoadError(f"it is {what}")
    if data[8:10] == b'{"' and not any(data[4:8]):
        raise LoadError("it holds weights (safetensors), not a tokenizer; name its folder")
    head = data[:64]
    if json.detect_encoding(data) == "utf-8" and re.search(rb"[\x00-\x08\x0e-\x1a]", head):
        raise LoadError(
            f"it is binary data that begins {head[:8].hex(' ')}, not a tokenizer; "
            f"give {choose_file.EXPECTED}"
        )
