"""The three kinds of BPE: by a merge list, by the ranks of tokens, and by their scores."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from tokspec.impl.errors import EncodeError
from tokspec.impl.models.base import Model
from tokspec.impl.models.merging import Merge
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import Finder
from tokspec.spec import implements

Pair = tuple[str, str]


@dataclass(frozen=True)
class MergeBpe(Model):
    """BPE that joins the pairs of a merge list, in the list's order."""

    kind: ClassVar[str] = "BPE by merges"
    clause: ClassVar[str] = "BPE-2"
    merges: Mapping[Pair, int] = field(repr=False)
    ignore_merges: bool = False
    byte_fallback: bool = False
    fuse_unk: bool = False
    prefix: str = ""
    suffix: str = ""

    @implements("BPE-3")
    def encode(self, piece: str, merge: Merge) -> list[int]:
        ids = self.ids
        if self.ignore_merges and piece in ids:
            return [ids[piece]]
        parts = merge(self.symbols(piece), self)
        try:
            return [ids[part] for part in parts]
        except KeyError:
            # Only a GGUF can hold a merge whose result has no id (GGUF-5).
            return [ids[c] for part in parts for c in ([part] if part in ids else part) if c in ids]

    @implements("BPE-1", "BPE-4", "BPE-6")
    def symbols(self, piece: str) -> list[str]:
        """Return the parts that merging starts from."""
        symbols = list(piece)
        if self.prefix:
            symbols[1:] = [self.prefix + symbol for symbol in symbols[1:]]
        symbols[-1] += self.suffix
        if all(map(self.ids.__contains__, symbols)):
            return symbols
        known: list[str] = []
        pending: list[str] = []  # an unk is written only once a known symbol or the end is reached
        for symbol in symbols:
            if symbol in self.ids:
                known += [*pending, symbol]
                pending = []
            elif self.byte_fallback and (fallback := self.byte_tokens(symbol)):
                known += fallback
            elif self.unk is not None:
                self.unk_id(symbol)
                known += [] if self.fuse_unk else pending
                pending = [self.unk]
        return known + pending

    def rank(self, left: str, right: str) -> float | None:
        return self.merges.get((left, right))

    def join(self, left: str, right: str) -> str:
        return left + right[len(self.prefix) :] if self.prefix else left + right


@implements("BPE-7")
@dataclass(frozen=True)
class RankBpe(Model):
    """tiktoken's BPE: any two parts join if together they are a token; the lowest id goes first."""

    kind: ClassVar[str] = "BPE by ranks"
    clause: ClassVar[str] = "BPE-7"

    def encode(self, piece: str, merge: Merge) -> list[int]:
        if piece in self.ids:
            return [self.ids[piece]]
        try:
            return [self.ids[part] for part in merge(list(piece), self)]
        except KeyError as missing:
            byte = byte_table.read(missing.args[0]) or b""
            raise EncodeError(f"the vocabulary has no token for the byte 0x{byte.hex()}") from None

    def rank(self, left: str, right: str) -> float | None:
        return self.ids.get(left + right)

    def join(self, left: str, right: str) -> str:
        return left + right


@implements("BPE-8")
@dataclass(frozen=True)
class ScoreBpe(Model):
    """SentencePiece's BPE: as `RankBpe`, but the highest score goes first."""

    kind: ClassVar[str] = "BPE by scores"
    clause: ClassVar[str] = "BPE-8"
    scores: Mapping[str, float] = field(repr=False)
    """The tokens that text can produce."""
    byte_fallback: bool = False
    user_defined: frozenset[str] = field(default=frozenset(), repr=False)
    unused: frozenset[str] = field(default=frozenset(), repr=False)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.user_defined)

    def encode(self, piece: str, merge: Merge) -> list[int]:
        return self.ids_of(self._parts(piece, merge))

    def ids_of(self, parts: Iterable[str]) -> list[int]:
        ids: list[int] = []
        after_unknown = False
        for part in parts:
            unknown = part not in self.scores or part in self.unused
            if not unknown:
                ids.append(self.ids[part])
            elif self.byte_fallback and (fallback := self.byte_tokens(part)):
                ids += [self.ids[token] for token in fallback]
            elif not after_unknown:
                ids.append(self.unk_id(part))
            after_unknown = unknown
        return ids

    def _parts(self, piece: str, merge: Merge) -> Iterator[str]:
        for text, whole in self.finder.split(piece):
            if whole:
                yield text
            elif not self.unused:
                yield from merge(list(text), self)
            else:
                history = _History(self)
                pending = merge(list(text), history)[::-1]
                while pending:
                    part = pending.pop()
                    if part in self.unused and part in history.halves:
                        pending += history.halves[part][::-1]
                    else:
                        yield part

    def rank(self, left: str, right: str) -> float | None:
        score = self.scores.get(left + right)
        return None if score is None else -score

    def join(self, left: str, right: str) -> str:
        return left + right


class _History:
    """Merge rules that remember what each part was joined from."""

    def __init__(self, model: ScoreBpe) -> None:
        self.model = model
        self.halves: dict[str, Pair] = {}

    def rank(self, left: str, right: str) -> float | None:
        return self.model.rank(left, right)

    def join(self, left: str, right: str) -> str:
        self.halves[left + right] = (left, right)
        return left + right
