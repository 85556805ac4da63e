"""The properties of `offsets` and `prepare` that need no oracle. Each is named by its claim."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

from tokspec.impl.definition import Definition
from tokspec.impl.stages.templates import ids_in
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations.encodings import Encoding
from tokspec.properties.cases import Case, ask


def of_spans(definition: Definition, case: Case) -> Iterator[str]:
    """Yield each claim of OFF-1 on spans that an answer breaks."""
    ids, spans = case.actual["ids"], case.actual["offsets"]
    if len(ids) != len(spans):
        yield "there is one span for each id (OFF-1)"
    own = spans[own_tokens(definition, case)]
    if not all(0 <= start <= end <= len(case.input) for start, end in own):
        yield "spans lie inside the text (OFF-1)"
    may_go_back = definition.trims or any(token.rstrip for token in definition.added)
    if not may_go_back and not in_order(own):
        yield "spans are in order (OFF-1)"


def own_tokens(definition: Definition, case: Case) -> slice:
    """Return the part of an answer to `offsets` that is not the template's."""
    template = definition.template
    if not case.mode.options["add_special"]:
        return slice(None)
    return slice(len(template.prefix), len(case.actual["offsets"]) - len(template.suffix))


def in_order(spans: Sequence[Sequence[float]]) -> bool:
    return all(one[0] <= other[0] for one, other in pairwise(spans))


def _of_prepared(definition: Definition, engine: Engine, case: Case) -> Iterator[str]:
    given, options = case.actual, case.mode.options
    if len({*map(len, given.values())}) > 1:
        yield "the three lists are of one length (PREP-1)"
        return
    limit = options["max_length"]
    if limit is not None and len(given["ids"]) > max(limit, options["pad_to"] or 0):
        yield "a prepared input is never longer than the limit (PREP-3)"
    slots = definition.template.slots if case.input.second is None else definition.pair
    rest = iter(given["ids"])
    if not all(id in rest for id in ids_in(slots or ())):
        yield "a prepared input keeps its special tokens (PREP-3)"
    if options["pad_to"] is not None:
        bare = ask(engine, case.mode.changed(pad_to=None), case.input).actual
        if not isinstance(bare, Failure) and _attended(bare) != _attended(given):
            yield "padding changes nothing under the mask (PREP-5)"


def _attended(given: Encoding) -> list[tuple[int, int]]:
    pairs = zip(given["ids"], given["type_ids"], strict=False)
    return [*compress(pairs, given["attention_mask"])]


def broken(definition: Definition, engine: Engine, case: Case) -> list[str]:
    """Return the claims that an answer breaks, judged by the engine's own other answers."""
    if case.mode.op == "prepare":
        return [*_of_prepared(definition, engine, case)]
    found, mode = [*of_spans(definition, case)], case.mode.encode_mode
    ids = ask(engine, mode, case.input).actual if engine.info.offers(mode) else None
    if isinstance(ids, list) and ids != case.actual["ids"]:
        found.insert(0, "offsets gives the ids that encode gives (OFF-1)")
    return found
