"""Load the model that a MODEL argument names."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from tokspec import corpora
from tokspec.impl.definition import Definition
from tokspec.impl.errors import TokspecWarning, UsageError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer

BUILTIN = "builtin:"


def read_model(
    model: str,
    *,
    policy: Literal["full", "template-only"] = "full",
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Definition:
    """As `load_definition`, with `builtin:NAME` for the tokenizers that come with tokspec."""
    definition = load_definition(
        resolve_builtin(model), policy=policy, pattern=pattern, special_tokens=special_tokens
    )
    return replace(definition, source=replace(definition.source, argument=model, pattern=pattern))


def resolve_builtin(model: str) -> str:
    """Return the path that `builtin:NAME` stands for, and any other MODEL as it is."""
    if not model.startswith(BUILTIN):
        return model
    try:
        return str(corpora.builtin(model.removeprefix(BUILTIN)))
    except ValueError as error:
        raise UsageError(str(error)) from None


def load(
    model: str | os.PathLike[str],
    *,
    policy: Literal["full", "template-only"] = "full",
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Return the reference tokenizer for a file, folder, Hugging Face id or tiktoken encoding.

    `pattern` and `special_tokens` complete a rank file that is not a known one. The policy
    `template-only` refuses what a port that has only TemplateProcessing could not reproduce.
    """
    definition = read_model(
        os.fspath(model), policy=policy, pattern=pattern, special_tokens=special_tokens
    )
    for notice in definition.source.notices:
        if notice.kind == "warning":
            warnings.warn(f"{definition.source.name}: {notice.text}", TokspecWarning, stacklevel=2)
    return Tokenizer(definition)
