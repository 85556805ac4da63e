"""Give engines a plain UTF-8 copy of a JSON tokenizer, as they read neither a BOM nor UTF-16."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, decoding, downloads

_NEIGHBOURS = (*companions.SETTINGS, *companions.CHAT_TEMPLATES, "config.json")
_NOTICE = Notice("note", "the file is not plain UTF-8, so engines are given a copy that is")


def for_engines(definition: Definition, path: Path, text: str) -> Definition:
    """Copy the file, whose content is `text`, with the files that an engine may read beside it."""
    texts = {}
    for neighbour in (*map(path.with_name, _NEIGHBOURS), companions.own_config(path)):
        with suppress(LoadError, OSError):
            texts[neighbour.name] = decoding.read_text(neighbour)
    texts[path.name] = text
    folder = downloads.cache_folder() / hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
    try:
        for name, content in texts.items():
            downloads.store(folder / name, content.encode())
    except LoadError:
        return definition
    source = definition.source
    notices = (*source.notices, _NOTICE)
    source = replace(source, path=folder / path.name, copy_of=path, notices=notices)
    return replace(definition, source=source)
