"""Faults in lists of tools, in calls and in their results."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import product

from tokspec.impl.chat.record import Json
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import HOLE, fault, filled_in
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.parts import (
    Data,
)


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
    for at, one in enumerate([*messages, Data()]):
        if one.get("role") != "tool":
            calls = messages[start - 1].get("tool_calls") if start else None
            ranks = {str(own.get("id")): number for number, own in enumerate(calls or ())}
            ids = [str(own.get("tool_call_id")) for own in messages[start:at]]
            if order == "that of their ids":
                ranks = {id: number for number, id in enumerate(sorted(ids))}
            if ranks.keys() >= {*ids}:
                pairs = sorted(zip(ids, messages[start:at], strict=True), key=lambda p: ranks[p[0]])
                messages[start:at] = [message for _, message in pairs]
            start = at + 1
    return data
