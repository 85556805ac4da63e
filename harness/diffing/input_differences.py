"""Compare what two models state about pairs, type ids, truncation and padding."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tokspec.diffing.causes import KINDS
from tokspec.diffing.stated import stated_finding
from tokspec.impl.definition import Definition
from tokspec.impl.stages.templates import in_words
from tokspec.reports.records import Finding

_SETTINGS = ("max_seq_length", "model_max_length", "truncation_side", "padding_side")


@dataclass
class InputComparison:
    """How two models differ in what `encode` does not show."""

    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    """What one file does to every text, and the other's format cannot state."""


@dataclass(frozen=True)
class _Stated:
    """One thing as the source and the target state it."""

    kind: str
    subject: str
    values: tuple[object, ...]
    place: str = ""
    excuse: str = ""


def compare(source: Definition, target: Definition, *, strict: bool) -> InputComparison:
    result, names = InputComparison(), (source.source.name, target.source.name)
    stated = [*_templates(source, target), *_settings(source, target)]
    if _is_json(source) and _is_json(target):
        stated += _sections(source, target)
    else:
        result.not_checked += [*_one_sided(source, target), *_one_sided(target, source)]
    reported = set()
    for one in stated:
        ours, theirs = one.values
        if ours != theirs and one.kind not in reported:
            reported.add(one.kind)
            detail = f"{one.subject} in {names[0]}: {ours}. In {names[1]}: {theirs}."
            fix = f"Give {one.place or KINDS[one.kind].json_field} the source's value."
            found = stated_finding(one.kind, names, detail, fix, one.excuse, strict=strict)
            result.findings.append(found)
    return result


def _is_json(definition: Definition) -> bool:
    """Only this format has sections for all of it, in which null states that there is none."""
    return definition.source.format.startswith("tokenizer.json")


def _templates(*sides: Definition) -> Iterator[_Stated]:
    source, target = sides
    if source.pair is None or target.pair is None or source.template != target.template:
        return  # a template for one text that differs is reported already
    by_class = not all(map(_is_json, sides))
    excuse = "on one side it is not in a file, and comes from transformers' class" * by_class
    for subject, both in (
        ("The pair template", (source.pair, target.pair)),
        ("The template for one text", (source.template.slots, target.template.slots)),
    ):
        if both[0] != both[1]:
            shown = tuple(in_words(slots, source.tokens) for slots in both)
            # Two ids may have one text.
            yield _Stated(
                "pair-template", subject, shown if shown[0] != shown[1] else both, excuse=excuse
            )


def _settings(*sides: Definition) -> Iterator[_Stated]:
    for key in _SETTINGS:
        values = tuple(getattr(side.limits, key) for side in sides)
        if None not in values:
            yield _Stated("length-setting", f"The setting {key}", values, place=key)


def _sections(*sides: Definition) -> Iterator[_Stated]:
    cuts = {(cut := side.limits.truncation) and replace(cut, stride=0) for side in sides}
    excuse = "the stride bears only on what is cut off" * (len(cuts) == 1)
    yield _Stated("truncation", "Truncation", tuple(map(_truncation, sides)), excuse=excuse)
    one_pads_not = any(side.limits.padding is None for side in sides)
    excuse = "a single text is not affected" * (one_pads_not and not any(map(_pads_one, sides)))
    yield _Stated("padding", "Padding", tuple(map(_padding, sides)), excuse=excuse)


def _one_sided(holder: Definition, other: Definition) -> Iterator[str]:
    for name, words in (("Truncation", _truncation(holder)), ("Padding", _padding(holder))):
        if words != "none":
            yield (
                f"{name}: {holder.source.name} has it, {words}, and the format of "
                f"{other.source.name} cannot state it."
            )


def _pads_one(definition: Definition) -> bool:
    padding = definition.limits.padding
    return padding is not None and (padding.length is not None or padding.multiple_of > 1)


def _truncation(definition: Definition) -> str:
    if (cut := definition.limits.truncation) is None:
        return "none"
    stride = f", stride {cut.stride:,}" * bool(cut.stride)
    return f"to {cut.max_length:,} ids ({cut.strategy}, on the {cut.side}{stride})"


def _padding(definition: Definition) -> str:
    if (padding := definition.limits.padding) is None:
        return "none"
    length = f"{padding.length_for(0):,} ids"
    if padding.length is None:
        length = "the longest of a batch"
        length += f", in steps of {padding.multiple_of:,}" * (padding.multiple_of > 1)
    filler = f"id {definition.pad_id}, type {definition.padder.type_id}"
    return f"to {length} ({filler}, on the {padding.side})"
