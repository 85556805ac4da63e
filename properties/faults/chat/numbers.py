"""Faults in how numbers are read from a request and written into a prompt."""

import ctypes
import math
import re
from collections.abc import Callable
from decimal import Decimal
from itertools import product
from typing import Any

from tokspec.impl.models.unigram import float32
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.chat.jinja_port import JinjaPort
from tokspec.properties.faults.chat.printing import override_printing
from tokspec.properties.faults.registry import each
from tokspec.properties.inputs.chats.parts import Data

_KEEP = "Keep integers and floats apart, and integers at any size, from the request to the prompt."
_WRITE = "Write a float as Python's repr does: the fewest digits that read back as the same number."
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+))')
_LARGEST_PLAIN = 1e21
"""From here on, JavaScript writes an exponent."""


def _whole(number: float) -> int | float:
    is_plain = abs(number) < _LARGEST_PLAIN and number.is_integer()
    return int(Decimal(repr(number))) if is_plain else number


@fault.request(
    "whole-floats-become-integers",
    "CHAT-2",
    "A float without a fraction becomes an integer, as 1.0 does in JavaScript",
    _KEEP,
    variants=[*product(places.VALUES, (False, True))],
    detail=lambda place, exact: f"in {place}" + ", however large" * exact,
)
def _whole_floats(data: Data, place: str, however_large: bool) -> Data:
    def change(number: float) -> int | float:
        return int(number) if however_large and number.is_integer() else _whole(number)

    return places.mapped(data, place, float, change)


@fault.request(
    "integers-become-floats",
    "CHAT-2",
    "An integer becomes a float",
    _KEEP,
    variants=[*product(places.VALUES, (0, 2**31, 2**53, 2**63, 2**64))],
    detail=lambda place, least: f"in {place}" + f", from {least} on" * bool(least),
)
def _integers_as_floats(data: Data, place: str, least: int) -> Data:
    def change(number: int) -> int | float:
        fits = -min(least, 2**63) <= number < least or abs(number) > 10**308
        return number if fits else float(number)

    return places.mapped(data, place, int, change)


_INTEGERS: dict[str, Callable[[int], int | float]] = {
    "rounded to a double, as in JavaScript": lambda n: _whole(float(n)) if abs(n) < 10**308 else n,
    "rounded to a double": lambda n: int(float(n)) if abs(n) < 10**308 else n,
    "wrapped at 32 bits": lambda n: ctypes.c_int32(n).value,
    "wrapped at 64 bits": lambda n: ctypes.c_int64(n).value,
    "clamped to 32 bits": lambda n: max(-(2**31), min(n, 2**31 - 1)),
    "clamped to 64 bits": lambda n: max(-(2**63), min(n, 2**63 - 1)),
}


@fault.request(
    "large-integers-changed",
    "CHAT-2",
    "A large integer becomes another number",
    _KEEP,
    variants=[*product(places.VALUES, _INTEGERS)],
    detail="in {0} it is {1}",
)
def _large_integers(data: Data, place: str, how: str) -> Data:
    return places.mapped(data, place, int, _INTEGERS[how])


def _single(number: float) -> float:
    return float32(number) if abs(number) < 3.4e38 else number


def _shortest_single(number: float) -> float:
    spelled = (float(f"{_single(number):.{digits}g}") for digits in range(1, 18))
    return next((one for one in spelled if _single(one) == _single(number)), number)


def _pointed(text: str) -> str:
    return text if re.search("[.eE]", text) else text + ".0"


def _significant(digits: int, finish: Callable[[str], str] = str) -> Callable[[float], str]:
    return lambda number: finish(f"{number:.{digits}g}")


_ROUNDINGS: dict[str, Callable[[float], str]] = {
    **{f"{n} significant digits, as by %g": _significant(n) for n in (6, 15, 17)},
    **{
        f"{n} significant digits": _significant(n, lambda s: repr(float(s))) for n in (6, 7, 10, 15)
    },
    "6 significant digits, with a point": _significant(6, _pointed),
    "6 decimals": "{:f}".format,
    "6 decimals, less trailing zeros": lambda x: re.sub(r"(?<=\d)0+$", "", f"{x:f}"),
    "single precision": lambda x: repr(_shortest_single(x)),
    "single precision, written as a double": lambda x: repr(_single(x)),
}


def _notation(low: int, high: int, exponent: str, point: bool = False) -> Callable[[float], str]:
    """Return a writer that has no exponent for powers of ten from `low` to below `high`."""

    def write(number: float) -> str:
        exact = Decimal(repr(number))
        if not number or low <= exact.adjusted() < high:
            return _pointed(f"{exact:f}")
        digits = f"{exact.normalize():e}".partition("e")[0]
        return (_pointed(digits) if point else digits) + exponent.format(exact.adjusted())

    return write


_NOTATIONS = {
    "JavaScript, with 1e-7 and 1e+21": _notation(-6, 21, "e{:+d}"),
    "serde_json, with 1e-7 and 1e+16": _notation(-5, 16, "e{:+d}"),
    "Ryu, with 1e-7 and 1e16": _notation(-5, 16, "e{:d}"),
    "Rust's Debug, with 1e-5 and 1e16": _notation(-4, 16, "e{:d}"),
    "Rust's Display, with no exponent": _notation(-400, 400, ""),
    "Python, but with no exponent for small ones": _notation(-400, 16, "e{:+03d}"),
    "Python, but with exponents of one digit": _notation(-4, 16, "e{:+d}"),
    "Go, with 1e-07 and 1e+21": _notation(-4, 21, "e{:+03d}"),
    "nlohmann/json, with 1e-05 and 1e+15": _notation(-4, 15, "e{:+03d}"),
    "Java, with 1.0E-4 and 1.0E7": _notation(-3, 7, "E{:d}", point=True),
}
_WRITERS = _ROUNDINGS | _NOTATIONS


def _in_json(port: JinjaPort, style: str) -> None:
    @port.override("filter tojson")
    def _(real: Callable[..., str], *args: Any, **kwargs: Any) -> str:
        return _JSON_TOKEN.sub(
            lambda found: _WRITERS[style](float(found[1])) if found[1] else found[0],
            real(*args, **kwargs),
        )


def _printed(port: JinjaPort, style: str) -> None:
    override_printing(
        port, lambda x: _WRITERS[style](x) if type(x) is float and math.isfinite(x) else x
    )


@fault.jinja(
    "tojson-rounds-floats",
    "CHAT-6",
    "Floats are rounded in the output of tojson",
    _WRITE,
    variants=each(*_ROUNDINGS),
    detail="to {0}",
)
def _json_rounded(port: JinjaPort, style: str) -> None:
    _in_json(port, style)


@fault.jinja(
    "tojson-float-notation",
    "CHAT-6",
    "tojson writes large or small floats in another notation",
    _WRITE,
    variants=each(*_NOTATIONS),
    detail="that of {0}",
)
def _json_notation(port: JinjaPort, style: str) -> None:
    _in_json(port, style)


@fault.jinja(
    "printed-floats-rounded",
    "CHAT-4",
    "Floats are rounded where they are printed",
    _WRITE,
    variants=each(*_ROUNDINGS),
    detail="to {0}",
)
def _printed_rounded(port: JinjaPort, style: str) -> None:
    _printed(port, style)


@fault.jinja(
    "printed-float-notation",
    "CHAT-4",
    "Large or small floats are printed in another notation",
    _WRITE,
    variants=each(*_NOTATIONS),
    detail="that of {0}",
)
def _printed_notation(port: JinjaPort, style: str) -> None:
    _printed(port, style)
