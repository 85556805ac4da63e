"""Faults that change the text in a chat on its way to the template."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import product

from tokspec.impl.chat.record import walk
from tokspec.properties.cases import differing_parts, first_difference
from tokspec.properties.faults.chat import places
from tokspec.properties.faults.chat.altered import fault
from tokspec.properties.faults.registry import Evidence, Params
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.model_context import ModelContext

_UNTOUCHED = "Pass text through untouched; the template trims or escapes what it wants to."
_UNICODE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
WHITESPACE: dict[str, str | None] = {
    "Python's whitespace": None,
    "ASCII whitespace": " \t\n\v\f\r",
    "Unicode's White_Space": _UNICODE,
    "JavaScript's whitespace": _UNICODE.replace("\x85", "\ufeff"),
    "spaces, tabs and line breaks": " \t\n\r",
    "all characters up to U+0020": "".join(map(chr, range(0x21))),
    "spaces and tabs": " \t",
    "line breaks": "\r\n",
    "line feeds": "\n",
    "spaces": " ",
}
"""What one language or another trims."""
SIDES = {"both ends": str.strip, "the start": str.lstrip, "the end": str.rstrip}
LENGTHS: dict[str, Callable[[str], int]] = {
    "characters": len,
    "bytes": lambda text: len(text.encode()),
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
}
Change = Callable[[str], str]


def _strings(evidence: Evidence) -> list[str]:
    return [*dict.fromkeys(one for _, one in walk(evidence.chat) if isinstance(one, str))]


def _where_it_shows(evidence: Evidence, changes: dict[Params, Change]) -> Iterator[Params]:
    """Yield each change with each place in which it alters a string of the chat."""
    for place in places.TEXTS:
        texts = [one for one in places.found_in(evidence.chat, place) if isinstance(one, str)]
        for params, change in changes.items():
            yield from [(place, *params)] * any(change(text) != text for text in texts)


def _trimming(side: str, what: str) -> Change:
    return lambda text: SIDES[side](text, WHITESPACE[what])


@fault.request(
    "chat-text-trimmed",
    "CHAT-2",
    "Whitespace is trimmed from text in the chat",
    _UNTOUCHED,
    variants=[("message content", "both ends", "Python's whitespace")],
    guess=lambda evidence: _where_it_shows(
        evidence, {params: _trimming(*params) for params in product(SIDES, WHITESPACE)}
    ),
    detail="in {0}, at {1}: {2}",
)
def _trimmed(data: Data, place: str, side: str, what: str) -> Data:
    return places.mapped(data, place, str, _trimming(side, what))


def _replacing(pattern: str, new: str) -> Change:
    return lambda text: re.sub(pattern, new, text)


def _normalizing(form: str) -> Change:
    return lambda text: unicodedata.normalize(form, text)  # type: ignore[arg-type]


def _without_category(*names: str) -> Change:
    return lambda text: "".join(
        c for c in text if c in "\t\n\r" or unicodedata.category(c) not in names
    )


_ASTRAL = "[\U00010000-\U0010ffff]"
CHANGES: dict[str, Change] = {
    "CRLF becomes LF": _replacing("\r\n", "\n"),
    "CRLF and CR become LF": _replacing("\r\n?", "\n"),
    "CR is dropped": _replacing("\r", ""),
    "LF becomes CRLF": _replacing("\r?\n", "\r\n"),
    "line breaks become spaces": _replacing("\n", " "),
    "every kind of line break becomes LF": lambda text: "\n".join((text + "a").splitlines())[:-1],
    **{
        f"it is normalized to {form}": _normalizing(form) for form in ("NFC", "NFKC", "NFD", "NFKD")
    },
    "it ends at a NUL": lambda text: text.partition("\0")[0],
    "NUL is dropped": _replacing("\0", ""),
    "C0 controls are dropped": _replacing("[\0-\b\v\f\x0e-\x1f]", ""),
    "ASCII controls are dropped": _replacing("[\0-\b\v\f\x0e-\x1f\x7f]", ""),
    "control characters are dropped": _without_category("Cc"),
    "format characters are dropped": _without_category("Cf"),
    "control and format characters are dropped": _without_category("Cc", "Cf"),
    "zero-width characters are dropped": _replacing("[\u200b-\u200d\u2060\ufeff]", ""),
    "a leading U+FEFF is dropped": lambda text: text.removeprefix("\ufeff"),
    "characters beyond U+FFFF are dropped": _replacing(_ASTRAL, ""),
    "each half of a surrogate pair becomes U+FFFD": _replacing(_ASTRAL, "\ufffd\ufffd"),
    "characters beyond U+FFFF become U+FFFD": _replacing(_ASTRAL, "\ufffd"),
    "non-ASCII characters become ?": _replacing("[^\0-\x7f]", "?"),
    "non-ASCII characters are dropped": _replacing("[^\0-\x7f]", ""),
    "UTF-8 is read as Latin-1": lambda text: text.encode().decode("latin-1"),
    "<, > and & are escaped for HTML": lambda text: html.escape(text, quote=False),
    "it is escaped for HTML": html.escape,
    "HTML entities are decoded": html.unescape,
    "it is escaped for JSON": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "a backslash and n become a line break": lambda text: text.replace("\\n", "\n"),
    "runs of spaces become one": _replacing(" +", " "),
    "runs of whitespace become one space": lambda text: " ".join(text.split()),
    "runs of blank lines become one": _replacing("\n{3,}", "\n\n"),
    "spaces at the end of a line are dropped": _replacing("(?m)[ \t]+$", ""),
    "tabs become four spaces": _replacing("\t", "    "),
    "it is put in lower case": str.lower,
    "a think block is cut out": _replacing("(?s)<think>.*?</think>", ""),
    "a think block and the whitespace after it are cut out": _replacing(
        r"(?s)<think>.*?</think>\s*", ""
    ),
    "other characters than letters, digits, _ and - become _": _replacing("[^A-Za-z0-9_-]", "_"),
}


@fault.request(
    "chat-text-rewritten",
    "CHAT-2",
    "Text in the chat is rewritten",
    _UNTOUCHED,
    variants=[("message content", "CRLF becomes LF")],
    guess=lambda evidence: _where_it_shows(evidence, {(k,): v for k, v in CHANGES.items()}),
    detail="in {0}, {1}",
)
def _rewritten(data: Data, place: str, how: str) -> Data:
    return places.mapped(data, place, str, CHANGES[how])


def _marker_lists(context: ModelContext) -> list[str]:
    control = [token.content for token in context.added if token.special]
    every = [token.content for token in context.added]
    lists = (sorted(one, key=len, reverse=True) for one in (control, every) if one)
    return [*dict.fromkeys("|".join(map(re.escape, one)) for one in lists), r"<\|[^|<>]*\|>"]


@fault.request(
    "special-tokens-stripped",
    "CHAT-2",
    "Special tokens are taken out of the text of a chat",
    "Leave the text as it is, or refuse the request; the model then gets what was sent.",
    plant=lambda context: [("message content", one) for one in _marker_lists(context)],
    guess=lambda evidence: _where_it_shows(
        evidence, {(one,): _replacing(one, "") for one in _marker_lists(evidence.context)}
    ),
    detail="in {0}",
)
def _special_stripped(data: Data, place: str, pattern: str) -> Data:
    return places.mapped(data, place, str, _replacing(pattern, ""))


def _cutting(limit: int, unit: str) -> Change:
    encoding = "utf-32-le" if unit == "characters" else "utf-8" if unit == "bytes" else "utf-16-le"
    size = limit * len("a".encode(encoding))
    return lambda text: text.encode(encoding)[:size].decode(encoding, "ignore")


def _limits(evidence: Evidence) -> Iterator[Params]:
    longest = max(_strings(evidence), key=len)
    limits = {(length(longest) - 1, unit) for unit, length in LENGTHS.items() if len(longest) > 7}
    return _where_it_shows(evidence, {one: _cutting(*one) for one in sorted(limits, reverse=True)})


@fault.request(
    "chat-text-truncated",
    "CHAT-2",
    "Long text in the chat is cut short",
    "Send the whole text, and refuse a request that does not fit.",
    variants=[("message content", 4096, "characters")],
    guess=_limits,
    probes=lambda _, place, limit, unit: [
        parts.chat(parts.system(text), parts.user(text), parts.assistant(text), parts.user())
        for text in ("é" * limit, "😀" * limit, "a" * limit)
    ],
    detail="in {0}, after {1:,} {2}",
    long=True,
)
def _truncated(data: Data, place: str, limit: int, unit: str) -> Data:
    return places.mapped(data, place, str, _cutting(limit, unit))


def _replacements(evidence: Evidence) -> Iterator[Params]:
    expected, actual = evidence.expected_prompt, evidence.actual_prompt
    (old, new), start = differing_parts(expected, actual), first_difference(expected, actual)
    pairs = {
        (text, actual[at : at + len(text) + len(new) - len(old)])
        for text in _strings(evidence)
        if len(text) < 40 and text.strip("a")
        for at in range(max(start + len(old) - len(text), 0), start + 1)
        if expected.startswith(text, at)
    }
    changes: dict[Params, Change] = {
        pair: _replacing(re.escape(pair[0]), pair[1].replace("\\", r"\\"))
        for pair in sorted(pairs)
        if len(pair[1]) < 40
    }
    return _where_it_shows(evidence, changes)


@fault.request(
    "chat-text-replaced",
    "CHAT-2",
    "Some text in the chat is replaced",
    _UNTOUCHED,
    variants=[("message content", "\xa0", " ")],
    guess=_replacements,
    probes=lambda _, place, old, new: [
        draft
        for text in (old, f"x{old}y", f"{old} {old}")
        for draft in (
            parts.chat(parts.system(text), parts.user(text)),
            parts.tool_use({"k": text}, text),
        )
    ],
    detail="in {0}, {1!r} becomes {2!r}",
    narrow=True,
)
def _replaced(data: Data, place: str, old: str, new: str) -> Data:
    return places.mapped(data, place, str, lambda text: text.replace(old, new))
