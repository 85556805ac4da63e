"""Give oracles a plain UTF-8 copy of a tokenizer, as they read neither a BOM nor UTF-16.

A subject never gets one: whether it can read the user's file is part of what is checked.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace

from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, text_io
from tokspec.impl.sources import downloads


def for_oracles(definition: Definition) -> Definition:
    """Return the definition, with the path of a copy if its files are not plain UTF-8."""
    source, path = definition.source, definition.source.path
    if path is None or source.format in ("GGUF", "SentencePiece"):
        return definition
    beside = [one for one in companions.beside(path) if one.is_file()]
    needed = [path, *beside] if source.format.startswith("vocab.") else [path]
    if not any(map(text_io.unusual_encoding, needed)):
        return definition
    texts = {}
    for neighbour in beside:
        with suppress(LoadError, OSError):
            texts[neighbour.relative_to(path.parent).as_posix()] = text_io.read_text(neighbour)
    texts[path.name] = text_io.read_text(path)
    folder = downloads.cache_folder() / hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
    for name, content in texts.items():
        downloads.store(folder / name, content.encode())
    return replace(definition, source=replace(source, path=folder / path.name))
