"""Send a model with the work, to workers that share no disk with the driver."""

from dataclasses import replace
from pathlib import Path

from tokspec import corpora
from tokspec.campaign.tasks import Parcel
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.impl.formats import companions, gguf_container
from tokspec.impl.formats.locating import locate
from tokspec.impl.formats.rank_encodings import ENCODINGS
from tokspec.loading import BUILTIN, read_model


def find(model: str) -> tuple[Path, str]:
    """Return the file that a MODEL argument names, and what it is called, without reading it."""
    if model.startswith(BUILTIN):
        try:
            model = str(corpora.builtin(model.removeprefix(BUILTIN)))
        except ValueError as error:
            raise UsageError(str(error)) from None
    return locate(model)[:2]


def pack(model: str) -> Parcel:
    """Return the tokenizer's file and those that readers look for beside it, and no weights."""
    path, name = find(model)
    with companions.about(name):
        if gguf_container.is_gguf(path):
            return _without_tensors(path, name)
        # Encodings that share a rank file are told apart by its name.
        files = {name if name in ENCODINGS else path.name: path.read_bytes()}
        for neighbour in companions.beside(path):
            if neighbour.is_file():
                files[neighbour.name] = neighbour.read_bytes()
    return Parcel(name, "", files)


def _without_tensors(path: Path, name: str) -> Parcel:
    metadata = gguf_container.read_metadata(path)
    values = gguf_container.unsharded(metadata.values)
    data = gguf_container.pack_file(values, version=metadata.version, order=metadata.order)
    return Parcel(name, metadata.sha256, {path.name: data})


def unpack(parcel: Parcel, folder: Path, pattern: str | None) -> Definition:
    """Write the files into the empty `folder`, and read them as the driver would have."""
    for name, data in parcel.files.items():
        (folder / name).write_bytes(data)
    definition = read_model(str(folder / next(iter(parcel.files))), pattern=pattern)
    sha256 = parcel.sha256 or definition.source.sha256
    return replace(definition, source=replace(definition.source, name=parcel.name, sha256=sha256))
