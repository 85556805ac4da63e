"""What tiktoken is told about a definition, and which questions it can then be asked."""

from itertools import pairwise, product

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.models.bpe import MergeBpe, RankBpe
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages import byte_table
from tokspec.impl.stages.added import Finder
from tokspec.impl.stages.decoders import ByteLevel
from tokspec.impl.stages.normalizers import NormalForm, SpellBytes
from tokspec.impl.stages.splitters import Split
from tokspec.impl.unicode.charset import SCALARS
from tokspec.oracles.exclusions import occurrences
from tokspec.oracles.operations import Input, Mode


def pattern_of(definition: Definition) -> str:
    """Return the one pattern in tiktoken's dialect, or refuse a pipeline that has more to it."""
    if not all(isinstance(step, NormalForm) for step in definition.normalizers):
        raise UnsupportedError("it has no normalizer")
    match definition.splitters:
        case (Split() as split, SpellBytes()):
            pass
        case _:
            raise UnsupportedError("it runs only byte-level BPE with a single split pattern")
    pattern = split.pattern
    if Pattern(pattern.source, "fancy_regex").parsed != pattern.parsed:
        raise UnsupportedError("the split pattern has another meaning in its regex dialect")
    drops_the_rest = split.behavior == "Removed" and split.invert
    if not drops_the_rest and not (split.behavior == "Isolated" and _covers_all_text(pattern)):
        raise UnsupportedError("it drops the text that the split pattern does not match")
    return pattern.source


def _covers_all_text(pattern: Pattern) -> bool:
    kinds = [next(iter(kind & SCALARS), "") for kind in pattern.matcher.kinds]
    texts = map("".join, product(kinds[:40], repeat=2))
    return all(sum(end - start for start, end in pattern.spans(t)) == len(t) for t in texts)


def ranks_of(definition: Definition) -> dict[str, int]:
    """Return the tokens that tiktoken may produce, or refuse a model that ranks cannot order."""
    model = definition.model
    if isinstance(model, RankBpe):
        return dict(model.ids)
    if not isinstance(model, MergeBpe) or model.prefix or model.suffix:
        raise UnsupportedError("it runs only byte-level BPE")
    if not all(letter in model.ids for letter in byte_table.ALPHABET):
        raise UnsupportedError("it needs a token for each of the 256 bytes")
    made = ["".join(pair) for pair in sorted(model.merges, key=model.merges.__getitem__)]
    ids = [model.ids.get(token, -1) for token in made]
    if any(earlier > later for earlier, later in pairwise([0, *ids])):
        raise UnsupportedError("it merges in the order of the ids, and the merge list does not")
    tokens = model.ids if model.ignore_merges else [*byte_table.ALPHABET, *made]
    return {token: model.ids[token] for token in tokens if byte_table.read(token)}


def settings(definition: Definition) -> dict[str, object]:
    matched = [token for token in definition.added if token.matched]
    return {
        "tekken": definition.source.format == "tekken.json",
        "pattern": pattern_of(definition),
        "specials": {token.content: token.id for token in definition.added},
        "allowed": [
            [token.content for token in matched if not token.special],
            [token.content for token in matched],
        ],
    }


class Exclusion:
    """Holds back the inputs whose answer rests on something that tiktoken was not told."""

    def __init__(self, definition: Definition, ranks: dict[str, int]) -> None:
        self.definition = definition
        self.finder = Finder(token.content for token in definition.added)
        self.flagged = {
            token.content
            for token in definition.added
            if token.lstrip or token.rstrip or token.single_word
        }
        respelled = (t for t in definition.added if definition.spelling(t) != t.content)
        self.respelled = Finder(map(definition.spelling, respelled))
        self.decodable: set[int] = set()
        if definition.decoders == (ByteLevel(),):
            added = definition.added_surfaces
            self.decodable = set(ranks.values()) - set(added)
            for token in definition.added:
                data = ByteLevel().to_bytes([added[token.id]])
                shadowed = ranks.get(token.content) == token.id and byte_table.read(token.content)
                if data == (shadowed or token.content.encode()):
                    self.decodable.add(token.id)
            self.decodable -= definition.silent

    def __call__(self, mode: Mode, input: Input) -> str | None:
        if mode.takes_ids:
            known = self.decodable.issuperset(input)
            return None if known else "tiktoken cannot be told how these ids decode"
        if self.definition.normalize(input) != input or self.respelled.search(input):
            return "the normalizer bears on this text, and tiktoken has none"
        reached = 0
        for start, found in occurrences(self.finder, input):
            if found in self.flagged:
                return "tiktoken has no lstrip, rstrip or single_word"
            if start < reached:
                return "tiktoken has no fixed order for added tokens that overlap"
            reached = start + len(found)
        return None
