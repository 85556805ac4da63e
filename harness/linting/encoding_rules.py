"""The rule on how a tokenizer's text files are encoded."""

from collections.abc import Iterator

from tokspec.impl.definition import Source
from tokspec.impl.formats import companions, text_io
from tokspec.linting.rules import Problem

_READERS = {
    "tokenizer.json": "tokenizers",
    "tokenizer.json 2.0": "tokenizers",
    "vocab.json": "tokenizers",
    "vocab.txt": "tokenizers",
    "rank file": "tiktoken",
    "tekken.json": "a JSON reader",
}


def check(source: Source) -> Iterator[Problem]:
    if source.path is None or source.format == "GGUF":
        return
    readers = {source.path: _READERS[source.format]} if source.format in _READERS else {}
    if source.format == "vocab.json":
        readers[source.path.with_name("merges.txt")] = "tokenizers"
    if source.format not in ("rank file", "tekken.json"):
        readers |= dict.fromkeys(map(source.path.with_name, companions.SETTINGS), "transformers")
    for path, reader in readers.items():
        if not path.is_file() or not (encoding := text_io.unusual_encoding(path)):
            continue
        effect, excuse = f"which {reader} refuses", ""
        if encoding == text_io.UTF8_WITH_BOM and path == source.path:
            if source.format == "vocab.txt":
                effect = f"which {reader} takes for a part of the first token"
            elif source.format == "rank file":
                effect, excuse = "which stricter readers refuse", "tiktoken passes over the BOM"
        yield Problem("file-encoding", f"{path.name} is {encoding}, {effect}.", excuse=excuse)
