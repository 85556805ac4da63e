"""The `Chat` record: all that a caller gives for one prompt."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from zlib import crc32

from tokspec.impl.errors import UsageError, brief

Json = Any
JsonPath = tuple[str | int, ...]
MAX_NESTING = 64
_DEFAULTS: dict[str, Json] = {"tools": None, "add_generation_prompt": True, "variables": {}}


@dataclass(frozen=True)
class Chat:
    """A chat in the protocol's form. It is kept as JSON, where 1, 1.0 and true are all unequal."""

    text: str

    @classmethod
    def of(cls, data: Mapping[str, Json]) -> Self:
        """Fill in what `data` leaves out. Use `checked` for what a user gave."""
        whole = {"messages": data["messages"]} | {k: data.get(k, v) for k, v in _DEFAULTS.items()}
        return cls(json.dumps(whole, ensure_ascii=False))

    @classmethod
    def checked(cls, data: object) -> Self:
        """As `of`, but raise `UsageError` if `data` is no chat."""
        if not isinstance(data, Mapping) or "messages" not in data:
            raise UsageError('a chat is an object with "messages"')
        try:
            chat = cls.of(data)
            chat.text.encode()
            data = chat.data
        except UnicodeEncodeError as error:
            point = ord(error.object[error.start])
            raise UsageError(f"the chat holds the lone surrogate U+{point:04X}") from None
        except RecursionError:
            raise UsageError(f"the chat nests more than {MAX_NESTING} deep") from None
        except (TypeError, ValueError) as error:
            raise UsageError(f"a chat holds only JSON values: {error}") from None
        if problem := _problem(data):
            raise UsageError(problem)
        return chat

    @property
    def data(self) -> dict[str, Json]:
        """A copy, which the caller may change."""
        found: dict[str, Json] = json.loads(self.text)
        return found

    @cached_property
    def _size(self) -> int:
        return sum(1 + (len(v) if isinstance(v, str) else 0) for _, v in walk(self.data))

    def __len__(self) -> int:
        """Return the characters of its strings, and one more for each value."""
        return self._size

    def __hash__(self) -> int:
        return crc32(self.text.encode())  # the same in every process, as counts of inputs need

    def __repr__(self) -> str:
        return self.text


def walk(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Yield a value and all that it holds, each with its path, parents first."""
    yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(inner, (*path, key))


def general_path(path: JsonPath) -> JsonPath:
    """Return a path with `*` for each place in a list."""
    return tuple("*" if isinstance(key, int) else key for key in path)


def changed(value: Json, path: JsonPath, change: Callable[[Json], Json]) -> Json:
    """Return `value` with `change` applied at `path`. The original is left as it is."""
    if not path:
        return change(value)
    copy = value.copy()
    copy[path[0]] = changed(value[path[0]], path[1:], change)
    return copy


def _problem(data: dict[str, Json]) -> str:
    if any(len(path) > MAX_NESTING for path, _ in walk(data)):
        return f"the chat nests more than {MAX_NESTING} deep"
    for name in ("messages", "tools") if data["tools"] is not None else ("messages",):
        if not isinstance(data[name], list):
            return f"{name} should be a list, not {brief(data[name])}"
        for at, item in enumerate(data[name]):
            if not isinstance(item, dict):
                return f"{name}[{at}] should be an object, not {brief(item)}"
    if not isinstance(flag := data["add_generation_prompt"], bool):
        return f"add_generation_prompt should be true or false, not {brief(flag)}"
    if not isinstance(data["variables"], dict):
        return f"variables should be an object, not {brief(data['variables'])}"
    return ""
