"""Faults at the boundary, where text enters the tokenizer."""

import html
import re
from collections.abc import Callable
from urllib.parse import unquote

from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode.ucd import WHITE_SPACE
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import FaultRegistry, each, fixed, id_list
from tokspec.properties.inputs import hard_strings

fault = FaultRegistry("input")

SPACES = {
    "Unicode whitespace": WHITE_SPACE,
    "Python's whitespace": WHITE_SPACE + "\x1c\x1d\x1e\x1f",
    "JavaScript's whitespace": WHITE_SPACE.replace("\x85", "\ufeff"),
    "ASCII whitespace": " \t\n\r\x0b\x0c",
    "spaces, tabs and line ends": " \t\n\r",
    "everything up to U+0020": "".join(map(chr, range(0x21))),
    "spaces and tabs": " \t",
    "spaces": " ",
    "line ends": "\r\n",
    "line feeds": "\n",
}
SIDES: dict[str, Callable[[str, str], str]] = {
    "both ends": str.strip,
    "the start": str.lstrip,
    "the end": str.rstrip,
}
AT_ENDS = [
    shape.replace("@", odd)
    for odd in (*hard_strings.WHITESPACE, *hard_strings.NEARLY_WHITESPACE, "\0", "\x01", "\r\n")
    for shape in ("@", "@a", "a@", "@@a", "a@@", "a@b")
]


@fault.text(
    "nul-ends-text",
    "IN-1",
    "The text ends at the first NUL",
    "Pass the length along with the bytes; U+0000 is an ordinary character.",
    probes=fixed("\0a", "a\0b", "ab\0cd\0ef", "a \0 b"),
)
def nul_ends_text(text: str) -> str:
    return text.partition("\0")[0]


@fault.text(
    "bom-dropped",
    "IN-1",
    "A leading U+FEFF is dropped",
    "Decode input as plain UTF-8; in the text to encode, U+FEFF is an ordinary character.",
    variants=each(1, 0),
    probes=fixed(*AT_ENDS, "\ufeff b", "\ufeff1", "\ufeffusing"),
)
def bom_dropped(text: str, only_one: int) -> str:
    return text.removeprefix("\ufeff") if only_one else text.lstrip("\ufeff")


@fault.text(
    "text-trimmed",
    "IN-2",
    "Whitespace is trimmed from the text",
    "Encode the text as it is given; whitespace at its ends has tokens.",
    variants=[(side, spaces) for side in SIDES for spaces in SPACES],
    probes=fixed(*AT_ENDS),
    detail="{1}, at {0}",
)
def text_trimmed(text: str, side: str, spaces: str) -> str:
    return SIDES[side](text, SPACES[spaces])


@fault.text(
    "last-newline-dropped",
    "IN-2",
    "One line end is dropped from the end of the text",
    "Do not read the text as a line.",
    variants=each(r"\n\Z", r"\r?\n\Z", r"(\r\n|\r|\n)\Z"),
    probes=fixed(*AT_ENDS),
)
def last_newline_dropped(text: str, pattern: str) -> str:
    return re.sub(pattern, "", text)


@fault.text(
    "blank-text-dropped",
    "IN-2",
    "Text that is all whitespace gets no ids",
    "Only the empty text has no ids.",
    variants=each(*list(SPACES)[:4]),
    probes=fixed(*AT_ENDS),
)
def blank_text_dropped(text: str, spaces: str) -> str:
    return text if text.strip(SPACES[spaces]) else ""


@fault.text(
    "newlines-translated",
    "IN-2",
    "Line ends are translated",
    "Read and pass text in binary mode: CR and LF have tokens of their own.",
    variants=[(r"\r\n", "\n"), (r"\r\n?", "\n"), (r"\n", "\r\n"), (r"\r?\n", "\r\n")],
    probes=fixed(*AT_ENDS, "a\r\r\nb", "a\n\rb"),
    detail="{0} becomes {1!r}",
)
def newlines_translated(text: str, pattern: str, new: str) -> str:
    return re.sub(pattern, new, text)


@fault.text(
    "lines-encoded-apart",
    "IN-2",
    "The text is encoded line by line",
    "Encode the whole text at once: pieces and tokens reach across line ends.",
    variants=each(r"(?<=\n)", r"(\n)", r"(?<=[\n\x0b\x0c\x1c-\x1e\x85\u2028\u2029])|(?<=\r)(?!\n)"),
    probes=fixed(*AT_ENDS, "a.\n\n\nb", "a\n\n  b", "a \n b"),
)
def lines_encoded_apart(text: str, pattern: str) -> list[str]:
    return re.split(pattern, text)


_UNESCAPES: dict[str, Callable[[str], str]] = {
    "backslash escapes": lambda text: re.sub(
        r"\\([ntr\\'\"])",
        lambda found: {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1]),
        text,
    ),
    "HTML entities": html.unescape,
    "percent escapes": unquote,
}


@fault.text(
    "escapes-expanded",
    "IN-2",
    "Escapes in the text are expanded",
    "Unescape once, where the text is read, and never in the tokenizer.",
    variants=each(*_UNESCAPES),
    probes=fixed(*hard_strings.RESERVED),
    detail="{0}",
)
def escapes_expanded(text: str, kind: str) -> str:
    return _UNESCAPES[kind](text)


@fault.text(
    "wrong-input-encoding",
    "IN-1",
    "UTF-8 input is read in another encoding",
    "Name UTF-8 wherever bytes become text; do not rely on the platform's default.",
    variants=each("latin-1", "cp1252", "ascii"),
    detail="as {0}",
)
def wrong_input_encoding(text: str, encoding: str) -> str:
    return text.encode().decode(encoding, "replace")


@fault.text(
    "surrogate-pairs-broken",
    "IN-1",
    "A character above U+FFFF is taken as two UTF-16 units",
    "Walk the text by code point, and convert it to UTF-8 as a whole.",
    variants=each("\ufffd\ufffd", "??"),
    detail="it becomes {0!r}",
)
def surrogate_pairs_broken(text: str, halves: str) -> str:
    return re.sub("[\U00010000-\U0010ffff]", halves, text)


@fault.encode(
    "empty-text-mishandled",
    "IN-2",
    "The empty text does not give an empty list",
    "The empty text has no pieces, so it gets no prefix space and no ids but the template's.",
    variants=each((0,), None),
    guess=lambda found: each(tuple(id_list(found.actual)) or None) if not found.text else [],
)
def empty_text_mishandled(
    inner: Tokenizer, text: str, parse: bool, add: bool, ids: tuple[int, ...] | None
) -> list[int]:
    if text:
        return inner.encode(text, parse, add)
    if ids is None:
        raise EncodeError("the text is empty")
    return inner.definition.template.apply(list(ids)) if add else list(ids)


@fault.text(
    "input-truncated",
    "IN-2",
    "Long text is cut short",
    "Size buffers from the input, and leave truncation to the caller.",
    variants=[(65_535, "bytes"), (10_000, "characters")],
    guess=lengths.guesses,
    probes=lengths.probes,
    detail="after {0:,} {1}",
    long=True,
)
def input_truncated(text: str, length: int, unit: str) -> str:
    return lengths.head(text, length, unit)


_BREAKS = ["", "before a space", "after a space", "after a line end"]


@fault.text(
    "input-chunked",
    "IN-2",
    "Long text is encoded in chunks",
    "Encode the whole text at once, or cut it only where the split pattern does.",
    variants=[(4096, "characters", ""), (65_536, "bytes", ""), (1000, "characters", _BREAKS[3])],
    guess=lambda found: [(*limit, at) for at in _BREAKS for limit in lengths.guesses(found)],
    probes=lengths.probes,
    detail=lambda length, unit, at: f"of up to {length:,} {unit}" + (at and f", cut {at}"),
    long=True,
)
def input_chunked(text: str, length: int, unit: str, at: str) -> list[str]:
    chunks, done = [], 0
    while done < len(text):
        chunk = lengths.head(text[done : done + length], length, unit)
        if at and done + len(chunk) < len(text):
            end = chunk.rfind(" " if "space" in at else "\n") + at.startswith("after")
            chunk = chunk[:end] if end > 0 else chunk
        chunks.append(chunk)
        done += len(chunk)
    return chunks
