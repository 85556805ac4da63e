"""A fast version of `reference.decode` that does each token's share of the work once.

Most decoders begin with steps that treat every token by itself, and at most set the first apart.
What those make of an id is remembered. Only a step of exactly a known class is treated so.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.fast.memo import Memo, TextMemo
from tokspec.impl.stages import decoders
from tokspec.impl.stages.decoders import Decoder

_BY_TOKEN = (decoders.JoinWords, decoders.ReplaceEach, decoders.StripEach, decoders.Unmark)
# No text holds a surrogate, so these can stand for byte tokens, and for an empty token between.
_BYTE, _EMPTY = 0xDC00, "\udd00"
_BYTE_RUNS = re.compile(f"([\udc00-\udcff]+){_EMPTY}*|{_EMPTY}+")


class _Joining(NamedTuple):
    """The fast version of the first few steps that look at several tokens at once."""

    steps: int
    prepare: Callable[[str], Any]
    join: Callable[[list[Any]], list[str]]


class FastDecoder:
    """Decodes as `reference.decode` does, with a cache for each token."""

    def __init__(self, definition: Definition) -> None:
        self.definition, steps = definition, definition.decoders
        self.by_token = [*takewhile(lambda step: type(step) in _BY_TOKEN, steps)]
        replaced, self.prepare, self.join = _joining(steps[len(self.by_token) :])
        self.rest = steps[len(self.by_token) + replaced :]
        self.later = Memo[int, Any](lambda id: self._part(id, [""]))
        sets_first_apart = decoders.JoinWords, decoders.Unmark
        apart = any(isinstance(step, sets_first_apart) for step in self.by_token)
        self.first = Memo[int, Any](lambda id: self._part(id, [])) if apart else self.later

    def _part(self, id: int, before: list[str]) -> Any:
        tokens = before + reference.surfaces(self.definition, (id,), skip_special=False)
        for step in self.by_token:
            tokens = step.apply(tokens)
        return self.prepare(tokens[-1])

    def decode(self, ids: Iterable[int], skip_special: bool) -> str:
        ids, silent = tuple(ids), self.definition.silent
        for dropped in (silent, reference.skipped_ids(self.definition) if skip_special else None):
            if dropped and not dropped.isdisjoint(ids):
                ids = tuple(id for id in ids if id not in dropped)
        parts = [*map(self.later.__getitem__, ids)]
        if ids:
            parts[0] = self.first[ids[0]]
        tokens = self.join(parts)
        for step in self.rest:
            tokens = step.apply(tokens)
        return "".join(tokens)


def _joining(steps: Sequence[Decoder]) -> _Joining:
    step = steps[0] if steps else None
    if type(step) is decoders.ByteLevel:
        return _Joining(
            1,
            lambda token: step.to_bytes([token]),
            lambda parts: [decoders.to_text(b"".join(parts), step.ill_formed)],
        )
    if type(step) is decoders.ByteFallback and steps[1:2] == (decoders.Fuse(),):
        runs = TextMemo(lambda run: decoders.to_text(_bytes_of(run), step.ill_formed))

        def join(parts: list[str]) -> list[str]:
            text = "".join(parts)
            try:  # Python escapes a byte above 0x7F in the same way
                return [text.encode(errors="surrogateescape").decode()]
            except UnicodeError:
                return [_BYTE_RUNS.sub(lambda found: runs[found[1] or ""], text)]

        return _Joining(2, _marked, join)
    return _Joining(0, lambda token: token, lambda parts: parts)


def _marked(token: str) -> str:
    byte = decoders.byte_of(token)
    return (token or _EMPTY) if byte is None else chr(_BYTE + byte)


def _bytes_of(run: str) -> bytes:
    return run.encode("utf-16-le", "surrogatepass")[::2]
