"""Faults in the text that a template engine makes of a value that is not a string."""

import json
from collections.abc import Callable
from itertools import product
from typing import Any

from jinja2 import Undefined

from tokspec.impl.chat.record import Json
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.chat.jinja_port import JinjaPort
from tokspec.properties.faults.registry import each

_FIX = "Print values as Python's str does: None, True, False, ['a'] and {'a': 1}."
_WAYS = {"everywhere": ("print", "filter string", "filter trim"), "by {{ }} and ~": ("print",)}
_WAYS |= {"by the filter string": ("filter string",)}


def override_printing(
    port: JinjaPort, write: Callable[[Any], Any], way: str = "everywhere"
) -> None:
    """`write` returns the text of a value, or the value itself if it is printed rightly."""

    @port.override(*_WAYS[way])
    def _(real: Callable[..., Any], value: Any, *args: Any) -> Any:
        return real(write(value), *args)


def _described(what: str, way: str) -> str:
    return what + f", {way}" * (way != "everywhere")


@fault.jinja(
    "null-printed-otherwise",
    "CHAT-4",
    "Null is not printed as None",
    _FIX,
    variants=[*product(("", "null", "none", "nil", "<nil>"), _WAYS)],
    detail=lambda text, way: _described(f"but as {text or 'nothing'}", way),
)
def _null(port: JinjaPort, text: str, way: str) -> None:
    override_printing(port, lambda value: text if value is None else value, way)


@fault.jinja(
    "booleans-printed-otherwise",
    "CHAT-4",
    "Booleans are not printed as True and False",
    _FIX,
    variants=[*product(("true and false", "1 and 0"), _WAYS)],
    detail=lambda texts, way: _described(f"but as {texts}", way),
)
def _booleans(port: JinjaPort, texts: str, way: str) -> None:
    false, true = reversed(texts.split(" and "))
    override_printing(port, lambda v: (false, true)[v] if isinstance(v, bool) else v, way)


@fault.jinja(
    "undefined-printed",
    "CHAT-4",
    "An undefined value is printed as a word",
    "Print nothing for an undefined value.",
    variants=each("undefined", "None", "null", "<no value>"),
    detail="{0}",
)
def _undefined(port: JinjaPort, text: str) -> None:
    override_printing(port, lambda value: text if isinstance(value, Undefined) else value)


def _as_json(value: Json, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, **options)


def _as_javascript(value: Json) -> str:
    if isinstance(value, list):
        return ",".join("" if one is None else _as_javascript(one) for one in value)
    return "[object Object]" if isinstance(value, dict) else _as_json(value).strip('"')


def _with_leaves(value: Json, leaf: Callable[[Json], str]) -> str:
    if isinstance(value, dict):
        pairs = (f"{leaf(key)}: {_with_leaves(one, leaf)}" for key, one in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_with_leaves(one, leaf) for one in value) + "]"
    return leaf(value)


_CONTAINERS: dict[str, Callable[[Json], str]] = {
    "JSON": _as_json,
    "compact JSON": lambda value: _as_json(value, separators=(",", ":")),
    "JavaScript's toString does": _as_javascript,
    "Python does, but with double quotes": lambda value: _with_leaves(
        value, lambda one: _as_json(one) if isinstance(one, str) else repr(one)
    ),
    "Python does, but with no escapes": lambda value: _with_leaves(
        value, lambda one: f"'{one}'" if isinstance(one, str) else repr(one)
    ),
    "nothing": lambda value: "",
}


@fault.jinja(
    "containers-printed-otherwise",
    "CHAT-4",
    "Lists and objects are not printed as Python prints them",
    _FIX,
    variants=[*product(_CONTAINERS, _WAYS)],
    detail=lambda style, way: _described(f"but as {style}", way),
)
def _containers(port: JinjaPort, style: str, way: str) -> None:
    override_printing(
        port, lambda v: _CONTAINERS[style](v) if isinstance(v, list | dict) else v, way
    )


@fault.jinja(
    "output-escaped-for-html",
    "CHAT-4",
    "What the template prints is escaped for HTML",
    "Turn autoescaping off.",
)
def _autoescape(port: JinjaPort) -> None:
    port.settings["autoescape"] = True


@fault.jinja(
    "safe-text-joined-plainly",
    "CHAT-4",
    "Adding text to a value marked `safe` does not escape that text",
    "In Jinja2, + escapes the other side for HTML when one side is marked safe.",
)
def _safe_is_plain(port: JinjaPort) -> None:
    @port.override("filter safe")
    def _(real: Callable[..., Any], value: Any) -> str:
        return str(value)
