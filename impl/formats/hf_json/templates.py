"""Read a tokenizer.json's post-processor into its templates and its trimming of offsets."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.hf_json.nodes import Node, is_id
from tokspec.impl.stages.span_rules import Trim
from tokspec.impl.stages.templates import Slot, Slots, Template, Text
from tokspec.spec import implements

Policy = Literal["full", "template-only"]
_TEXTS: tuple[Text, ...] = ("A", "B")
_WRAPPERS = ("RobertaProcessing", "BertProcessing")
_UNTYPED = {
    "RobertaProcessing": ("sep", "cls", "trim_offsets", "add_prefix_space"),
    "BertProcessing": ("sep", "cls"),
    "TemplateProcessing": ("single",),
}


class PostProcessor(NamedTuple):
    """What a file does to the tokens of one text or two. The defaults are for a file with none."""

    template: Template = Template()
    pair: Slots | None = (Slot("A", 0), Slot("B", 1))
    why_no_pair: str = ""
    trims: tuple[Trim, ...] = ()


@implements("TPL-2", "PREP-2", "OFF-6")
def read(node: Node, version: str) -> PostProcessor:
    single: Slots = (Slot("A"),)
    first: Slots = (Slot("A", 0),)
    second: Slots = (Slot("B", 1),)
    trims: list[Trim] = []
    why_no_pair, after_template, is_wrapped = "", False, False
    for kind, step in _steps(node, version):
        # tokenizers tells BertProcessing from RobertaProcessing by these fields, not by `type`.
        options = [step.fields.get(key) for key in ("trim_offsets", "add_prefix_space")]
        is_roberta = all(isinstance(option, bool) for option in options)
        if options[0] is True and (kind == "ByteLevel" or (kind in _WRAPPERS and is_roberta)):
            trims.append(Trim(options[1] is True, after_prefix=is_wrapped))
        if kind == "ByteLevel":
            continue
        if after_template:
            # A template hands on its items one by one, so the next step takes them for a pair.
            raise UnsupportedError(
                f"{step.where} is a {kind} after a TemplateProcessing, which tokenizers applies "
                "to each item of the template; write one template that does both"
            )
        if after_template := kind == "TemplateProcessing":
            single = _filled(_template(step, "single", version), {"A": single})
            try:
                pair = _template(step, "pair", version)
                first, second = _filled(pair, {"A": first, "B": second}), ()
            except LoadError as error:
                why_no_pair = str(error)
            continue
        cls, sep = _wrapper(step)
        single, first = ((Slot(cls), *inner, Slot(sep)) for inner in (single, first))
        second = (Slot(sep), *second, Slot(sep)) if is_roberta else (*second, Slot(sep, 1))
        second, is_wrapped = _typed(second, 0) if is_roberta else second, True
    return PostProcessor(
        template=Template.of(single),
        pair=None if why_no_pair else first + second,
        why_no_pair=why_no_pair,
        trims=tuple(trims),
    )


def _typed(slots: Slots, type_id: int) -> Slots:
    return tuple(Slot(slot.content, type_id) for slot in slots)


def _filled(template: Slots, texts: dict[str, Slots]) -> Slots:
    """Put what earlier processors have made of each text in its place, with that place's type."""
    runs = (
        _typed(texts[slot.content], slot.type_id) if isinstance(slot.content, str) else (slot,)
        for slot in template
    )
    return tuple(slot for run in runs for slot in run)


@implements("LOAD-2")
def require_template_only(root: Node, version: str, model_kind: str) -> None:
    """Refuse what a port that implements nothing but TemplateProcessing would get wrong."""
    refusal = "the policy 'template-only' refuses {}; load it with the policy 'full'"
    if root.has("post_processor"):
        kind = root.child("post_processor").kind(_UNTYPED)
        if model_kind in ("WordPiece", "Unigram"):
            raise UnsupportedError(
                refusal.format(f"a post-processor ({brief(kind)}) on a {model_kind} model")
            )
        if kind != "TemplateProcessing":
            raise UnsupportedError(refusal.format(f"the post-processor {brief(kind)}"))
        for step in root.child("post_processor").children("pair"):
            _slots(step, version, None)  # such a port reads the whole component
    if root.has("padding"):
        raise UnsupportedError(refusal.format("padding"))


def _steps(node: Node, version: str) -> Iterator[tuple[str, Node]]:
    kind = node.kind(_UNTYPED)
    if version == "1.0" and kind == "Sequence":
        for child in node.children("processors"):
            yield from _steps(child, version)
    elif kind == "TemplateProcessing" or (version == "1.0" and kind in (*_UNTYPED, "ByteLevel")):
        yield kind, node
    else:
        node.refuse_kind(kind, f"a post-processor of tokenizer.json {version}")


def _wrapper(node: Node) -> tuple[int, int]:
    ids = []
    for key in ("cls", "sep"):
        entry = node.get(key, list)
        if len(entry) != 2 or not isinstance(entry[0], str) or not is_id(entry[1]):
            node.wrong(key, "[token, id]")
        ids.append(entry[1])
    return ids[0], ids[1]


def _template(node: Node, key: Literal["single", "pair"], version: str) -> Slots:
    table = node.child("special_tokens") if version == "1.0" else None
    slots = tuple(slot for step in node.children(key) for slot in _slots(step, version, table))
    sequences = [slot.content for slot in slots if isinstance(slot.content, str)]
    if sorted(sequences) != (["A"] if key == "single" else ["A", "B"]):
        found = f"sequence {sequences[0]}" if sequences else "no sequence"
        if len(sequences) > 1:
            found = f"several sequences ({', '.join(sequences[:4])})"
        wanted = "sequence A" if key == "single" else "each of A and B"
        raise UnsupportedError(
            f"{node.place(key)} names {found}; it must name {wanted} exactly once"
        )
    return slots


def _slots(step: Node, version: str, table: Node | None) -> list[Slot]:
    """Read one step; without a `table`, a named token is only checked for its shape."""
    if version == "2.0" and (step.has("seq") or step.has("ids")):
        stated = step.fields.get("type_id")
        type_id = step.id("type_id") if is_id(stated) else 0
        if step.has("seq"):
            return [Slot(step.choice("seq", _TEXTS), type_id)]
        return [Slot(id, type_id) for id in step.ids("ids")]
    kinds = ("Sequence", "SpecialToken") if version == "1.0" else ("seq", "ids")
    kind = ", ".join(step.fields)
    if version == "2.0" or kind not in kinds:
        raise UnsupportedError(
            f"{step.where} is a step of kind {brief(kind)}; a template has only "
            f"{kinds[0]} and {kinds[1]} steps"
        )
    body = step.child(kind)
    type_id = body.count("type_id")
    if kind == "Sequence":
        return [Slot(body.choice("id", _TEXTS), type_id)]
    name = body.get("id", str)
    if table is None:
        return []
    if not table.has(name):
        raise LoadError(f"{step.where} names {brief(name)}, which is not in {table.where}; add it")
    entry = Node(table.fields[name], f"{table.where}[{brief(name)}]")
    return [Slot(id, type_id) for id in entry.ids("ids")]
