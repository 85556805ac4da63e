"""Load the model that a MODEL argument names."""

import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from tokspec import corpora
from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError, TokspecWarning, UsageError
from tokspec.impl.formats import companions, text_io
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.hf_json.nodes import is_id
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.unicode_versions import pinned

BUILTIN = "builtin:"
SpecialTokens = Mapping[str, int] | str | os.PathLike[str] | None
"""Ids by name, or a JSON file of them."""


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


@dataclass(frozen=True)
class GivenTokens:
    """The special tokens that a user states for a rank file. Any process can apply them."""

    ids: tuple[tuple[str, int], ...] = field(repr=False)
    argument: str

    @classmethod
    def of(cls, given: "SpecialTokens | GivenTokens") -> "GivenTokens | None":
        """Read a file. A string that begins with a brace is taken as the JSON itself."""
        if given is None or isinstance(given, GivenTokens):
            return given
        if isinstance(given, Mapping):
            return cls(tuple(given.items()), json.dumps(dict(given), default=int))
        argument = os.fspath(given)
        is_inline = argument.startswith("{")
        with companions.about("the special tokens" if is_inline else argument):
            text = argument if is_inline else text_io.read_text(Path(os.path.expanduser(argument)))
            companions.refuse_stand_in(text)
            found = text_io.parse_json(text)
            if not isinstance(found, dict) or not all(map(is_id, found.values())):
                raise LoadError('give a JSON object from name to id, such as {"<|eot|>": 200008}')
        return cls(tuple(found.items()), argument)


def read_model(
    model: str,
    *,
    policy: Literal["full", "template-only"] = "full",
    pattern: str | None = None,
    special_tokens: SpecialTokens | GivenTokens = None,
    templates: GivenTemplates | None = None,
    unicode_version: str | None = None,
) -> Definition:
    """As `load_definition`, with `builtin:NAME` for the tokenizers that come with tokspec."""
    given = GivenTokens.of(special_tokens)
    ids = dict(given.ids) if given else None
    definition = load_definition(
        resolve_builtin(model), policy=policy, pattern=pattern, special_tokens=ids
    )
    definition = templates.applied_to(definition) if templates else definition
    definition = pinned(definition, unicode_version) if unicode_version else definition
    source = replace(definition.source, argument=model, pattern=pattern)
    return replace(
        definition, source=replace(source, given_tokens=given.argument if given else None)
    )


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
    special_tokens: SpecialTokens = None,
    chat_template: str | os.PathLike[str] | None = None,
) -> Tokenizer:
    """Return the reference tokenizer for a file, folder, Hugging Face id or tiktoken encoding.

    A folder or an id means what its settings add too, as in transformers' `AutoTokenizer`.
    `pattern` and `special_tokens`, ids by name or a JSON file of them, complete a rank file. The
    policy `template-only` refuses what a port that has only TemplateProcessing could not reproduce.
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
