"""Read a tokenizer.json's post-processor into the ids that go before and after a text."""

from collections.abc import Iterator
from typing import Literal

from tokspec.impl.definition import Notice, Template
from tokspec.impl.errors import LoadError, UnsupportedError, brief
from tokspec.impl.formats.hf_json.nodes import Node, is_id
from tokspec.spec import implements

Policy = Literal["full", "template-only"]
_Item = str | list[int]
"""The name of an input sequence, or a run of ids."""

_UNTYPED = {
    "RobertaProcessing": ("sep", "cls", "trim_offsets", "add_prefix_space"),
    "BertProcessing": ("sep", "cls"),
    "TemplateProcessing": ("single", "pair"),
}
_PAIR = Notice(
    "not reproduced",
    "the post-processor's pair template and type_id values are discarded: one text is encoded",
)


@implements("TPL-2")
def read_template(node: Node, version: str, notices: list[Notice]) -> Template:
    template = Template()
    after_template = False
    for kind, step in _steps(node, version):
        if kind == "ByteLevel":
            continue  # it moves offsets and leaves the ids alone
        if after_template:
            # A template hands on its items one by one, so the next step takes them for a pair.
            raise UnsupportedError(
                f"{step.where} is a {kind} after a TemplateProcessing, which tokenizers applies "
                "to each item of the template; write one template that does both"
            )
        after_template = kind == "TemplateProcessing"
        outer = _single(step, version) if after_template else _wrapper(step)
        template = Template(outer.prefix + template.prefix, template.suffix + outer.suffix)
        if _PAIR not in notices:
            notices.append(_PAIR)
    return template


@implements("LOAD-2")
def require_template_only(root: Node, model_kind: str) -> None:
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


def _wrapper(node: Node) -> Template:
    ids = []
    for key in ("cls", "sep"):
        entry = node.get(key, list)
        if len(entry) != 2 or not isinstance(entry[0], str) or not is_id(entry[1]):
            node.wrong(key, "[token, id]")
        ids.append(entry[1])
    return Template((ids[0],), (ids[1],))


def _single(node: Node, version: str) -> Template:
    for step in node.children("pair"):
        _item(step, version, None)
    table = node.child("special_tokens") if version == "1.0" else None
    items = [_item(step, version, table) for step in node.children("single")]
    sequences = [item for item in items if isinstance(item, str)]
    if sequences != ["A"]:
        found = "sequence B" if sequences == ["B"] else "no sequence"
        if len(sequences) > 1:
            found = f"several sequences ({', '.join(sequences[:4])})"
        raise UnsupportedError(
            f"{node.place('single')} names {found}; it must name sequence A exactly once"
        )
    at = items.index("A")
    prefix, suffix = (
        tuple(id for run in side if isinstance(run, list) for id in run)
        for side in (items[:at], items[at + 1 :])
    )
    return Template(prefix, suffix)


def _item(step: Node, version: str, table: Node | None) -> _Item:
    """Read one step; without a `table`, a named token is only checked for its shape."""
    if version == "2.0" and step.has("seq"):
        return step.choice("seq", ("A", "B"))
    if version == "2.0" and step.has("ids"):
        return step.ids("ids")
    kinds = ("Sequence", "SpecialToken") if version == "1.0" else ("seq", "ids")
    kind = ", ".join(step.fields)
    if version == "2.0" or kind not in kinds:
        raise UnsupportedError(
            f"{step.where} is a step of kind {brief(kind)}; a template has only "
            f"{kinds[0]} and {kinds[1]} steps"
        )
    body = step.child(kind)
    body.count("type_id")
    if kind == "Sequence":
        return body.choice("id", ("A", "B"))
    name = body.get("id", str)
    if table is None:
        return []
    if not table.has(name):
        raise LoadError(f"{step.where} names {brief(name)}, which is not in {table.where}; add it")
    return Node(table.fields[name], f"{table.where}[{brief(name)}]").ids("ids")
