"""Faults in content that is a list of parts."""

from collections.abc import Callable
from itertools import product

from tokspec.impl.chat.record import Json
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.chat.messages import SEPARATORS
from tokspec.properties.faults.registry import each
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.parts import Data

_PARTS = (
    "dropping the others",
    "if all parts are text",
    "leaving out empty ones",
    "if there are some and all are text",
)


@fault.request(
    "content-parts-joined",
    "CHAT-2",
    "A list of content parts becomes one string",
    "Give the template the list as it came.",
    variants=[*product(SEPARATORS, _PARTS)],
    detail="its texts are joined with {0!r}, {1}",
)
def _parts_joined(data: Data, separator: str, how: str) -> Data:
    for one in data["messages"]:
        if isinstance(content := one.get("content"), list):
            texts = [part["text"] for part in _text_parts(content)]
            is_all_text = len(texts) == len(content) and (bool(texts) or how == _PARTS[1])
            if how not in (_PARTS[1], _PARTS[3]) or is_all_text:
                one["content"] = separator.join(t for t in texts if t or how != _PARTS[2])
    return data


def _text_parts(content: list[Json]) -> list[Data]:
    objects = (part for part in content if isinstance(part, dict) and part.get("type") == "text")
    return [part for part in objects if isinstance(part.get("text"), str)]


def _type(part: Json) -> str:
    return str(part.get("type")) if isinstance(part, dict) else ""


_PARTS_KEPT: dict[str, Callable[[list[Json]], Json]] = {
    "the text parts": _text_parts,
    "the first part": lambda content: content[:1],
    "the first text, as a string": lambda c: "".join(p["text"] for p in _text_parts(c)[:1]),
    "the last text, as a string": lambda c: "".join(p["text"] for p in _text_parts(c)[-1:]),
    "an empty string": lambda content: "",
    "the parts, with the images first": lambda c: sorted(c, key=lambda p: "image" not in _type(p)),
    "the parts, with the texts first": lambda c: sorted(c, key=lambda p: _type(p) != "text"),
    "the parts, with the texts last": lambda c: sorted(c, key=lambda p: _type(p) == "text"),
}


@fault.request(
    "content-parts-lost",
    "CHAT-2",
    "A list of content parts does not reach the template as it is",
    "Give the template the list as it came.",
    variants=each(*_PARTS_KEPT),
    detail="it gets {0}",
)
def _parts_lost(data: Data, kept: str) -> Data:
    for one in data["messages"]:
        if isinstance(one.get("content"), list):
            one["content"] = _PARTS_KEPT[kept](one["content"])
    return data


@fault.request(
    "content-made-parts",
    "CHAT-2",
    "A string of content becomes a list of one part",
    "Give the template the string as it came.",
)
def _made_parts(data: Data) -> Data:
    for one in data["messages"]:
        if isinstance(one.get("content"), str):
            one["content"] = parts.text_parts(one["content"])
    return data
