"""Faults of the filter `tojson`. Those in its numbers are in `numbers.py`."""

import json
import re
from collections.abc import Callable
from itertools import product
from typing import Any

from tokspec.impl.chat.record import Json
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.chat.jinja_port import JinjaPort
from tokspec.properties.faults.registry import each

_FIX = "Write JSON as Python's json.dumps does with ensure_ascii off, and honour its arguments."
_ARGUMENTS = ("ensure_ascii", "indent", "separators", "sort_keys")
_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')
Options = dict[str, Any]


def _with_options(port: JinjaPort, change: Callable[[Options], Options]) -> None:
    @port.override("filter tojson")
    def _(real: Callable[..., str], value: Json, *args: Any, **kwargs: Any) -> str:
        return real(value, **change(dict(zip(_ARGUMENTS, args, strict=False)) | kwargs))


def _with_output(port: JinjaPort, change: Callable[[str], str], *, in_strings: bool) -> None:
    @port.override("filter tojson")
    def _(real: Callable[..., str], *args: Any, **kwargs: Any) -> str:
        pieces = _STRING.split(real(*args, **kwargs))
        pieces[in_strings::2] = map(change, pieces[in_strings::2])
        return "".join(pieces)


@fault.jinja(
    "tojson-escapes-non-ascii",
    "CHAT-6",
    "tojson escapes non-ASCII characters",
    _FIX,
    variants=each(False, True),
    detail=lambda always: "even with ensure_ascii=False" * always,
)
def _ascii(port: JinjaPort, always: bool) -> None:
    on = {"ensure_ascii": True}
    _with_options(port, lambda options: options | on if always else on | options)


def _escaping(characters: str, form: str = "\\u{:04x}") -> Callable[[str], str]:
    return lambda text: re.sub(f"[{characters}]", lambda found: form.format(ord(found[0])), text)


_HTML = {
    "<, >, & and '": _escaping("<>&'"),
    "<, > and &": _escaping("<>&"),
    "<, >, &, U+2028 and U+2029, as Go does": _escaping("<>&\u2028\u2029"),
    "<, >, &, ', =, U+2028 and U+2029, as Gson does": _escaping("<>&'=\u2028\u2029"),
    "<, >, &, ' and =": _escaping("<>&'="),
}


@fault.jinja(
    "tojson-escapes-html",
    "CHAT-6",
    "tojson escapes the characters of HTML",
    "Replace the engine's own tojson, which is made for web pages, with a plain JSON writer.",
    variants=each(*_HTML),
    detail="{0}",
)
def _html(port: JinjaPort, which: str) -> None:
    _with_output(port, _HTML[which], in_strings=True)


def _each_escape(change: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: re.sub(r"\\(?:u[0-9a-f]{4}|.)", lambda found: change(found[0]), text)


def _read(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))


def _in_long_form(letters: str) -> Callable[[str], str]:
    return _each_escape(lambda one: f"\\u{ord(_read(one)):04x}" if one[1] in letters else one)


def _left_raw(letters: str) -> Callable[[str], str]:
    return _each_escape(lambda one: _read(one) if one[1] in letters else one)


_ESCAPES: dict[str, Callable[[str], str]] = {
    "/ is escaped": lambda text: text.replace("/", "\\/"),
    "</ is escaped": lambda text: text.replace("</", "<\\/"),
    "U+2028 and U+2029 are escaped": _escaping("\u2028\u2029"),
    "U+007F is escaped": _escaping("\x7f"),
    "U+007F and C1 controls are escaped": _escaping("\x7f-\x9f"),
    "characters beyond U+FFFF are escaped": lambda text: re.sub(
        "[\U00010000-\U0010ffff]", lambda found: json.dumps(found[0])[1:-1], text
    ),
    "escapes are in upper case": _each_escape(lambda one: one[:2] + one[2:].upper()),
    "backspace and form feed have no short escape": _in_long_form("bf"),
    "no control character has a short escape": _in_long_form("bfnrt"),
    "rare control characters are not escaped": _left_raw("ubf"),
    "no control character is escaped": _left_raw("ubfnrt"),
    "backslashes are not escaped": _left_raw("\\"),
    "nothing is escaped": _left_raw('ubfnrt\\"'),
}


@fault.jinja(
    "tojson-escapes-differ",
    "CHAT-6",
    "tojson escapes other characters, or in another way",
    _FIX,
    variants=each(*_ESCAPES),
    detail="{0}",
)
def _escapes(port: JinjaPort, how: str) -> None:
    _with_output(port, _ESCAPES[how], in_strings=True)


@fault.jinja(
    "tojson-separators",
    "CHAT-6",
    "tojson puts other spaces around commas and colons",
    _FIX,
    variants=[
        (comma, colon, indented)
        for comma, colon in ((",", ":"), (", ", ":"), (",", ": "), (", ", " : "), (",", " : "))
        for indented in (False, True)
    ],
    detail=lambda comma, colon, indented: f"{comma!r} and {colon!r}" + ", also indented" * indented,
)
def _separators(port: JinjaPort, comma: str, colon: str, indented: bool) -> None:
    def change(options: Options) -> Options:
        applies = indented or options.get("indent") is None
        return {"separators": (comma, colon)} | options if applies else options

    _with_options(port, change)


@fault.jinja("tojson-sorts-keys", "CHAT-6", "tojson sorts the keys of objects", _FIX)
def _sorts_keys(port: JinjaPort) -> None:
    _with_options(port, lambda options: options | {"sort_keys": True})


@fault.jinja(
    "tojson-argument-ignored",
    "CHAT-6",
    "tojson ignores one of its arguments",
    _FIX,
    variants=each(*_ARGUMENTS),
    detail="{0}",
)
def _argument_ignored(port: JinjaPort, name: str) -> None:
    _with_options(port, lambda options: {k: v for k, v in options.items() if k != name})


@fault.jinja(
    "tojson-indent-wrong",
    "CHAT-6",
    "tojson indents otherwise than it is told",
    _FIX,
    variants=[(indent, always) for always in (False, True) for indent in (2, 4, "\t")],
    detail=lambda indent, always: f"by {indent!r}" + ", even unasked" * always,
)
def _indent(port: JinjaPort, indent: int | str, always: bool) -> None:
    _with_options(port, lambda o: o | {"indent": indent} if always or o.get("indent") else o)


_EMPTY_VALUES = {
    "{} becomes []": {"{}": "[]"},
    "[] becomes {}": {"[]": "{}"},
    "[] becomes null": {"[]": "null"},
    "{} becomes null": {"{}": "null"},
    "both get a space inside": {"{}": "{ }", "[]": "[ ]"},
}


@fault.jinja(
    "tojson-confuses-empty-values",
    "CHAT-6",
    "tojson writes an empty object or list as something else",
    _FIX,
    variants=[*product(_EMPTY_VALUES, (False, True))],
    detail=lambda how, indented: how + ", where it indents" * indented,
)
def _empty_values(port: JinjaPort, how: str, only_indented: bool) -> None:
    @port.override("filter tojson")
    def _(real: Callable[..., str], value: Json, *args: Any, **kwargs: Any) -> str:
        pieces = _STRING.split(real(value, *args, **kwargs))
        if not only_indented or kwargs.get("indent") is not None or args[1:]:
            for old, new in _EMPTY_VALUES[how].items():
                pieces[::2] = [piece.replace(old, new) for piece in pieces[::2]]
        return "".join(pieces)


@fault.jinja(
    "tojson-leaves-strings-bare",
    "CHAT-6",
    "tojson leaves a string as it is",
    "A string is written with quotes and escapes, like any other value.",
)
def _bare_strings(port: JinjaPort) -> None:
    @port.override("filter tojson")
    def _(real: Callable[..., str], value: Json, *args: Any, **kwargs: Any) -> str:
        return value if isinstance(value, str) else real(value, *args, **kwargs)
