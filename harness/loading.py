"""Load the model that a MODEL argument names."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from tokspec import corpora
from tokspec.impl.definition import Definition
from tokspec.impl.errors import TokspecWarning, UsageError
from tokspec.impl.formats import companions
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer

BUILTIN = "builtin:"


@dataclass(frozen=True)
class GivenTemplates:
    """Chat templates to use in place of a model's own. Any process can apply them."""

    templates: tuple[tuple[str, str], ...] = field(repr=False)
    argument: str

    @classmethod
    def of(cls, given: str | os.PathLike[str] | None) -> Self | None:
        """Read a file. A string that has Jinja's syntax is taken as the source itself."""
        if given is None:
            return None
        if isinstance(given, str) and ("{{" in given or "{%" in given):
            return cls((("default", given),), given)
        templates = companions.read_chat_templates(Path(os.path.expanduser(given)))
        return cls(tuple(templates.items()), os.fspath(given))

    def applied_to(self, definition: Definition) -> Definition:
        source = definition.source.with_chat_templates(dict(self.templates))
        return replace(definition, source=replace(source, given_template=self.argument))


def read_model(
    model: str,
    *,
    policy: Literal["full", "template-only"] = "full",
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    templates: GivenTemplates | None = None,
) -> Definition:
    """As `load_definition`, with `builtin:NAME` for the tokenizers that come with tokspec."""
    definition = load_definition(
        resolve_builtin(model), policy=policy, pattern=pattern, special_tokens=special_tokens
    )
    definition = templates.applied_to(definition) if templates else definition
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
    chat_template: str | os.PathLike[str] | None = None,
) -> Tokenizer:
    """Return the reference tokenizer for a file, folder, Hugging Face id or tiktoken encoding.

    `pattern` and `special_tokens` complete a rank file that is not a known one. The policy
    `template-only` refuses what a port that has only TemplateProcessing could not reproduce.
    `chat_template`, a file or Jinja source, takes the place of the model's own.
    """
    definition = read_model(
        os.fspath(model),
        policy=policy,
        pattern=pattern,
        special_tokens=special_tokens,
        templates=GivenTemplates.of(chat_template),
    )
    for notice in definition.source.notices:
        if notice.kind == "warning":
            warnings.warn(f"{definition.source.name}: {notice.text}", TokspecWarning, stacklevel=2)
    return Tokenizer(definition)
