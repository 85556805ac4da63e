"""Find the file that a MODEL argument names: on disk, on the Hub, at a URL or by its name."""

import os
import re
from pathlib import Path

from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions
from tokspec.impl.formats.gguf.container import is_gguf
from tokspec.impl.formats.ranks import known_encodings
from tokspec.impl.sources import choose_file, downloads, hub
from tokspec.impl.sources.choose_file import ModelFile

_FILE_SUFFIXES = (".json", ".gguf", ".model", ".txt", ".tiktoken", ".bin")


def locate(model: str | os.PathLike[str]) -> ModelFile:
    """Return a local file, what to call it, and what there is to say about the choice."""
    given = os.fspath(model)
    if not given or "\0" in given:
        raise LoadError(f"{given!r} names no model; give a file, a folder or a Hub id")
    # Links are not followed: in the Hub's cache they lead away from the neighbouring files.
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.isdir(path):
        with companions.about(given):
            chosen, notices = choose_file.choose(_in_folder(path), given)
        return ModelFile(
            locate(path / chosen).path, f"{path.name}/{chosen}", notices, is_folder=True
        )
    if os.path.isfile(path):
        return ModelFile(path, path.name)
    if os.path.lexists(path):
        what = "not a regular file" if os.path.exists(path) else "a link to a file that is gone"
        raise LoadError(f"{given} is {what}; name a tokenizer file or its folder")
    if isinstance(model, str):
        if (address := hub.hub_address(given)) and not _is_meant_as_path(given):
            return hub.from_hub(address)._replace(name=given)
        if re.match(r"https?://[^/\[\]]|https?://\[[0-9a-f:]+\]", given):
            return ModelFile(hub.from_url(given), downloads.public(given))
        if named := known_encodings.fetch_named(given):
            return ModelFile(named, given)
    raise LoadError(
        f"{given}: no such file or folder; give a path, a Hub id (owner/name), a URL or the name "
        "of a tiktoken encoding"
    )


def _is_meant_as_path(given: str) -> bool:
    first, _, rest = given.partition("/")
    names_file = rest.endswith(_FILE_SUFFIXES)
    return names_file and ("/" not in rest or os.path.isdir(first))


def _in_folder(folder: Path) -> list[str]:
    """Return the candidates in a folder or, failing those, one level down."""
    entries = sorted(folder.iterdir())
    if found := choose_file.candidates(entry.name for entry in entries if not os.path.isdir(entry)):
        return found
    if blobs := [entry.name for entry in entries if os.path.isfile(entry) and is_gguf(entry)]:
        return blobs
    inner = [f"{entry.parent.name}/{entry.name}" for entry in folder.glob("[!.]*/*")]
    found = choose_file.candidates(inner)
    if len(folders := sorted({name.partition("/")[0] for name in found})) > 1:
        raise LoadError(
            f"it holds no tokenizer of its own, and {len(folders)} folders that do, such as "
            f"{folders[0]} and {folders[1]}; name one of them"
        )
    return found
