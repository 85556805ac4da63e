"""Turn a file's bytes into text and JSON, within documented limits, or say why not."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokspec.impl.errors import LoadError, brief

MAX_FILE_BYTES = 256 << 20
MAX_TOKENS = 4_000_000
MAX_MERGES = 8_000_000
MAX_NESTING = 32
MAX_STEPS = 1_000
UTF8_WITH_BOM = "UTF-8 with a BOM"

SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TRAILING_COMMA = re.compile(r",\s*[\]}]")
_POWERS_OF_TEN = [float(f"1e{power}") for power in range(309)]
_U64 = 1 << 64


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise LoadError(
                f"it holds {size:,} bytes and a tokenizer file may hold {MAX_FILE_BYTES:,}; "
                "name the tokenizer, not the weights"
            )
        return file.read(size)


def unusual_encoding(path: Path) -> str | None:
    """Name a text file's encoding, unless it is plain UTF-8."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(8))
    return {"utf-8": None, "utf-8-sig": UTF8_WITH_BOM}.get(encoding, encoding.upper())


def to_text(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        name = encoding.removesuffix("-sig").upper()
        if error.end >= len(error.object) and "invalid start" not in error.reason:
            raise LoadError(
                f"it ends in the middle of a {name} character, so it was cut short; "
                "download it again"
            ) from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoadError(
            f"line {line} is not {name} (byte 0x{error.object[error.start]:02X}); "
            "save the file as UTF-8"
        ) from None


def read_text(path: Path) -> str:
    return to_text(read_bytes(path))


def parse_json(text: str) -> Any:
    """Parse JSON as tokenizers does, down to the last bit of a score."""
    with explaining_json(text, what="a tokenizer", redo="download"):
        value = json.loads(text, parse_float=serde_float, parse_constant=_refuse_constant)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    return value


@contextmanager
def explaining_json(text: str, *, what: str, redo: str) -> Iterator[None]:
    """Turn what goes wrong in parsing `text` into a `LoadError` that says how to mend it."""
    try:
        yield
    except json.JSONDecodeError as error:
        if _TRAILING_COMMA.match(text, max(text.rfind(",", 0, error.pos + 1), 0)):
            advice = "remove the comma after the last item"
        elif text.startswith(("```", "//", "/*"), error.pos):
            advice = "remove the comment or the Markdown fence"
        elif error.pos >= len(text.rstrip()) - 5 or error.msg.startswith("Unterminated"):
            advice = f"it may have been cut short, so {redo} it again"
        else:
            advice = f"mend the text at {brief(text[error.pos : error.pos + 20])}"
        raise LoadError(
            f"it is not valid JSON at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}); {advice}"
        ) from None
    except UnicodeEncodeError as error:
        point = ord(error.object[error.start])
        raise LoadError(f"it holds the lone surrogate \\u{point:04x}, which is not text") from None
    except RecursionError:
        raise LoadError(f"its JSON nests too deeply to be {what}") from None
    except ValueError:
        raise LoadError("it holds a number with thousands of digits") from None


def _refuse_constant(name: str) -> float:
    raise LoadError(f"it holds {name}, which is not a JSON number; write a finite one")


def serde_float(spelling: str) -> float:
    """Return the float that serde_json reads: 64 bits of digits, scaled by a power of ten.

    That rounds twice, so a quarter of a real vocabulary's scores come out one bit away from the
    nearest float, which is enough to settle a tie the other way (JSON-1).
    """
    whole, _, fraction = spelling.partition(".")
    if len(spelling) <= 20 and fraction.isdigit():
        return int(whole + fraction) / _POWERS_OF_TEN[len(fraction)]
    mantissa, _, power = spelling.lower().lstrip("-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    significand, exponent = int(whole + fraction), int(power or 0) - len(fraction)
    while significand >= _U64:
        significand, exponent = significand // 10, exponent + 1
    value = float(significand)
    while value and exponent < -308:
        value, exponent = value / 1e308, exponent + 308
    if value and (exponent > 308 or (exponent > 0 and value * 10.0**exponent == float("inf"))):
        raise LoadError(f"the number {brief(spelling)} is too large for a float")
    if value:
        scale = _POWERS_OF_TEN[abs(exponent)]
        value = value * scale if exponent >= 0 else value / scale
    return -value if spelling.startswith("-") else value


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LoadError(f"it has {count:,} {what}, and the limit is {limit:,}")
