"""Faults that delete or replace particular characters or strings."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.cases import differing_parts
from tokspec.properties.faults.normalize.steps import appended
from tokspec.properties.faults.parameters import sets
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("normalize")

_LIKELY_REPLACEMENTS = [" ", "\ufffd", "?"]


def rewrites(evidence: Evidence) -> list[tuple[str, str]]:
    """Return what became what, as far as decoding both answers tells."""
    try:
        decode = Tokenizer(evidence.definition).decode
        old, new = (decode(id_list(answer)) for answer in (evidence.expected, evidence.actual))
    except EncodeError:
        return []
    found = [differing_parts(old, new), (evidence.text, new)]
    return found if old != new and isinstance(evidence.actual, list) else []


def _replacements(evidence: Evidence) -> Iterator[Params]:
    news = [new for old, new in rewrites(evidence) if len(old) == 1 and new]
    rests = each(*dict.fromkeys(news + _LIKELY_REPLACEMENTS))
    return sets.guesses(evidence, "characters-replaced", rests)


@fault.edit(
    "characters-deleted",
    "IN-2",
    "Some characters are deleted",
    "Leave these characters in the text; the model's normalizer does not remove them.",
    variants=each("200B-200D", "category Co", "7F"),
    guess=lambda found: sets.guesses(found, "characters-deleted", [()]),
    probes=sets.probes,
    detail=sets.describe,
    narrow=True,
)
def characters_deleted(definition: Definition, name: str) -> Definition:
    return characters_replaced(definition, name, "")


@fault.edit(
    "characters-replaced",
    "IN-2",
    "Some characters are replaced",
    "Leave these characters as they are; the model's normalizer does not change them.",
    variants=[("00A0", " "), ("2018-2019", "'"), ("noncharacters", "\ufffd")],
    guess=_replacements,
    probes=sets.probes,
    detail=lambda name, new: f"{sets.describe(name)} becomes {new!r}",
    narrow=True,
)
def characters_replaced(definition: Definition, name: str, new: str) -> Definition:
    return appended(definition, partial(sets.finder(name).sub, lambda _: new), first=True)


def _spelled(context: ModelContext, text: str) -> Iterator[str]:
    yield from (
        side + text + other for side in ("", "a", " ", ".", "1") for other in ("", *"b .\n")
    )
    # Where its tokens do not come out whole, a fault in one of them does not show.
    own = {*context.ids(text)}
    longer = (text + word for word in spread(context.words, 300))
    yield from islice((one for one in longer if not own <= {*context.ids(one)}), 10)


@fault.edit(
    "text-replaced",
    "IN-2",
    "A string is replaced",
    "Leave this text as it is; the model's normalizer does not change it.",
    variants=[("``", '"'), ("<br>", "\n")],
    guess=lambda found: [
        (old, one) for old, new in rewrites(found) for one in (new, " ") if 1 < len(old) < 20
    ],
    probes=lambda context, old, new: _spelled(context, old),
    detail="{0!r} becomes {1!r}",
    narrow=True,
)
def text_replaced(definition: Definition, old: str, new: str) -> Definition:
    return appended(definition, lambda text: text.replace(old, new), first=True)
