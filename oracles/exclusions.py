"""Inputs on which a library has no one answer, or none to go by, so that it is not asked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from tokspec.impl.definition import Definition
from tokspec.impl.stages.added import Finder
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.operations.encodings import Texts

Exclusion = Callable[[Mode, Input], str | None]
"""Gives the reason why an input cannot be put to an engine, or None if it can."""

_SORTED_STABLY = 16  # std::sort uses insertion sort up to this many


def occurrences(finder: Finder, text: str) -> Iterator[tuple[int, str]]:
    """Yield every place where a string occurs, also inside or across another."""
    at = 0
    while hit := finder.search(text, at):
        start = hit[0]
        found: str | None = hit[1]
        while found:
            yield start, found
            found = found[:-1] and finder.at(found[:-1], 0)
        at = start + 1


def stretches(definition: Definition, mode: Mode, text: str) -> Iterator[str]:
    """Yield the text between added tokens, before it is normalized."""
    cuts = definition.cutters[0].cut(text, parse_special=mode.parses_special)
    return (text[start:end] for start, end, token in cuts if not token)


def old_hf_exclusion(definition: Definition) -> Exclusion | None:
    """Of two added tokens that normalize alike, tokenizers 0.23 picks another on each load."""
    spellings = Counter(definition.spelling(t) for t in definition.added if t.normalized)
    ambiguous = Finder(spelling for spelling, count in spellings.items() if count > 1)

    def exclusion(mode: Mode, input: Input) -> str | None:
        texts = input.all if isinstance(input, Texts) else [input] * mode.takes_text
        for text in (one for whole in texts for one in stretches(definition, mode, whole)):
            if ambiguous.search(definition.normalize(text)):
                return "two added tokens normalize to the same text, and either may be chosen"
        return None

    return exclusion if ambiguous.strings else None


def namesake_exclusion(definition: Definition) -> Exclusion | None:
    """A tokenizer.json maps each text to one id, so it cannot be told of a second."""
    lost = (
        definition.tokens.keys() - definition.model.ids.values() - definition.added_surfaces.keys()
    )

    def exclusion(mode: Mode, input: Input) -> str | None:
        kept = not mode.takes_ids or lost.isdisjoint(input)
        return None if kept else "a tokenizer.json cannot give two ids the same text"

    return exclusion if lost else None


def llama_exclusion(definition: Definition) -> Exclusion | None:
    """llama.cpp orders added tokens by length with an unstable sort, so a tie can go either way."""
    contents = [token.content for token in definition.added if token.matched]
    if len(contents) <= _SORTED_STABLY:
        return None
    opening_with = defaultdict(list)
    for content in contents:
        for end in range(1, len(content)):
            opening_with[len(content.encode()), content[:end]].append(content)
    rivals = Finder(
        content[:start] + rival
        for content in contents
        for start in range(1, len(content))
        for rival in opening_with.get((len(content.encode()), content[start:]), ())
        if rival != content
    )

    def exclusion(mode: Mode, input: Input) -> str | None:
        tied = mode.takes_text and rivals.search(input)
        return "added tokens of one length overlap, and either may be chosen" if tied else None

    return exclusion if rivals.strings else None
