"""The three kinds of BPE: by a merge list, by the ranks of tokens, and by their scores."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import ClassVar, NamedTuple

from tokspec.impl.errors import EncodeError
from tokspec.impl.models.base import Located, Model
from tokspec.impl.models.merging import Merge
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import Finder
from tokspec.spec import implements

Pair = tuple[str, str]


class _Source(NamedTuple):
    """The characters of a piece, by index, that a symbol stands for."""

    characters: list[int]
    is_byte: bool = False

    def size(self, edges: list[int]) -> int:
        """Return its bytes, given the byte offset of each character."""
        return 1 if self.is_byte else sum(edges[at + 1] - edges[at] for at in self.characters)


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
    def symbols(self, piece: str, sources: list[_Source] | None = None) -> list[str]:
        """Return the parts that merging starts from, and add the source of each to `sources`."""
        symbols = list(piece)
        if self.prefix:
            symbols[1:] = [self.prefix + symbol for symbol in symbols[1:]]
        symbols[-1] += self.suffix
        if sources is None and all(map(self.ids.__contains__, symbols)):
            return symbols
        return self._known(symbols, sources)

    def _known(self, symbols: list[str], sources: list[_Source] | None) -> list[str]:
        known: list[str] = []
        pending: list[int] = []  # an unk is written only once a known symbol or the end is reached

        def write_unk() -> None:
            known.append(self.unk or "")
            if sources is not None:
                sources.append(_Source(pending.copy()))
            pending.clear()

        for at, symbol in enumerate(symbols):
            if symbol in self.ids:
                if pending:
                    write_unk()
                known.append(symbol)
                if sources is not None:
                    sources.append(_Source([at]))
            elif self.byte_fallback and (fallback := self.byte_tokens(symbol)):
                known += fallback
                if sources is not None:
                    sources += [_Source([at], is_byte=True)] * len(fallback)
            elif self.unk is not None:
                self.unk_id(symbol)
                if pending and not self.fuse_unk:
                    write_unk()
                pending.append(at)
        if pending:
            write_unk()
        return known

    @implements("OFF-5")
    def locate(self, piece: str, merge: Merge, *, exact: bool) -> list[Located]:
        edges = [0, *accumulate(len(character.encode()) for character in piece)]
        tokens = [(id, self.spellings[id]) for id in self.encode(piece, merge)]
        if self.ignore_merges and piece in self.ids:
            return [Located(*token, 0, edges[-1]) for token in tokens]
        sources: list[_Source] = []
        symbols = self.symbols(piece, sources)
        found, start, first = [], 0, 0
        for id, spelling in tokens:
            # Merging keeps the order, so a token is the next symbols that add up to its length.
            joined, last = "".join(symbols[first : first + 1]), first + 1
            while len(joined) < len(spelling) and last < len(symbols):
                joined, last = self.join(joined, symbols[last]), last + 1
            own, first = sources[first:last], last
            if exact and own:
                places = [at for source in own for at in source.characters]
                start, end = edges[min(places)], edges[max(places) + 1]
            else:
                end = start + (sum(source.size(edges) for source in own) or 1)
            found.append(Located(id, spelling, start, end))
            start = end
        return found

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

    @implements("OFF-7")
    def locate(self, piece: str, merge: Merge, *, exact: bool) -> list[Located]:
        def is_unknown(part: str) -> bool:
            return part not in self.scores or part in self.unused

        return self.locate_parts(self._parts(piece, merge), is_unknown, self.ids_of, by_byte=True)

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
