"""Put any text into Markdown as text."""

import re

from tokspec.reports.visible import inert

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!]|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
# A backslash does not keep a forge from linking these, or from notifying the person named.
_LINKED = re.compile(r"(\S*(?:@|://|www\.|#\d|:[a-z_+]\w*:)\S*)", re.IGNORECASE)


def prose(text: str) -> str:
    parts = _LINKED.split(inert(text).strip())
    escaped = "".join(
        code(part) if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in enumerate(parts)
    )
    return _LIST_NUMBER.sub(r"\g<0>\\", escaped)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def cell(text: str) -> str:
    # In a table, a bar ends the cell even inside a code span.
    return code(inert(text)).replace("|", "\\|") if text.strip() else ""


def block(text: str, language: str = "text") -> str:
    """Return a fenced block. Each line of `text` must be inert."""
    fence = _ticks(text, 3)
    return f"{fence}{language if language.isalpha() else ''}\n{text}\n{fence}"
