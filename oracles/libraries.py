"""The libraries that tokspec has adapters for, and what each is given for a definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.formats import companions
from tokspec.impl.formats.ranks import rank_file
from tokspec.oracles import tiktoken_setup
from tokspec.oracles.derived_json import remembering_last, written
from tokspec.oracles.exclusions import (
    Exclusion,
    llama_exclusion,
    namesake_exclusion,
    old_hf_exclusion,
)


@dataclass(frozen=True)
class LibrarySetup:
    """How a library is to be set up."""

    reads: Literal["native", "derived"] = "native"
    settings: Mapping[str, object] = field(default_factory=dict, repr=False)
    exclusions: Mapping[str, Exclusion | None] = field(default_factory=dict)
    """Each is for the versions that begin with its key."""
    caveat: str | None = None
    """A way in which what the library is given only approximates the ids."""


@dataclass(frozen=True)
class Library:
    """A tokenizer library that tokspec has an adapter for."""

    package: str
    adapter: str
    plan: Callable[[Definition], LibrarySetup]
    """Raises `UnsupportedError` with the reason if the library cannot take the definition."""


def _is_file(definition: Definition, *formats: str) -> bool:
    """Say whether a library that reads the file, and nothing beside it, has the whole model."""
    source = definition.source
    return source.path is not None and source.format in formats and source.file_alone is None


def _hf(definition: Definition) -> LibrarySetup:
    if _is_file(definition, "tokenizer.json", "tokenizer.json 2.0"):
        return LibrarySetup("native", {}, {"0.": old_hf_exclusion(definition)})
    return derived_hf(definition)


def derived_hf(definition: Definition) -> LibrarySetup:
    file = written(definition)
    caveat = next(iter(file.loses("encode")), None)
    exclusions = {"": namesake_exclusion(definition), "0.": old_hf_exclusion(definition)}
    return LibrarySetup("derived", {"document": file.text}, exclusions, caveat)


@remembering_last
def _tiktoken(definition: Definition) -> LibrarySetup:
    settings = tiktoken_setup.settings(definition)
    ranks = tiktoken_setup.ranks_of(definition)
    exclusions = {"": tiktoken_setup.Exclusion(definition, ranks)}
    if _is_file(definition, "rank file", "tekken.json"):
        return LibrarySetup("native", settings, exclusions)
    derived = {"tekken": False, "document": rank_file.lines_for(ranks)}
    return LibrarySetup("derived", settings | derived, exclusions)


def _sentencepiece(definition: Definition) -> LibrarySetup:
    definition = definition.source.file_alone or definition
    if not _is_file(definition, "SentencePiece"):
        raise UnsupportedError("it reads only SentencePiece .model files")
    template = definition.template
    return LibrarySetup(
        "native", {"add_bos": bool(template.prefix), "add_eos": bool(template.suffix)}
    )


def _llama(definition: Definition) -> LibrarySetup:
    if not _is_file(definition, "GGUF"):
        raise UnsupportedError("it reads only GGUF files; `tokspec convert` writes one")
    return LibrarySetup(exclusions={"": llama_exclusion(definition)})


def _transformers(definition: Definition) -> LibrarySetup:
    source = definition.source
    path, format = source.path, source.format
    if not path or format not in (
        "tokenizer.json",
        "vocab.json",
        "vocab.txt",
        "SentencePiece",
        "GGUF",
    ):
        raise UnsupportedError(f"it does not read the format {format}")
    settings: dict[str, object] = {"format": format, "templates": source.chat_templates}
    settings |= {"replaces_templates": bool(source.given_template)}
    if not format.startswith("vocab."):
        return LibrarySetup("native", settings)
    # Given the folder itself, it would prefer a tokenizer.json to the file that the user named.
    beside = (one for one in companions.beside(path) if one.is_file())
    files = {str(one.relative_to(path.parent)): str(one) for one in beside}
    return LibrarySetup("native", settings | {"files": files | {format: str(path)}})


def _transformers_chat(definition: Definition) -> LibrarySetup:
    if not (templates := definition.source.chat_templates):
        raise UnsupportedError("it only renders chats, and the model has no chat template")
    return LibrarySetup("derived", {"chat_templates": templates})


LIBRARIES = {
    "hf": Library("tokenizers", "hf_adapter.py", _hf),
    "tiktoken": Library("tiktoken", "tiktoken_adapter.py", _tiktoken),
    "sentencepiece": Library("sentencepiece", "sentencepiece_adapter.py", _sentencepiece),
    "llama.cpp": Library("llama-cpp-python", "llama_adapter.py", _llama),
    "transformers": Library("transformers", "transformers_adapter.py", _transformers),
    "transformers-chat": Library(
        "transformers", "transformers_chat_adapter.py", _transformers_chat
    ),
}
