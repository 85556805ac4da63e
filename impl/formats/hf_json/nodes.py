"""Take typed values out of a user's JSON, with errors that say where."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any, NoReturn, TypeVar, cast

from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.text_io import MAX_NESTING

MAX_ID = 2**32 - 1

_T = TypeVar("_T")
_Choice = TypeVar("_Choice", bound=str)
REQUIRED: Any = object()
_KINDS = {bool: "true or false", str: "a string", list: "a list", dict: "an object"}


def is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ID


def shown(value: object) -> str:
    """Quote a value briefly, as JSON spells it."""
    if isinstance(value, list | dict) and len(repr(value)) > 40:
        return _KINDS[type(value)]
    return json.dumps(value) if value is None or isinstance(value, bool) else brief(value)


class Node:
    """A JSON object and the place where it was found. A null counts as absent."""

    def __init__(self, value: object, where: str = "", depth: int = 0) -> None:
        if not isinstance(value, dict):
            raise LoadError(f"{where or 'the file'} must be an object, not {shown(value)}")
        if depth > MAX_NESTING:
            raise LoadError(f"{where.partition('.')[0]} nests more than {MAX_NESTING} deep")
        self.fields: dict[str, Any] = value
        self.where, self.depth = where, depth

    def place(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def has(self, *keys: str) -> bool:
        return all(self.fields.get(key) is not None for key in keys)

    def wrong(self, key: str, expected: str) -> NoReturn:
        if key not in self.fields:
            raise LoadError(f"{self.place(key)} is missing; it must be {expected}")
        raise LoadError(f"{self.place(key)} must be {expected}, not {shown(self.fields[key])}")

    def get(self, key: str, kind: type[_T], default: _T = REQUIRED) -> _T:
        value = self.fields.get(key)
        if value is None and default is not REQUIRED:
            return default
        return value if isinstance(value, kind) else self.wrong(key, _KINDS[kind])

    def optional(self, key: str, kind: type[_T]) -> _T | None:
        return self.get(key, kind) if self.has(key) else None

    def count(self, key: str, default: int = REQUIRED) -> int:
        value = self.fields.get(key)
        if value is None and default is not REQUIRED:
            return default
        if type(value) is not int or not 0 <= value < 2**64:
            self.wrong(key, "a whole number, 0 or more")
        return value

    def id(self, key: str) -> int:
        return self.count(key) if is_id(self.fields.get(key)) else self.wrong(key, "an id")

    def ids(self, key: str) -> list[int]:
        values = self.get(key, list)
        return values if all(map(is_id, values)) else self.wrong(key, "a list of ids")

    def character(self, key: str) -> str:
        value = self.fields.get(key)
        if not isinstance(value, str) or len(value) != 1:
            self.wrong(key, "one character")
        return value

    def choice(self, key: str, among: Collection[_Choice], default: _Choice = REQUIRED) -> _Choice:
        value = self.fields.get(key)
        if value is None and default is not REQUIRED:
            return default
        if not isinstance(value, str) or value not in among:
            self.wrong(key, "one of " + ", ".join(among))
        return cast(_Choice, value)

    def child(self, key: str) -> Node:
        return Node(self.get(key, dict), self.place(key), self.depth + 1)

    def children(self, key: str, default: list[Any] = REQUIRED) -> Iterator[Node]:
        for index, value in enumerate(self.get(key, list, default)):
            yield Node(value, f"{self.place(key)}[{index}]", self.depth + 1)

    def kind(self, legacy: dict[str, tuple[str, ...]]) -> str:
        """Return `type`; without one, the first kind in `legacy` whose fields are all there."""
        if not self.has("type"):
            for name, keys in legacy.items():
                if self.has(*keys):
                    return name
        return self.get("type", str)

    def refuse_kind(self, kind: str, what: str) -> NoReturn:
        raise UnsupportedError(f"{self.where} is of type {brief(kind)}, which is not {what}")
