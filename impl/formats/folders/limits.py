"""Read the lengths and sides that a folder's settings state."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions
from tokspec.impl.formats.companions import CONFIG, SENTENCE_CONFIG
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.stages.lengths import SIDES, Side
from tokspec.spec import implements

_NO_LIMIT_FROM = 2**31 - 1
"""transformers writes 1e30 for a model without a limit, and others the largest integer."""


@implements("PREP-6")
def with_limits(definition: Definition, path: Path) -> Definition:
    """None of it bears on the ids of a text, so a bad value is a note."""
    notices: list[Notice] = []

    @cache
    def config() -> Node:
        return Node(companions.config_beside(path), CONFIG)

    def sentence_config() -> Node:
        return Node(companions.read_object(path.with_name(SENTENCE_CONFIG)), SENTENCE_CONFIG)

    stated: dict[str, Any] = {}
    keys: tuple[tuple[Callable[[], Node], str, Callable[[Node, str], object]], ...] = (
        (config, "model_max_length", _length),
        (config, "truncation_side", _side),
        (config, "padding_side", _side),
        (sentence_config, "max_seq_length", _length),
    )
    for file, key, read in keys:
        try:
            stated[key] = read(node, key) if (node := file()).has(key) else None
        except LoadError as error:
            notices.append(Notice("note", f"{key} was not read, because {error}"))
    source = replace(definition.source, notices=(*definition.source.notices, *notices))
    return replace(definition, source=source, limits=replace(definition.limits, **stated))


def _length(node: Node, key: str) -> int | None:
    value = node.fields[key]
    if isinstance(value, int | float) and value >= _NO_LIMIT_FROM:
        return None
    is_whole = isinstance(value, float) and value.is_integer() and value >= 0
    return int(value) if is_whole else node.count(key)


def _side(node: Node, key: str) -> Side:
    return node.choice(key, SIDES)
