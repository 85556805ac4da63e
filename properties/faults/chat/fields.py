"""Faults in the fields of messages and tools, as when a request is parsed into fixed types."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

from tokspec.impl.chat.record import Json
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import HOLE, fault, filled_in
from tokspec.properties.faults.chat.jinja_port import KINDS
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.parts import Data, without

_AS_GIVEN = "Keep the request as JSON in the order of its keys, and do not rebuild it from types."
_COMMON = {
    "a message": ("content", "name", "tool_calls", "tool_call_id", "reasoning_content"),
    "a tool call": ("id", "type"),
    "a tool's function": ("description", "parameters", "strict"),
    "a schema": ("type", "description", "properties", "required", "enum", "additionalProperties"),
}
_FILLERS = ("null", '""', "[]", "{}", "false", '"object"', '{"type": "object", "properties": {}}')
_SCHEMA_KEYS = ("type", "description", "properties", "required", "enum", "items")
FIXED_KEYS: dict[str, tuple[tuple[str, ...], ...]] = {
    "a tool's function": (("name", "description", "parameters"),),
    "a tool": (("type", "function"),),
    "a tool call's function": (("name", "arguments"),),
    "a tool call": (("id", "type", "function"),),
    "a schema": (_SCHEMA_KEYS, (*_SCHEMA_KEYS, "default")),
    "a parameter's schema": (_SCHEMA_KEYS, ("type", "description", "enum"), _SCHEMA_KEYS[:2]),
    "a tool's parameters": (("type", "properties", "required"), ("type", "required", "properties")),
    "a message": (("role", "content"), ("role", "content", "name", "tool_calls", "tool_call_id")),
}
_FIXED = [(place, " ".join(keys)) for place, options in FIXED_KEYS.items() for keys in options]


def _fields(evidence: Evidence) -> Iterator[Params]:
    for place in places.OBJECTS:
        keys = (key for one in places.objects_in(evidence.chat, place) for key in one)
        yield from product([place], [*dict.fromkeys(keys)][:20])


@fault.request(
    "field-dropped",
    "CHAT-2",
    "A field does not reach the template",
    _AS_GIVEN,
    variants=[("a tool's function", "strict"), ("a schema", "enum")],
    guess=_fields,
    detail="{1} of {0}",
)
def _field_dropped(data: Data, place: str, key: str) -> Data:
    return places.mapped(data, place, dict, lambda one: without(one, key))


@fault.request(
    "unknown-fields-dropped",
    "CHAT-2",
    "Only a fixed set of fields reaches the template",
    _AS_GIVEN,
    variants=_FIXED,
    detail="of {0}: {1}",
)
def _unknown_dropped(data: Data, place: str, keys: str) -> Data:
    return places.mapped(data, place, dict, lambda one: without(one, *one.keys() - {*keys.split()}))


def _absent_fields(evidence: Evidence) -> list[Params]:
    found: list[Params] = []
    for place in places.OBJECTS:
        kind = "a message" if "message" in place else "a schema" if "param" in place else place
        for key in _COMMON.get(kind, ()):
            if any(one.get(key) is None for one in places.objects_in(evidence.chat, place)):
                found += [(place, key, filler) for filler in _FILLERS]
    return found


@fault.variables(
    "field-filled-in",
    "CHAT-2",
    "An absent field is given a value",
    "Leave out what the request leaves out.",
    variants=[("a message", "content", '""'), ("a tool's function", "description", "null")],
    guess=_absent_fields,
    detail="{1} of {0} becomes {2}",
)
def _field_filled_in(variables: Data, place: str, key: str, value: str) -> Data:
    def filled(one: Data) -> Data:
        if key in one:
            return one
        # A typed record has the field in a place of its own, and not at the end.
        order = next((keys for keys in FIXED_KEYS.get(place, ()) if key in keys), (key,))
        later = order[order.index(key) + 1 :]
        at = next((at for at, own in enumerate(one) if own in later), len(one))
        return dict([*[*one.items()][:at], (key, json.loads(value)), *[*one.items()][at:]])

    return places.mapped(variables, place, dict, filled)


_DROPPED = {name: KINDS[name] for name in ("null", "an empty string", "an empty list", "false")}
_DROPPED |= {"empty, zero or false": lambda value: not value}
_DROPPED |= {"null or empty": lambda value: value in (None, "", [], {})}
_DROPPED |= {"an empty list or object": KINDS["an empty list or object"]}


@fault.request(
    "empty-values-dropped",
    "CHAT-2",
    "Keys with a null or empty value are dropped",
    "Drop only the null fields of a message itself, and nothing further in.",
    variants=[
        *product((*places.VALUES, "messages", "a message", "the top of tool arguments"), _DROPPED)
    ],
    detail="in {0}, where the value is {1}",
)
def _empty_dropped(data: Data, place: str, kind: str) -> Data:
    def kept(one: Data) -> Data:
        return {key: value for key, value in one.items() if not _DROPPED[kind](value)}

    return places.mapped(data, place, dict, kept)


def _index_first(key: str) -> tuple[bool, int]:
    is_index = re.fullmatch("0|[1-9][0-9]{0,8}", key)
    return not is_index, int(key) if is_index else 0


_ORDERS: dict[str, Callable[[list[str]], list[str]]] = {
    "integer keys first, as in JavaScript": lambda keys: sorted(keys, key=_index_first),
    "sorted": sorted,
    "sorted without regard to case": lambda keys: sorted(keys, key=str.lower),
    "reversed": lambda keys: keys[::-1],
}


@fault.request(
    "keys-reordered",
    "CHAT-2",
    "The keys of objects reach the template in another order",
    "Parse JSON into a map that keeps the order of its keys.",
    variants=[
        *product(
            (*places.VALUES, "the top of tool arguments", "a tool's properties", "a schema"),
            _ORDERS,
        ),
        *((place, f"in the order {keys}") for place, keys in _FIXED),
    ],
    detail="in {0}: {1}",
)
def _keys_reordered(data: Data, place: str, order: str) -> Data:
    def fixed(keys: list[str]) -> list[str]:
        known = order.split()[3:]
        return sorted(keys, key=lambda key: known.index(key) if key in known else len(known))

    arrange = _ORDERS.get(order, fixed)
    return places.mapped(data, place, dict, lambda one: {key: one[key] for key in arrange([*one])})


def _name(one: Json) -> str:
    function = one.get("function") if isinstance(one, dict) else None
    return str(function.get("name")) if isinstance(function, dict) else ""


def _once_each(items: list[Json]) -> list[Json]:
    names = [*map(_name, items)]
    return [one for at, one in enumerate(items) if names.index(names[at]) == at]


_LISTS: dict[str, Callable[[list[Json]], Json]] = {
    "dropped": lambda items: None,
    "cut to the first": lambda items: items[:1],
    "cut to the last": lambda items: items[-1:],
    "sorted by name": lambda items: sorted(items, key=_name),
    "reversed": lambda items: items[::-1],
    "cut to the first of each name": _once_each,
    "cut to the last of each name": lambda items: [*{_name(one): one for one in items}.values()],
    "given without their wrapping of type and function": lambda items: [
        one.get("function", one) for one in items
    ],
    "null if there are none": lambda items: items or None,
}


def _rearranged(items: Json, how: str | int) -> Json:
    if not isinstance(items, list) or not all(isinstance(one, dict) for one in items):
        return items
    return items[:how] if isinstance(how, int) else _LISTS[how](items)


def _how(how: str | int) -> str:
    return f"they are {how}" if isinstance(how, str) else f"they are cut to the first {how}"


@fault.request(
    "tools-changed",
    "CHAT-2",
    "The list of tools does not reach the template as it is",
    "Give the template every tool, in the order and the form of the request.",
    variants=each(*_LISTS),
    guess=lambda evidence: each(*_LISTS, max(len(evidence.chat["tools"] or ()) - 1, 2)),
    detail=_how,
    long=True,
)
def _tools_changed(data: Data, how: str | int) -> Data:
    return data | {"tools": _rearranged(data["tools"], how)}


@fault.request(
    "tool-calls-changed",
    "CHAT-2",
    "A message's tool calls do not reach the template as they are",
    "Give the template every call, in the order and the form of the request.",
    variants=each(*_LISTS),
    detail=_how,
)
def _calls_changed(data: Data, how: str) -> Data:
    for one in data["messages"]:
        if "tool_calls" in one:
            one["tool_calls"] = _rearranged(one["tool_calls"], how)
    return data


def _beside_calls(evidence: Evidence) -> list[Params]:
    return [(None,), ("",), *filled_in(evidence, "content-beside-calls-lost", [(HOLE,)])]


@fault.request(
    "content-beside-calls-lost",
    "CHAT-2",
    "The text of a message with tool calls is lost",
    "Keep both: an assistant may write text and call a tool in one message.",
    variants=each(""),
    guess=_beside_calls,
    detail=lambda content: f"it becomes {json.dumps(content)}",
)
def _content_beside_calls(data: Data, content: str | None) -> Data:
    for one in data["messages"]:
        one |= {"content": content} if one.get("tool_calls") else {}
    return data


JSON_STYLES: dict[str, Callable[[Json], str]] = {
    "JSON": lambda value: json.dumps(value, ensure_ascii=False),
    "JSON in ASCII": json.dumps,
    "compact JSON": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    "compact JSON in ASCII": lambda value: json.dumps(value, separators=(",", ":")),
    "Python's repr": repr,
}


@fault.request(
    "arguments-given-as-string",
    "CHAT-2",
    "A call's arguments reach the template as a string",
    "Parse the string of an OpenAI request; templates expect an object.",
    variants=each(*JSON_STYLES),
    detail="in {0}",
)
def _arguments_as_string(data: Data, style: str) -> Data:
    for function in places.objects_in(data, "a tool call's function"):
        if isinstance(function.get("arguments"), dict):
            function["arguments"] = JSON_STYLES[style](function["arguments"])
    return data


@fault.request(
    "argument-values-made-strings",
    "CHAT-2",
    "Each argument that is not a string is turned into one",
    "Keep the type of each JSON value.",
    variants=each(*JSON_STYLES),
    detail="in {0}",
)
def _values_as_strings(data: Data, style: str) -> Data:
    def written(one: Data) -> Data:
        return {k: v if isinstance(v, str) else JSON_STYLES[style](v) for k, v in one.items()}

    return places.mapped(data, "the top of tool arguments", dict, written)


_PARSED = {"any JSON": (object,), "objects and lists": (dict, list), "numbers": (int, float)}


@fault.request(
    "strings-parsed-as-json",
    "CHAT-2",
    "A string that spells JSON is parsed",
    "Keep the type of each JSON value.",
    variants=[
        *product(("tool messages", "tool arguments", "message content"), _PARSED, [None]),
        *product(["tool messages"], [*_PARSED][:2], [*JSON_STYLES][:4]),
    ],
    detail=lambda place, kinds, style: (
        f"{kinds} in {place}" + f", and written as {style}" * bool(style)
    ),
)
def _strings_parsed(data: Data, place: str, kinds: str, style: str | None) -> Data:
    def parsed(text: str) -> Json:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), _PARSED[kinds]):
                return JSON_STYLES[style](value) if style else value
        return text

    return places.mapped(data, place, str, parsed)


@fault.request(
    "tool-results-reordered",
    "CHAT-2",
    "Tool results are put in another order",
    "Give the template the messages in the order of the request.",
    variants=each("that of their calls", "that of their ids"),
    detail="{0}",
)
def _results_reordered(data: Data, order: str) -> Data:
    messages, start = data["messages"], 0
    ids = [str(one.get("id")) for one in places.objects_in(data, "a tool call")]

    def rank(one: Data) -> Json:
        id = str(one.get("tool_call_id"))
        return id if order == "that of their ids" else [*ids, id].index(id)

    for at, one in enumerate([*messages, Data()]):
        if one.get("role") != "tool":
            messages[start:at], start = sorted(messages[start:at], key=rank), at + 1
    return data
