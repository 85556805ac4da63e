"""Cut a piece where no merge of a SentencePiece-style BPE can reach across.

BPE gives the words the same ids apart as together. Such a tokenizer may hand its model a whole
document as one piece, and words come again where documents do not.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, pairwise

from tokspec.impl.fast import tables
from tokspec.impl.models.base import BYTE_TOKENS, Model
from tokspec.impl.models.bpe import MergeBpe, Pair, ScoreBpe
from tokspec.impl.stages.charsmap import MARKER

_BYTE_TOKENS = frozenset(BYTE_TOKENS)


def words_of(model: Model) -> Callable[[str], list[str]] | None:
    pattern = _pattern(model)
    return pattern.findall if pattern else None


@tables.table
def _pattern(model: Model) -> re.Pattern[str] | None:
    """A word is markers, then either letters or other characters. Each cut is by a known one."""
    if type(model) is ScoreBpe:
        known = model.scores.keys() - model.unused
        bonds = set(chain.from_iterable(map(pairwise, model.scores)))
    elif type(model) is MergeBpe and MARKER in model.ids and _keeps_characters_apart(model):
        known = set(model.ids)
        bonds = {(left[-1:], right[:1]) for left, right in model.merges}
    else:
        return None
    if MARKER not in known:
        return None
    letters = _bonded_with("a", bonds)
    run = f"[^{MARKER}]+"
    if letters <= known:
        run = f"[{_escaped(letters)}]+|[^{MARKER}{_escaped(letters)}]+"
    word = f"(?:{MARKER}*(?:{run})|{MARKER}+)"
    joining = {left for left, right in bonds if right == MARKER and left != MARKER}
    return re.compile(
        f"{word}(?:(?<=[{_escaped(joining)}])(?={MARKER}){word})*" if joining else word
    )


def _keeps_characters_apart(model: MergeBpe) -> bool:
    """Say whether an unknown character leaves something behind that never merges."""
    if model.ignore_merges or model.prefix or model.suffix:
        return False
    if model.unk is None and not (model.byte_fallback and model.ids.keys() >= _BYTE_TOKENS):
        return False
    return {*_BYTE_TOKENS, model.unk, ""}.isdisjoint(chain.from_iterable(model.merges))


def _bonded_with(start: str, bonds: set[Pair]) -> set[str]:
    """Return the characters that a chain of bonds, none by way of a marker, links to `start`."""
    neighbours = defaultdict(list)
    for left, right in bonds:
        if MARKER not in (left, right):
            neighbours[left].append(right)
            neighbours[right].append(left)
    found, new = {start}, {start}
    while new := {other for one in new for other in neighbours[one]} - found:
        found |= new
    return found


def _escaped(characters: Iterable[str]) -> str:
    return "".join(map(re.escape, sorted(characters)))
