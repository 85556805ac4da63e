"""Which of two files is the source, and the best that the other's format could have done."""

import json
from dataclasses import replace

from tokspec.diffing.differences import Item
from tokspec.impl.definition import Definition, Format
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, text_io
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf import writer as gguf_writer
from tokspec.impl.formats.gguf.container import Value, read_metadata
from tokspec.impl.formats.gguf.keys import Keys
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.formats.hf_json import writer as json_writer
from tokspec.impl.stages.added import AddedToken

_DERIVATION: tuple[Format, ...] = (
    *("SentencePiece", "tekken.json", "rank file", "vocab.txt", "vocab.json"),
    *("tokenizer.json", "tokenizer.json 2.0", "GGUF"),
)
"""Files are converted from the formats early in this list to the later ones."""

_ADDED = ("added-token-differs", "added-token-extra", "token-special", "token-flags")
_UNSTATED: dict[Format, tuple[str, ...]] = {
    "rank file": (*_ADDED, "normalizer", "template"),
    "SentencePiece": ("added-token-extra", "token-flags", "template"),
}


def source_first(one: Definition, other: Definition) -> tuple[Definition, Definition]:
    places = [_DERIVATION.index(definition.source.format) for definition in (one, other)]
    return (one, other) if places[0] <= places[1] else (other, one)


def keys_of(definition: Definition) -> Keys | None:
    source = definition.source
    if source.format != "GGUF" or source.path is None:
        return None
    return Keys(read_metadata(source.path).values, source.name)


def best_conversion(
    source: Definition, target: Definition, keys: Keys | None
) -> tuple[Definition, dict[str, Value]]:
    """Return `source` as the target's format can best hold it, and its keys if that is GGUF.

    What differs between this and `target` is a fault. What differs from `source` in both is not.
    """
    try:
        if keys and source.source.format == "GGUF":
            own = keys_of(source)
            return source, dict(own.values) if own else {}
        if keys:
            general = {key: v for key, v in keys.values.items() if not key.startswith("tokenizer.")}
            values = general | gguf_writer.tokenizer_values(source, keys)
            return gguf_reader.define(values, target.source), values
        if target.source.format.startswith("tokenizer.json"):
            if not source.source.format.startswith("tokenizer.json"):
                document = text_io.parse_json(
                    json.dumps(json_writer.to_document(_with_unk_added(source)))
                )
                return json_reader.read(document, replace(target.source, notices=())), {}
    except LoadError:
        pass  # with no conversion to hold up, nothing is excused
    return source, {}


def _with_unk_added(source: Definition) -> Definition:
    """Make SentencePiece's unk a control token, as every converter does."""
    if source.source.format != "SentencePiece" or source.unk_id is None:
        return source
    unk = AddedToken(source.unk_id, source.tokens[source.unk_id], special=True)
    return replace(source, added=(unk, *source.added))


def unstated(cause: str, items: list[Item], source: Definition, target: Definition) -> str:
    """Say why the source has no say in this kind of difference, if it has none."""
    format = source.source.format
    promoted = cause == "token-special" and all(item.wrong.special for item in items)
    left_open = cause in _UNSTATED.get(format, ()) or (promoted and format == "SentencePiece")
    if cause == "added-token-differs" and (
        source.source.given_tokens or source.source.settings_files
    ):
        left_open = left_open and bool(source.source.assumed_ids)
    if left_open and format != target.source.format and not source.source.file_alone:
        name = "a SentencePiece model" if format == "SentencePiece" else f"a {format}"
        return f"{name} leaves this to the code that loads it"
    template = (bool(target.template.prefix), bool(target.template.suffix))
    if cause == "template" and target.source.format == "GGUF":
        own = (bool(source.template.prefix), bool(source.template.suffix))
        if own != template == configured_template(source):
            return f"the GGUF follows the source's {companions.CONFIG}, as transformers does"
    return ""


def configured_template(definition: Definition) -> tuple[bool, bool]:
    """Return whether BOS and EOS are added, giving the config beside the file the last word."""
    template, source = definition.template, definition.source
    path = None if source.format == "GGUF" else source.path
    try:
        config = companions.config_beside(path)
    except LoadError:
        config = {}
    bos, eos = (config.get(f"add_{role}_token") for role in ("bos", "eos"))
    return (
        bos if isinstance(bos, bool) else bool(template.prefix),
        eos if isinstance(eos, bool) else bool(template.suffix),
    )
