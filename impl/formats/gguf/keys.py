"""A GGUF's tokenizer keys, with their types checked and nothing yet made of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats.gguf.container import Type, Value

PREFIX = "tokenizer.ggml."
CHAT_TEMPLATE = "tokenizer.chat_template"
CHAT_TEMPLATE_NAMES = "tokenizer.chat_templates"
ROLE_KEYS = {
    "bos": "bos_token_id",
    "eos": "eos_token_id",
    "unk": "unknown_token_id",
    "sep": "seperator_token_id",
    "pad": "padding_token_id",
    "cls": "cls_token_id",
    "mask": "mask_token_id",
    "eot": "eot_token_id",
    "eom": "eom_token_id",
    **{f"fim_{part}": f"fim_{part}_token_id" for part in "pre suf mid pad rep sep".split()},
}
NO_ID = (-1, 0xFFFFFFFF)
"""What converters write for a role that has no token."""
_OLD_ROLE_KEYS = {
    "fim_pre": "prefix_token_id",
    "fim_suf": "suffix_token_id",
    "fim_mid": "middle_token_id",
}
_INTEGERS = tuple(type for type in Type if "INT" in type.name)


class TokenType(IntEnum):
    """Numbered alike in GGUF and in SentencePiece."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


PRODUCED = (TokenType.NORMAL, TokenType.USER_DEFINED, TokenType.UNUSED)
"""The types of the tokens that a model by scores can make."""


def full_key(key: str) -> str:
    """A key without a `general.` or `tokenizer.` in front is one of `tokenizer.ggml.*`."""
    return key if key.startswith(("general.", "tokenizer.")) else PREFIX + key


def to_values(fields: Mapping[str, object]) -> dict[str, Value]:
    """Give Python values the GGUF types that llama.cpp expects of a tokenizer's keys."""
    return {full_key(key): _typed(data) for key, data in fields.items()}


def chat_template_values(templates: Mapping[str, str]) -> dict[str, Value]:
    named = {name: text for name, text in templates.items() if name != "default"}
    fields: dict[str, object] = {f"{CHAT_TEMPLATE}.{name}": text for name, text in named.items()}
    fields |= {CHAT_TEMPLATE_NAMES: [*named]} if named else {}
    fields |= {CHAT_TEMPLATE: templates["default"]} if "default" in templates else {}
    return to_values(fields)


def _typed(data: object) -> Value:
    if isinstance(data, bytes):
        return Value(Type.ARRAY, data, Type.UINT8)
    if isinstance(data, list):
        item_types = {str: Type.STRING, float: Type.FLOAT32}
        return Value(Type.ARRAY, data, item_types.get(type(data[0]) if data else str, Type.INT32))
    return Value({str: Type.STRING, bool: Type.BOOL}.get(type(data), Type.UINT32), data)


@dataclass(frozen=True)
class Keys:
    """Looks keys up by their short names (see `full_key`)."""

    values: Mapping[str, Value]
    name: str

    def _get(self, key: str, wanted: str, types: tuple[Type, ...], *, array: bool = False) -> Any:
        key = full_key(key)
        if (value := self.values.get(key)) is None:
            return None
        if (value.item_type if array else value.type) not in types:
            items = "" if value.item_type is None else f" of {value.item_type.name}"
            raise LoadError(
                f"{self.name}: {key} is {value.type.name}{items} and should be {wanted}; "
                "convert the model again"
            )
        return value.data

    def text(self, key: str) -> str:
        found: str = self._get(key, "a string", (Type.STRING,)) or ""
        return found.encode(errors="surrogateescape").decode(errors="replace")

    def flag(self, key: str, default: bool) -> bool:
        found: bool | None = self._get(key, "a BOOL", (Type.BOOL,))
        return default if found is None else found

    def texts(self, key: str) -> list[str]:
        found: list[str] = self._get(key, "an array of strings", (Type.STRING,), array=True) or []
        try:
            "".join(found).encode()
        except UnicodeEncodeError:
            index = next(n for n, t in enumerate(found) if t != t.encode(errors="ignore").decode())
            raise LoadError(
                f"{self.name}: entry {index} of {PREFIX}{key} is not UTF-8 "
                f"({brief(found[index].encode(errors='surrogateescape'))}); convert the model again"
            ) from None
        return found

    def _column(self, key: str, wanted: str, types: tuple[Type, ...]) -> list[Any] | None:
        found = self._get(key, wanted, types, array=True)
        if found is not None and len(found) < len(self.tokens):
            raise LoadError(
                f"{self.name}: {PREFIX}{key} has {len(found):,} entries for "
                f"{len(self.tokens):,} tokens; convert the model again"
            )
        return None if found is None else list(found[: len(self.tokens)])

    @cached_property
    def tokens(self) -> list[str]:
        return [text or f"[EMPTY_{id}]" for id, text in enumerate(self.texts("tokens"))]

    @cached_property
    def types(self) -> list[int] | None:
        return self._column("token_type", "an array of integers", _INTEGERS)

    @cached_property
    def scores(self) -> list[float] | None:
        found = self._column("scores", "an array of FLOAT32", (Type.FLOAT32, Type.INT32))
        if found is None:
            return None
        if (id := next((id for id, score in enumerate(found) if score != score), None)) is not None:
            raise LoadError(f"{self.name}: the score of token {id} is NaN; convert the model again")
        return list(map(float, found))

    @cached_property
    def charsmap(self) -> bytes:
        types = (Type.UINT8, Type.INT8)
        return self._get("precompiled_charsmap", "an array of bytes", types, array=True) or b""

    @cached_property
    def chat_templates(self) -> dict[str, str]:
        named = (key for key in self.values if key.startswith(f"{CHAT_TEMPLATE}."))
        keys = {"default": CHAT_TEMPLATE} | {key[len(CHAT_TEMPLATE) + 1 :]: key for key in named}
        return {name: text for name, key in keys.items() if (text := self.text(key))}

    @cached_property
    def roles(self) -> dict[str, int]:
        """The special ids that the file states, whether or not there are such tokens."""
        stated = (
            (role, self._get(key, "an integer", _INTEGERS))
            for role, key in (*ROLE_KEYS.items(), *_OLD_ROLE_KEYS.items())
        )
        return {role: id for role, id in stated if id is not None}
