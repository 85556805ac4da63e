"""Faults in the fields of messages and tools, as when a request is parsed into fixed types."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from operator import or_

from tokspec.impl.chat.record import Chat, Json
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.chat.jinja_port import KINDS
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.parts import (
    SCHEMAS,
    Data,
    call,
    calling,
    chat,
    result,
    tool,
    user,
    without,
)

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
    "a top-level parameter's schema": (_SCHEMA_KEYS, ("type", "description", "enum")),
    "a tool's parameters": (("type", "properties", "required"), ("type", "required", "properties")),
    "a message": (("role", "content"), ("role", "content", "name", "tool_calls", "tool_call_id")),
}
_KEYWORDS = {key: value for schema in reversed(SCHEMAS) for key, value in schema.items()}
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


def _fields_kept(evidence: Evidence) -> Iterator[Params]:
    """Ask which keys the engine keeps, in each place where one of them is dropped."""
    yield from _FIXED
    sample = chat(user(), calling(call()), result(), tools=[tool()])
    for place in dict.fromkeys(
        p for p, key in _fields(evidence) if evidence.fits("field-dropped", p, key)
    ):
        held = {
            key: value for one in places.objects_in(sample, place) for key, value in one.items()
        }
        tried: Data = {"extra": "Text"} | (
            _KEYWORDS if "schema" in place or "param" in place else {}
        )
        kept = [*held]
        for key, value in tried.items():
            probe = Chat.of(places.mapped(sample, place, dict, partial(or_, {key: value})))
            (is_dropped,) = evidence.test("field-dropped", (place, key), [probe])
            kept = [one for one in kept if one != key] + [key] * (not is_dropped)
        if "extra" not in kept:
            yield place, " ".join(kept)


@fault.request(
    "unknown-fields-dropped",
    "CHAT-2",
    "Only a fixed set of fields reaches the template",
    _AS_GIVEN,
    variants=_FIXED,
    guess=_fields_kept,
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


_TYPE_LISTS: dict[str, Callable[[list[Json]], Json]] = {
    "its first entry": lambda types: types[0],
    "its first entry that is not null": lambda types: next(
        (t for t in types if t != "null"), "null"
    ),
    "string": lambda types: "string",
}


@fault.request(
    "schema-type-list-lost",
    "CHAT-2",
    "A schema's list of types becomes one type",
    _AS_GIVEN,
    variants=each(*_TYPE_LISTS),
    detail="it becomes {0}",
)
def _type_list(data: Data, how: str) -> Data:
    for schema in places.objects_in(data, "a schema"):
        if isinstance(types := schema.get("type"), list) and types:
            schema["type"] = _TYPE_LISTS[how](types)
    return data


@fault.request(
    "tools-rebuilt",
    "CHAT-2",
    "Each tool is rebuilt from its name, description and parameters, in that order",
    _AS_GIVEN,
    variants=[*product(("null", "empty"), ("kept", "lost"))],
    detail="a missing one becomes {0}, and other fields are {1}",
)
def _tools_rebuilt(data: Data, missing: str, others: str) -> Data:
    defaults = {"name": "", "description": "", "parameters": {}}
    fields = dict.fromkeys(defaults) if missing == "null" else defaults

    def rebuilt(one: Json) -> Json:
        if not isinstance(function := one.get("function"), dict):
            return one
        kept = {key: value for key, value in function.items() if others == "kept" or key in fields}
        return {"type": "function", "function": fields | kept}

    return data | {"tools": data["tools"] and [*map(rebuilt, data["tools"])]}
