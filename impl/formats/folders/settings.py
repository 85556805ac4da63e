"""Read the settings files of a folder into one value."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats import companions
from tokspec.impl.formats.companions import ADDED_TOKENS, CONFIG, MODEL_CONFIG, SPECIAL_TOKENS_MAP
from tokspec.impl.formats.hf_json import models as json_models
from tokspec.impl.formats.hf_json.nodes import Node, shown
from tokspec.impl.formats.hf_json.reader import FLAGS
from tokspec.impl.formats.text_io import MAX_TOKENS, require_at_most
from tokspec.impl.stages.added import AddedToken
from tokspec.spec import implements

DECODER = "added_tokens_decoder"


@implements("DIR-1")
@dataclass(frozen=True)
class Settings:
    """What a folder says beside its tokenizer file."""

    config: Node
    """tokenizer_config.json alone."""
    merged: Node
    """The same, under special_tokens_map.json if that is read."""
    model: Node
    """config.json."""
    added_tokens: dict[str, int]
    """added_tokens.json, if that is read."""
    files: tuple[str, ...]
    """The names of the files that were read."""

    @classmethod
    def beside(cls, path: Path) -> Self:
        config = companions.config_beside(path)
        names = [MODEL_CONFIG]
        names += [] if DECODER in config else [SPECIAL_TOKENS_MAP, ADDED_TOKENS]
        read = {name: companions.read_object(path.with_name(name)) for name in names}
        return cls(
            config=Node(config, CONFIG),
            merged=Node(config | read.get(SPECIAL_TOKENS_MAP, {}), CONFIG),
            model=Node(read[MODEL_CONFIG], MODEL_CONFIG),
            added_tokens=json_models.vocabulary(read.get(ADDED_TOKENS, {}), ADDED_TOKENS),
            files=tuple(name for name, fields in {CONFIG: config, **read}.items() if fields),
        )

    @property
    def class_name(self) -> str:
        stated = self.config.optional("tokenizer_class", str)
        return stated or self.model.get("tokenizer_class", str, "")

    @property
    def model_type(self) -> str:
        return self.model.get("model_type", str, "")

    @property
    def needs_own_code(self) -> bool:
        found = self.config.fields.get("auto_map")
        return bool(found.get("AutoTokenizer") if isinstance(found, dict) else found)

    def flag(self, key: str, default: bool) -> bool:
        return self.config.get(key, bool, default)

    def stated(self, *keys: str) -> str:
        """Return those of the settings that are there, with their values, for a message."""
        fields = self.config.fields
        return ", ".join(f"{key} is {shown(fields[key])}" for key in keys if self.config.has(key))

    def decoder_tokens(self) -> Iterator[AddedToken]:
        table = Node(self.config.get(DECODER, dict, {}), self.config.place(DECODER))
        require_at_most(len(table.fields), MAX_TOKENS, "added tokens")
        for key in table.fields:
            if not (key.isascii() and key.isdigit() and len(key) < 10):
                raise LoadError(f"{table.where} has the key {brief(key)}, which is not an id")
            yield token_of(int(key), table.child(key))

    def named(self, defaults: dict[str, str]) -> dict[str, Any]:
        """Return the string or the object that stands for each role that has a token."""
        fields = self.merged.fields
        values = {
            role: fields.get(f"{role}_token", defaults.get(role)) for role in companions.ROLES
        }
        return {role: value for role, value in values.items() if companions.content_of(value)}


def token_of(id: int, node: Node) -> AddedToken:
    """Read a token that is written as an object."""
    special = node.get("special", bool, False)
    defaults = dict.fromkeys(FLAGS, False) | {"normalized": not special}
    flags = {flag: node.get(flag, bool, default) for flag, default in defaults.items()}
    return AddedToken(id, node.get("content", str), **flags)
