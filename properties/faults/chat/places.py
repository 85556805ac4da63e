"""The places of a chat that a fault can be confined to, by the words that name them."""

from collections.abc import Callable, Iterator

from tokspec.impl.chat.record import Json, JsonPath, general_path, walk
from tokspec.impl.chat.renderer import REASONING_FIELDS
from tokspec.properties.inputs.chats.parts import Data

_CALL: JsonPath = ("messages", "*", "tool_calls", "*")
_ARGUMENTS = (*_CALL, "function", "arguments")
_FUNCTION: JsonPath = ("tools", "*", "function")
_PARAMETERS = (*_FUNCTION, "parameters")
_SUBSCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems")
_BY_NAME = ("properties", "$defs")
Test = Callable[[JsonPath, str], bool]
"""Takes a path with `*` for places in lists, and the role of the message that it is in."""


def _under(start: JsonPath) -> Test:
    return lambda path, _: path[: len(start)] == start


def _at(whole: JsonPath) -> Test:
    return lambda path, _: path == whole


def _is_content(path: JsonPath, _: str = "") -> bool:
    return path[:2] == ("messages", "*") and path[2:] in (("content",), ("content", "*", "text"))


def _content_of(role: str) -> Test:
    return lambda path, own: own == role and _is_content(path)


def _message_of(role: str) -> Test:
    return lambda path, own: own == role and path == ("messages", "*")


def _is_schema(path: JsonPath, _: str = "") -> bool:
    if path[: len(_PARAMETERS)] != _PARAMETERS:
        return False
    rest = [key for key in path[len(_PARAMETERS) :] if key != "*"]
    while rest and (rest[0] in _SUBSCHEMAS or (rest[0] in _BY_NAME and len(rest) > 1)):
        rest = rest[1 + (rest[0] in _BY_NAME) :]
    return not rest


_ROLES = ("user", "system", "assistant", "tool")
VALUES: dict[str, Test] = {
    "the whole chat": lambda path, _: len(path) > 1,
    "tool arguments": _under(_ARGUMENTS),
    "tool definitions": _under(("tools",)),
}
"""Where any kind of value can stand."""
TEXTS: dict[str, Test] = {
    "message content": _is_content,
    "message content that is a string": _at(("messages", "*", "content")),
    **VALUES,
    "messages": _under(("messages",)),
    **{f"{role} messages": _content_of(role) for role in _ROLES},
    "reasoning": lambda path, _: len(path) == 3 and path[2] in REASONING_FIELDS,
    "tool descriptions": _at((*_FUNCTION, "description")),
    "descriptions": lambda path, _: path[:1] == ("tools",) and path[-1] == "description",
    "tool names": lambda path, _: path[-2:] == ("function", "name"),
    "call ids": lambda path, _: path in ((*_CALL, "id"), ("messages", "*", "tool_call_id")),
    "the names of speakers": _at(("messages", "*", "name")),
    "variables": _under(("variables",)),
}
OBJECTS: dict[str, Test] = {
    "a message": _at(("messages", "*")),
    **{f"a message of role {role}": _message_of(role) for role in _ROLES},
    "a content part": _at(("messages", "*", "content", "*")),
    "a tool call": _at(_CALL),
    "a tool call's function": _at((*_CALL, "function")),
    "a tool": _at(("tools", "*")),
    "a tool's function": _at(_FUNCTION),
    "a schema": _is_schema,
    "a tool's parameters": _at(_PARAMETERS),
    "a parameter's schema": lambda path, _: _is_schema(path) and path != _PARAMETERS,
    "a top-level parameter's schema": lambda path, _: path[:-1] == (*_PARAMETERS, "properties"),
}
"""The objects whose keys have a meaning."""
_ALL = TEXTS | OBJECTS | {"a tool's properties": _at((*_PARAMETERS, "properties"))}
_ALL |= {"the top of tool arguments": _at(_ARGUMENTS)}


def _is_in(data: Data, place: str, path: JsonPath) -> bool:
    role = data["messages"][path[1]].get("role") if len(path) > 1 and path[0] == "messages" else ""
    return _ALL[place](general_path(path), role)


def found_in(data: Data, place: str) -> Iterator[Json]:
    """Yield each value in a place."""
    return (value for path, value in walk(data) if _is_in(data, place, path))


def objects_in(data: Data, place: str) -> list[Data]:
    return [value for value in found_in(data, place) if isinstance(value, dict)]


def mapped(data: Data, place: str, kind: type, change: Callable[[Json], Json]) -> Data:
    """Return the chat with each value of a type in a place changed, from the inside out."""

    def visit(value: Json, path: JsonPath) -> Json:
        if isinstance(value, dict):
            value = {key: visit(inner, (*path, key)) for key, inner in value.items()}
        elif isinstance(value, list):
            value = [visit(inner, (*path, at)) for at, inner in enumerate(value)]
        return change(value) if type(value) is kind and _is_in(data, place, path) else value

    found: Data = visit(data, ())
    return found
