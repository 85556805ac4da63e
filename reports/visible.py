"""Make any text safe to show and impossible to misread.

What these functions return holds no control, bidi or invisible character and no lone surrogate,
so it can be written as UTF-8, as XML and to a terminal. Markup is left for each view to escape.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

_SHORT = {"\t": "\\t", "\n": "\\n", "\r": "\\r"}
# Letters and symbols by category, yet drawn as nothing or as a blank; then marks that are, too.
_BLANK = frozenset(
    "\u115f\u1160\u2800\u3164\uffa0\ufffc\U0001d159\u034f\u17b4\u17b5\u180b\u180c\u180d\u180f"
) | frozenset(map(chr, [*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]))
# Not marks, yet drawn as one shape with a neighbour: jamo, flag halves and skin tones.
_JOINING = (
    (0x1100, 0x11FF),
    (0xA960, 0xA97F),
    (0xD7B0, 0xD7FF),
    (0x1F1E6, 0x1F1FF),
    (0x1F3FB, 0x1F3FF),
)
_RUN = re.compile(r"(.)\1{15,}|(.{2,32}?)\2{7,}", re.DOTALL)
_TAIL_CHARACTERS = 24
_CONTROL_NAMES = dict(
    zip(
        [*range(0x20), 0x7F, 0x85],
        (
            "NULL,START OF HEADING,START OF TEXT,END OF TEXT,END OF TRANSMISSION,ENQUIRY,"
            "ACKNOWLEDGE,ALERT,BACKSPACE,TAB,LINE FEED,VERTICAL TAB,FORM FEED,CARRIAGE RETURN,"
            "SHIFT OUT,SHIFT IN,DATA LINK ESCAPE,DEVICE CONTROL ONE,DEVICE CONTROL TWO,"
            "DEVICE CONTROL THREE,DEVICE CONTROL FOUR,NEGATIVE ACKNOWLEDGE,SYNCHRONOUS IDLE,"
            "END OF TRANSMISSION BLOCK,CANCEL,END OF MEDIUM,SUBSTITUTE,ESCAPE,FILE SEPARATOR,"
            "GROUP SEPARATOR,RECORD SEPARATOR,UNIT SEPARATOR,DELETE,NEXT LINE"
        ).split(","),
        strict=True,
    )
)
_UNNAMED = {"Cc": "(control)", "Cs": "(lone surrogate)", "Co": "(private use)"}


def quote(text: str, *, limit: int | None = 400) -> str:
    """Return a Python expression for `text`, such as `'e\\u0301' + 'a' * 100000`.

    Past `limit` characters, a run counting as one repeat, the middle gives way to its length.
    """
    terms: list[str] = []
    start = at = 0
    budget = len(text) if limit is None else limit
    while at < len(text) and budget > 0:
        if run := _RUN.match(text, at):
            unit = run[1] or run[2]
            terms += [_literal(text[start:at])] if at > start else []
            terms.append(f"{_literal(unit)} * {len(run[0]) // len(unit)}")
            start = at = run.end()
            budget -= len(unit) + 8 * (limit is not None)
        else:
            at, budget = at + 1, budget - 1
    omitted = len(text) - at - _TAIL_CHARACTERS
    if omitted > _TAIL_CHARACTERS:
        terms += [_literal(text[start:at])] if at > start else []
        terms.append(f"...{omitted:,} more characters...")
        start = at + omitted
    if start < len(text) or not terms:
        terms.append(_literal(text[start:]))
    return " + ".join(terms)


def runs(text: str) -> Iterator[tuple[str, int]]:
    """Yield the parts of a text, each with how often it is repeated there."""
    start = 0
    for run in _RUN.finditer(text):
        unit = run[1] or run[2]
        yield from [(text[start : run.start()], 1)] * (run.start() > start)
        yield unit, len(run[0]) // len(unit)
        start = run.end()
    yield from [(text[start:], 1)] * (start < len(text))


def quote_bytes(data: bytes, *, limit: int = 64) -> str:
    """Return `data` quoted as text if it is whole UTF-8, and as a bytes literal if not."""
    try:
        return quote(data.decode(), limit=limit)
    except UnicodeDecodeError:
        return repr(data[:limit]) + (" + ..." if len(data) > limit else "")


def inert(text: str) -> str:
    """Return a message or a name as one line, escaping only what is unsafe or unseen."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(_escape(char) if _is_unsafe(char) else char for char in text)


def glyph(char: str) -> str:
    """Return one character as `quote` shows it."""
    return _escape(char) if _is_misleading(char) else char


def code_point(char: str) -> str:
    """Return the number of a character, such as `U+00E9`."""
    return f"U+{ord(char):04X}"


def name(char: str) -> str:
    """Return the Unicode name of a character, or in brackets what it is if it has none."""
    if known := unicodedata.name(char, "") or _CONTROL_NAMES.get(ord(char)):
        return known
    if ord(char) & 0xFFFE == 0xFFFE or 0xFDD0 <= ord(char) <= 0xFDEF:
        return "(noncharacter)"
    unnamed = f"(no name in Unicode {unicodedata.unidata_version.removesuffix('.0')})"
    return _UNNAMED.get(unicodedata.category(char), unnamed)


def notable_characters(text: str, limit: int) -> list[str]:
    """Return the first distinct characters of `text` that are not printable ASCII."""
    return list(islice((char for char in dict.fromkeys(text) if not " " <= char <= "~"), limit))


def _literal(text: str) -> str:
    mark = '"' if "'" in text and '"' not in text else "'"
    body = "".join("\\" + char if char in ("\\", mark) else glyph(char) for char in text)
    return mark + body + mark


def _escape(char: str) -> str:
    return _SHORT.get(char) or ascii(char)[1:-1]


def _is_unsafe(char: str) -> bool:
    return not char.isprintable() or char in _BLANK


@lru_cache(maxsize=4096)
def _is_misleading(char: str) -> bool:
    return (
        _is_unsafe(char)
        or unicodedata.category(char).startswith("M")
        # Right-to-left letters reorder the ids and quotation marks around them.
        or unicodedata.bidirectional(char) in ("R", "AL", "AN")
        # The Kelvin sign and its like cannot be told from what NFC makes of them.
        or not unicodedata.is_normalized("NFC", char)
        # A real U+FFFD must not pass for a character that the terminal could not show.
        or char == "\ufffd"
        or any(low <= ord(char) <= high for low, high in _JOINING)
    )
