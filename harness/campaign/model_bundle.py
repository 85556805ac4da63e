"""Send a model with the work, to workers that share no disk with the driver."""

from dataclasses import replace
from pathlib import Path

from tokspec.campaign.tasks import ModelBundle
from tokspec.impl.definition import Definition
from tokspec.impl.formats import companions
from tokspec.impl.formats.gguf import container as gguf_container
from tokspec.impl.formats.ranks.known_encodings import ENCODINGS
from tokspec.impl.sources.locate import locate
from tokspec.loading import resolve_builtin
from tokspec.runner.job import Job


def find(model: str) -> tuple[Path, str]:
    """Return the file that a MODEL argument names, and what it is called, without reading it."""
    return locate(resolve_builtin(model))[:2]


def pack(model: str) -> ModelBundle:
    """Return the tokenizer's file and those that readers look for beside it, and no weights."""
    path, name, _, is_folder = locate(resolve_builtin(model))
    with companions.about(name):
        if gguf_container.is_gguf(path):
            return _without_tensors(path, name)
        # Encodings that share a rank file are told apart by its name.
        files = {name if name in ENCODINGS else path.name: path.read_bytes()}
        for neighbour in companions.beside(path):
            if neighbour.is_file():
                files[neighbour.relative_to(path.parent).as_posix()] = neighbour.read_bytes()
    return ModelBundle(name, "", files, is_folder)


def _without_tensors(path: Path, name: str) -> ModelBundle:
    metadata = gguf_container.read_metadata(path)
    values = gguf_container.unsharded(metadata.values)
    data = gguf_container.pack_file(values, version=metadata.version, order=metadata.order)
    return ModelBundle(name, metadata.sha256, {path.name: data})


def unpack(bundle: ModelBundle, folder: Path, job: Job) -> Definition:
    """Write the files into the empty `folder`, and read them as the driver would have."""
    for name, data in bundle.files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    named = folder if bundle.is_folder else folder / next(iter(bundle.files))
    definition = replace(job, model=str(named)).load()
    sha256 = bundle.sha256 or definition.source.sha256
    source = replace(definition.source, name=bundle.name, sha256=sha256, argument=job.model)
    return replace(definition, source=source)
