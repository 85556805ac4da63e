"""The kinds of input that a user can accept, by name, as left unanswered."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from tokspec.impl.errors import UsageError, brief
from tokspec.oracles.operations import Input, Mode, capabilities
from tokspec.properties.model_context import ModelContext

LONGER_THAN = "longer-than-"
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")


def _has_content(context: ModelContext, kind: str, mode: Mode, input: Input) -> bool:
    if mode.takes_ids:
        data, has_added = context.bytes_of_ids(input), not context.added_ids.isdisjoint(input)
    else:
        text = mode.operation.text_of(context.reference, input) or ""
        data, has_added = text.encode(), context.added_finder.search(text) is not None
    return has_added if kind == "special-tokens" else _BY_BYTES[kind](data)


_BY_BYTES: dict[str, Callable[[bytes], bool]] = {
    "control-characters": lambda data: bool(_CONTROL.search(data)),
    "invalid-utf8": lambda data: data.decode(errors="replace").encode() != data,
    "non-ascii": lambda data: not data.isascii(),
}
_BY_CONTENT = ("special-tokens", *_BY_BYTES)
NAMES = (*_BY_CONTENT, *(name for name in capabilities() if name != "encode"))
"""Every kind but `longer-than-N`."""


def is_of_kind(context: ModelContext, kind: str, mode: Mode, input: Input) -> bool:
    if kind.startswith(LONGER_THAN):
        return mode.operation.size(input) > int(kind.removeprefix(LONGER_THAN))
    return _has_content(context, kind, mode, input) if kind in _BY_CONTENT else kind in mode.needs


def checked(kinds: Iterable[str]) -> tuple[str, ...]:
    """Return the names that a user gave, or refuse one that names no kind."""
    names = tuple(dict.fromkeys([kinds] if isinstance(kinds, str) else kinds))
    for name in names:
        if name not in NAMES and not re.fullmatch(LONGER_THAN + "[0-9]{1,9}", name):
            close = get_close_matches(name.lower(), NAMES, n=1)
            raise UsageError(
                f"{brief(name)} is not a kind of input"
                + (f" (did you mean {close[0]!r}?)" if close else "")
                + f"; the kinds are {', '.join(NAMES)} and {LONGER_THAN}N"
            )
    return names
