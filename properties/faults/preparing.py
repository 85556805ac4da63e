"""Faults in truncation and padding."""

from dataclasses import dataclass, replace
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.stages.lengths import SIDES, STRATEGIES, Prepared, Truncator
from tokspec.impl.stages.templates import ids_in
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations.encodings import Texts
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each
from tokspec.properties.inputs.sweeps import prepared
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("prepare")
Options = dict[str, Any]


def _hard(context: ModelContext, *_: object) -> list[Texts]:
    return prepared.hard(context)


def _ask(inner: Tokenizer, texts: Texts, options: Options, **changes: Any) -> Prepared:
    return inner.prepare(texts.first, texts.second, **options | changes)


def _special(definition: Definition, texts: Texts) -> int:
    slots = definition.template.slots if texts.second is None else definition.pair
    return len(ids_in(slots or ()))


def _with_limit_moved(inner: Tokenizer, texts: Texts, options: Options, by: int) -> Prepared:
    if options["max_length"] is None:
        return _ask(inner, texts, options)
    least = _special(inner.definition, texts)
    return _ask(inner, texts, options, max_length=max(options["max_length"] + by, least))


def _padded(inner: Tokenizer, found: Prepared, options: Options) -> Prepared:
    id, length = inner.definition.pad_id, options["pad_to"]
    if id is None or length is None:
        return found
    return inner.definition.padder.pad(found, id, length, options["padding_side"])


def _cut(found: Prepared, length: int, side: Any) -> Prepared:
    lists = (found.ids, found.type_ids, found.attention_mask)
    return Prepared(*(Truncator().cut(one, min(length, len(one)), side) for one in lists))


@fault.prepare(
    "special-tokens-not-counted",
    "PREP-3",
    "max_length does not count the special tokens",
    "Take the template's ids from max_length first; a pair has more of them than one text.",
    variants=each("any of them", "those that only a pair has"),
    detail="it does not count {0}",
)
def special_not_counted(inner: Tokenizer, texts: Texts, options: Options, which: str) -> Prepared:
    counted = _special(inner.definition, Texts("")) if "pair" in which else 0
    return _with_limit_moved(inner, texts, options, _special(inner.definition, texts) - counted)


@fault.prepare(
    "special-tokens-cut-off",
    "PREP-3",
    "The input is cut after the template is applied",
    "Cut the texts' ids, and then put them into the template.",
    variants=each(False, True),
    detail=lambda keeps_last: "the last special token is put back" * keeps_last,
)
def special_cut_off(inner: Tokenizer, texts: Texts, options: Options, keeps_last: bool) -> Prepared:
    whole, limit = _ask(inner, texts, options, max_length=None, pad_to=None), options["max_length"]
    found = whole if limit is None else _cut(whole, limit, options["truncation_side"])
    if keeps_last and found.ids and inner.definition.template.suffix:
        found = replace(found, ids=found.ids[:-1] + whole.ids[-1:])
    return _padded(inner, found, options)


@fault.prepare(
    "max-length-off",
    "PREP-3",
    "Texts are cut to another length than max_length",
    "An input may have exactly max_length ids, special tokens included.",
    variants=each(-1, 1, -2, 2, -3),
    detail="it is off by {0:+}",
)
def max_length_off(inner: Tokenizer, texts: Texts, options: Options, by: int) -> Prepared:
    return _with_limit_moved(inner, texts, options, by)


def _imposed(option: str, *, id: str, clause: str, title: str, values: tuple[str, ...]) -> None:
    """Catalogue an option that has one value whatever is asked, or its last two swapped."""

    @fault.prepare(
        id,
        clause,
        title,
        f"Pass {option} on, for one text and for a pair.",
        variants=[(value, inputs) for inputs in _INPUTS for value in (*values, "the other")],
        detail=lambda value, inputs: f"it is always {value}" + inputs,
    )
    def hook(inner: Tokenizer, texts: Texts, options: Options, value: str, inputs: str) -> Prepared:
        if not _applies(inputs, texts):
            return _ask(inner, texts, options)
        swapped = {values[-1]: values[-2], values[-2]: values[-1]}
        given = value if value in values else swapped.get(options[option], options[option])
        return _ask(inner, texts, options, **{option: given})


_INPUTS = ("", " for a pair", " for one text")


def _applies(inputs: str, texts: Texts) -> bool:
    return not inputs or ("pair" in inputs) == (texts.second is not None)


_imposed(
    "truncation_side",
    id="truncation-side-ignored",
    clause="PREP-3",
    title="Texts are cut on the wrong side",
    values=SIDES,
)
_imposed(
    "truncation",
    id="wrong-text-cut",
    clause="PREP-4",
    title="A pair is cut by another strategy than was asked for",
    values=STRATEGIES,
)
_imposed(
    "padding_side",
    id="padding-side-ignored",
    clause="PREP-5",
    title="Padding is on the wrong side",
    values=SIDES,
)


@fault.prepare(
    "max-length-ignored",
    "PREP-3",
    "Texts are not cut to max_length",
    "Cut one text and a pair alike.",
    variants=each(*_INPUTS),
    detail=lambda inputs: inputs.strip(),
)
def max_length_ignored(inner: Tokenizer, texts: Texts, options: Options, inputs: str) -> Prepared:
    return _ask(inner, texts, options | ({"max_length": None} if _applies(inputs, texts) else {}))


@dataclass(frozen=True)
class _Sharing(Truncator):
    """Divides the room between two texts by another rule."""

    rule: str = ""

    def shared(self, first: int, second: int, room: int) -> list[int]:
        half, right = room // 2, super().shared(first, second, room)
        if "at most half" in self.rule:
            return [min(first, half), min(second, room - half)]
        if "proportion" in self.rule:
            return [kept := room * first // (first + second), room - kept]
        if "all the excess" in self.rule:
            shorter = min(first, second, room)
            return [room - shorter, shorter] if first >= second else [shorter, room - shorter]
        if min(first, second) <= half or ("tie" in self.rule and first != second):
            return right
        if "shorter" in self.rule:
            return right[::-1]
        return [room - half, half] if "first" in self.rule else [half, room - half]


_SHARINGS = (
    "on a tie the first text gets the odd id",
    "the first text always gets the odd id",
    "the second text always gets the odd id",
    "the shorter text gets the odd id",
    "each text gets at most half",
    "the longer text loses all the excess",
    "the texts are cut in proportion",
)


@fault.edit(
    "longest-first-divides-wrongly",
    "PREP-4",
    "longest_first divides the room between two texts wrongly",
    "The shorter text keeps up to half the room, rounded down, and the longer gets the rest. On a "
    "tie, the first counts as the shorter.",
    variants=each(*_SHARINGS),
    detail="{0}",
)
def longest_first(definition: Definition, rule: str) -> Definition:
    return replace(definition, truncator=_Sharing(rule))


def _pad_ids(evidence: Evidence) -> list[Params]:
    given = evidence.actual["ids"] if isinstance(evidence.actual, dict) else []
    right = evidence.context.definition.pad_id
    return [(id, right) for id in given[:1] + given[-1:] if right not in (None, id)]


@fault.edit(
    "wrong-pad-id",
    "PREP-5",
    "Padding has another id than the model's pad token",
    "Pad with the pad_id of the file's padding, or the pad_token of the settings. Assume no 0.",
    guess=_pad_ids,
    plant=lambda context: [(int(not context.definition.pad_id), context.definition.pad_id)],
    detail="it pads with {0}, and the model's pad id is {1}",
)
def wrong_pad_id(definition: Definition, id: int, stated: int) -> Definition:
    return replace(definition, padder=replace(definition.padder, id=id))


@fault.prepare(
    "wrong-padded-length",
    "PREP-5",
    "An input is padded to another length than pad_to",
    "Fill a shorter input up to exactly pad_to, and leave a longer one as it is.",
    variants=each(
        *("it is not padded", "it is padded to max_length", "it is one short", "it is one over"),
        *("it is padded to a multiple of 8", "a longer input is cut"),
    ),
    detail="{0}",
)
def wrong_padded_length(inner: Tokenizer, texts: Texts, options: Options, how: str) -> Prepared:
    if (length := options["pad_to"]) is None:
        return _ask(inner, texts, options)
    if "cut" in how:
        return _cut(_ask(inner, texts, options), length, "right")
    lengths = {
        "not padded": None,
        "max_length": length if options["max_length"] is None else options["max_length"],
        "one short": max(length - 1, 0),
        "one over": length + 1,
        "multiple of 8": length + -length % 8,
    }
    return _ask(
        inner, texts, options, pad_to=next(n for k, n in lengths.items() if how.endswith(k))
    )


@fault.prepare(
    "wrong-attention-mask",
    "PREP-5",
    "The attention mask does not mark exactly the padding",
    "Give 0 to the places that padding fills and 1 to all others, whatever their ids.",
    variants=each(
        *("padding has 1", "it is 0 wherever the pad id is", "it is 0 wherever id 0 is"),
        *("it is inverted", "its zeros are always at the end", "control tokens have 0"),
        "it is not padded",
    ),
    probes=_hard,
    detail="{0}",
)
def wrong_mask(inner: Tokenizer, texts: Texts, options: Options, how: str) -> Prepared:
    found, definition = _ask(inner, texts, options), inner.definition
    ids, mask = found.ids, found.attention_mask
    masks = {
        "padding has 1": [1] * len(mask),
        "pad id is": [int(id != definition.pad_id) for id in ids],
        "id 0 is": [int(id != 0) for id in ids],
        "inverted": [1 - one for one in mask],
        "at the end": sorted(mask, reverse=True),
        "have 0": [
            m * (id not in definition.special_ids) for id, m in zip(ids, mask, strict=False)
        ],
        "not padded": [one for one in mask if one],
    }
    return replace(found, attention_mask=next(m for k, m in masks.items() if how.endswith(k)))


@fault.prepare(
    "wrong-padding-type-id",
    "PREP-5",
    "Padding has the wrong type id",
    "Pad the type ids with pad_type_id, or else 0, on the same side as the ids.",
    variants=each(
        *("it is 0", "it is 1", "it is the pad id", "it repeats the last one"),
        *("it is always at the end", "it has none"),
    ),
    detail="{0}",
)
def wrong_padding_type(inner: Tokenizer, texts: Texts, options: Options, how: str) -> Prepared:
    found, definition = _ask(inner, texts, options), inner.definition
    pairs = [*zip(found.type_ids, found.attention_mask, strict=False)]
    own = [type_id for type_id, mask in pairs if mask]
    if "end" in how or "none" in how:
        padding = [definition.padder.type_id] * (len(pairs) - len(own)) * ("end" in how)
        return replace(found, type_ids=own + padding)
    fillers = {"0": 0, "1": 1, "id": definition.pad_id or 0, "one": own[-1] if own else 0}
    return replace(found, type_ids=[t if mask else fillers[how.split()[-1]] for t, mask in pairs])


@fault.prepare(
    "empty-second-text-dropped",
    "PREP-1",
    "An empty second text is taken for none",
    "Test whether a second text was given, not whether it is empty.",
    variants=each("if it has no characters", "if it has no ids"),
    probes=_hard,
    detail="{0}",
)
def empty_second(inner: Tokenizer, texts: Texts, options: Options, when: str) -> Prepared:
    is_kept = texts.second and ("characters" in when or inner.encode(texts.second))
    return _ask(inner, texts if is_kept else Texts(texts.first), options)


def _own_limits(evidence: Evidence) -> list[Params]:
    given = evidence.actual["attention_mask"] if isinstance(evidence.actual, dict) else []
    return each(sum(given)) if sum(given) > 7 else []


@fault.prepare(
    "prepare-has-own-limit",
    "PREP-1",
    "prepare cuts at a length that was not asked for",
    "Apply only the request's max_length. The model's own limits are for the caller to pass.",
    variants=each(512),
    guess=_own_limits,
    probes=lambda context, limit: [
        Texts(prepared.text_of(context, limit + n)) for n in (-7, 9, 40)
    ],
    detail="at {0:,}",
    long=True,
)
def own_limit(inner: Tokenizer, texts: Texts, options: Options, limit: int) -> Prepared:
    asked = options["max_length"]
    return _ask(inner, texts, options, max_length=limit if asked is None else min(asked, limit))
