"""Read and write the `truncation` and `padding` of a tokenizer.json."""

from typing import Any

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.limits import Limits, Padding, Truncation
from tokspec.impl.stages.lengths import Padder, Side, Strategy
from tokspec.spec import implements

_SIDES: dict[str, Side] = {"Right": "right", "Left": "left"}
_STRATEGIES: dict[str, Strategy] = {
    "LongestFirst": "longest_first",
    "OnlyFirst": "only_first",
    "OnlySecond": "only_second",
}
_NAMES = {value: name for name, value in {**_SIDES, **_STRATEGIES}.items()}


@implements("LOAD-2", "PREP-6")
def read(root: Node, notices: list[Notice]) -> tuple[Limits, Padder]:
    """Only a bad length, pad token or pad id stops the file from loading."""
    truncation, padding, padder = None, None, Padder()
    if root.has("truncation"):
        node = root.child("truncation")
        text = f"truncation to {node.count('max_length'):,} ids: every id is returned"
        notices.append(Notice("not reproduced", text))
        try:
            truncation = _truncation(node)
        except LoadError as error:
            notices.append(Notice("note", f"the truncation was not read, because {error}"))
    if root.has("padding"):
        node = root.child("padding")
        text = f"padding with {brief(node.get('pad_token', str))}: no pad id is added"
        notices.append(Notice("not reproduced", text))
        padder = Padder(node.id("pad_id"))
        try:
            padding, padder = _padding(node), Padder(padder.id, node.count("pad_type_id", 0))
        except LoadError as error:
            notices.append(Notice("note", f"only the pad id was read, because {error}"))
    return Limits(truncation, padding), padder


def _truncation(node: Node) -> Truncation:
    return Truncation(
        max_length=node.count("max_length"),
        strategy=_STRATEGIES[node.choice("strategy", _STRATEGIES, "LongestFirst")],
        side=_SIDES[node.choice("direction", _SIDES, "Right")],
        stride=node.count("stride", 0),
    )


def _padding(node: Node) -> Padding:
    by_batch = node.fields.get("strategy") == "BatchLongest"
    return Padding(
        length=None if by_batch else node.child("strategy").count("Fixed"),
        multiple_of=node.count("pad_to_multiple_of", 1) or 1,
        side=_SIDES[node.choice("direction", _SIDES, "Right")],
    )


def write(definition: Definition) -> dict[str, Any]:
    """Return both sections. A setting never becomes one, as that would cut or pad every text."""
    sections: dict[str, Any] = {"truncation": None, "padding": None}
    if truncation := definition.limits.truncation:
        sections["truncation"] = {
            "direction": _NAMES[truncation.side],
            "max_length": truncation.max_length,
            "strategy": _NAMES[truncation.strategy],
            "stride": truncation.stride,
        }
    if (padding := definition.limits.padding) and (id := definition.pad_id) is not None:
        sections["padding"] = {
            "strategy": "BatchLongest" if padding.length is None else {"Fixed": padding.length},
            "direction": _NAMES[padding.side],
            "pad_to_multiple_of": padding.multiple_of if padding.multiple_of > 1 else None,
            "pad_id": id,
            "pad_type_id": definition.padder.type_id,
            "pad_token": definition.tokens.get(id, f"id {id}"),
        }
    return sections
