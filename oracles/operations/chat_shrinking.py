"""The smaller chats that a failing one is tried as: by structure first, and then by text."""

from collections.abc import Callable, Iterator
from functools import partial

from tokspec.impl.chat.record import Chat, Json, JsonPath, changed, walk
from tokspec.oracles.operations.chat_form import is_well_formed

Change = Callable[[Json], Json]
Edit = tuple[JsonPath, Change]
_KEYWORDS = ("role", "type")
_SHORT = 24
_FEW = 8


def simpler(chat: Chat) -> Iterator[Chat]:
    data = chat.data
    was_well_formed = is_well_formed(data)
    for path, change in edits(data):
        if is_well_formed(new := changed(data, path, change)) or not was_well_formed:
            yield Chat.of(new)


def edits(data: Json) -> Iterator[Edit]:
    """Yield changes that each make a chat smaller or plainer, the largest first."""
    nodes = sorted(walk(data), key=lambda node: len(node[0]))[1:]
    yield ("tools",), lambda _: None
    yield ("variables",), lambda _: {}
    for path, value in nodes:
        yield from ((path, change) for change in _smaller(path, value))
    yield ("add_generation_prompt",), lambda _: True
    for path, value in nodes:
        yield from ((path, change) for change in _plainer(path, value))
    for path, value in nodes:
        if isinstance(value, str) and path[-1] not in _KEYWORDS:
            yield from ((path, change) for change in _shorter(value))
        elif isinstance(value, dict) and _has_free_keys(path):
            for key in value:
                for new in (change(key) for change in (lambda _: "a", *_shorter(key))):
                    if new not in value:
                        yield path, partial(_renamed, key, new)


def _smaller(path: JsonPath, value: Json) -> Iterator[Change]:
    if isinstance(value, list) and len(value) > 1:
        yield from _slices(len(value))
    elif isinstance(value, dict):
        keys = [key for key in value if key != "content"]  # few templates can do without that
        if len(keys) > _FEW:
            yield from (partial(_without, half) for half in (keys[_FEW // 2 :], keys[::2]))
        yield from (partial(_without, [key]) for key in keys)


def _slices(length: int) -> Iterator[Change]:
    """Yield each of a few single items, then the sequence without ever smaller runs."""
    for at in dict.fromkeys([*range(min(length, _SHORT)), length - 1]):
        yield partial(lambda at, items: items[at : at + 1], at)
    size = length // 2
    while size:
        starts = range(0, length, size if size > 2 else 1)
        for at in starts if len(starts) <= _SHORT else (starts[0], length - size, length // 2):
            yield partial(lambda at, end, items: items[:at] + items[end:], at, at + size)
        size = size // 2 if size > 3 else size - 1


def _plainer(path: JsonPath, value: Json) -> Iterator[Change]:
    key = path[-1]
    if key in _KEYWORDS and isinstance(value, str):
        plainest = "user" if key == "role" else "string" if "properties" in path else value
        yield lambda _: plainest
    elif len(path) > 1 and value != "a":
        # A variable, or a field that only this template knows, keeps its type.
        if isinstance(value, str) or path[0] == "tools" or {"arguments", "content"} & {*path}:
            yield lambda _: "a"
        if isinstance(value, dict | list) and ("arguments" in path or "properties" in path):
            for inner in [*(value.values() if isinstance(value, dict) else value)][:_FEW]:
                yield partial(lambda inner, _: inner, inner)
        elif type(value) is float:
            rounded = (float(f"{value:.{digits}g}") for digits in range(1, 17))
            for new in (one for one in rounded if len(repr(one)) < len(repr(value))):
                yield partial(lambda new, _: new, new)


def _shorter(text: str) -> Iterator[Change]:
    if len(text) > _SHORT and text.strip("a "):
        yield lambda old: ("a " * len(old))[: len(old) - 1] + "a"
    if len(text) > 1:
        if len(text) > _SHORT:  # most faults in text take one unusual character
            odd = [c for c in dict.fromkeys(text) if not (c.isascii() and c.isalnum())]
            yield from (partial(lambda new, _: new, one) for one in odd[: 2 * _SHORT])
        yield from _slices(len(text))
    if len(text) <= _SHORT:
        for old in dict.fromkeys(text.replace("a", "")):
            yield partial(lambda old, whole: whole.replace(old, "a"), old)


def _has_free_keys(path: JsonPath) -> bool:
    return "arguments" in path or path[-1] == "properties"


def _without(keys: list[str], value: dict[str, Json]) -> dict[str, Json]:
    return {key: inner for key, inner in value.items() if key not in keys}


def _renamed(old: str, new: str, value: dict[str, Json]) -> dict[str, Json]:
    return {new if key == old else key: inner for key, inner in value.items()}
