"""Fast versions of the steps that cut text, as plain functions.

Each is used only for a step of exactly its class, so that a subclass keeps its behaviour.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tokspec.impl.fast.matcher import Cut, on_stdlib
from tokspec.impl.stages.added import AddedToken, Cutter
from tokspec.impl.stages.splitters import Metaspace, Split
from tokspec.impl.stages.steps import Step

_Cut = tuple[int, int, AddedToken | None]


def prefilter_of(cutter: Cutter) -> Callable[[str], object] | None:
    """Return a test that is false only of text from which `cutter` cuts nothing.

    Return None if it never cuts anything.
    """
    if type(cutter) is not Cutter:
        return bool
    return cutter.finder.opening.search if cutter.tokens else None


def cut_of(cutter: Cutter) -> Callable[[str, bool], Iterable[_Cut]]:
    """Return a function equal to `cutter.cut`."""
    flagged = any(t.lstrip or t.rstrip or t.single_word for t in cutter.tokens.values())
    if flagged or type(cutter) is not Cutter:
        return lambda text, parse_special: cutter.cut(text, parse_special=parse_special)
    return partial(_cut_as_found, cutter)


def _cut_as_found(cutter: Cutter, text: str, parse_special: bool) -> Iterator[_Cut]:
    search, tokens = cutter.finder.search, cutter.tokens
    done = end = 0
    while hit := search(text, end):
        start, found = hit
        token, end = tokens[found], start + len(found)
        if parse_special or not token.special:
            if done < start:
                yield done, start, None
            yield start, end, token
            done = end
    if done < len(text):
        yield done, len(text), None


def texts_of(step: Step) -> Cut:
    """Return a function equal to `step.texts`."""
    if type(step) is Metaspace:
        return _marked(step)
    if type(step) is not Split:
        return step.texts
    literal = step.pattern.literal
    if literal and step.behavior == "MergedWithNext" and not step.invert:
        return _cut_before(literal)
    if step.behavior not in ("Isolated", "Removed") or not (
        fast := on_stdlib(step.pattern.matcher)
    ):
        return step.texts
    kept = slice(None) if step.behavior == "Isolated" else slice(step.invert, None, 2)
    return fast.splitter(kept, step.texts)


def _marked(step: Metaspace) -> Cut:
    marker, prefix = step.marker, step.marker if step.scheme == "always" else ""

    def texts(text: str) -> list[str]:
        text = text.replace(" ", marker)
        return [text if text.startswith(prefix) else prefix + text]

    return texts


def _cut_before(marker: str) -> Cut:
    def texts(text: str) -> list[str]:
        if text.rfind(marker) == 0:
            return [text]
        first, *others = text.split(marker)
        marked = [marker + other for other in others]
        return [first, *marked] if first else marked

    return texts
