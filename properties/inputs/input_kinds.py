"""The kinds of input that a user can accept, by name, as left unanswered."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from tokspec.impl.errors import UsageError, brief
from tokspec.oracles.engine import CAPABILITIES, Input, Mode
from tokspec.properties.model_context import ModelContext

LONGER_THAN = "longer-than-"
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")


def _bytes(context: ModelContext, input: Input) -> bytes:
    return input.encode() if isinstance(input, str) else context.bytes_of_ids(input)


def _has_added_token(context: ModelContext, input: Input) -> bool:
    if isinstance(input, str):
        return context.added_finder.search(input) is not None
    return not context.added_ids.isdisjoint(input)


def _is_ill_formed(data: bytes) -> bool:
    return data.decode(errors="replace").encode() != data


_BY_CONTENT: dict[str, Callable[[ModelContext, Input], bool]] = {
    "special-tokens": _has_added_token,
    "control-characters": lambda context, input: bool(_CONTROL.search(_bytes(context, input))),
    "invalid-utf8": lambda context, input: _is_ill_formed(_bytes(context, input)),
    "non-ascii": lambda context, input: not _bytes(context, input).isascii(),
}
NAMES = (*_BY_CONTENT, *(name for name in CAPABILITIES if name != "encode"))
"""Every kind but `longer-than-N`."""


def is_of_kind(context: ModelContext, kind: str, mode: Mode, input: Input) -> bool:
    if kind.startswith(LONGER_THAN):
        return len(input) > int(kind.removeprefix(LONGER_THAN))
    return _BY_CONTENT[kind](context, input) if kind in _BY_CONTENT else kind in mode.needs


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
