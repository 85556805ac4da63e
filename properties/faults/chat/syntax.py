"""Faults in how a template engine reads a template: whitespace, tags and scopes."""

import re
from itertools import product

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.properties.faults.chat.altered import fault, named_in_error
from tokspec.properties.faults.chat.jinja_port import JinjaPort
from tokspec.properties.faults.registry import each

_SETTINGS = "Turn trim_blocks and lstrip_blocks on, and keep_trailing_newline off."
_TAGS = {"statements": ("{%", "%}"), "expressions": ("{{", "}}"), "comments": ("{#", "#}")}
_SCOPE = "tokspec_scope"


@fault.jinja(
    "block-whitespace-kept",
    "CHAT-5",
    "Whitespace beside block tags is kept",
    _SETTINGS,
    variants=each("trim_blocks", "lstrip_blocks", "trim_blocks and lstrip_blocks"),
    detail="as without {0}",
)
def _blocks_not_trimmed(port: JinjaPort, settings: str) -> None:
    port.settings |= dict.fromkeys(settings.split(" and "), False)


@fault.jinja(
    "trailing-newline-kept", "CHAT-5", "The line break that ends the template is kept", _SETTINGS
)
def _trailing_newline(port: JinjaPort) -> None:
    port.settings["keep_trailing_newline"] = True


@fault.hook(
    "template",
    2,
    "whitespace-control-ignored",
    "CHAT-5",
    "A minus sign in a tag does not remove whitespace",
    "A minus sign removes all whitespace on its side of any tag, line breaks included.",
    variants=[*product(("all tags", *_TAGS), ("either side", "the left", "the right"))],
    detail="in {0}, on {1}",
)
def _minus_ignored(source: str, _: Definition, tags: str, side: str) -> str:
    for opening, closing in [_TAGS[tags]] if tags in _TAGS else _TAGS.values():
        source = source.replace(f"{opening}-", opening) if side != "the right" else source
        source = source.replace(f"-{closing}", closing) if side != "the left" else source
    return source


@fault.hook(
    "template",
    2,
    "tag-unsupported",
    "CHAT-4",
    "The engine does not know a tag of the template",
    "Implement the tag. `generation` only writes its body.",
    variants=each("generation"),
    guess=lambda evidence: each(
        *named_in_error(evidence, ("generation", "break", "continue", "macro", "call", "filter"))
    ),
    detail="{0}",
    reads_errors=True,
)
def _tag_unsupported(source: str, _: Definition, tag: str) -> str:
    if re.search(rf"\{{%[-+]?\s*{tag}\b", source):
        raise EncodeError(f"unknown tag {tag}")
    return source


class _Removing(NodeTransformer):
    def __init__(self, kinds: tuple[type, ...]) -> None:
        self._kinds = kinds

    def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
        return nodes.Output([]) if isinstance(node, self._kinds) else super().generic_visit(node)


def _remove(tree: nodes.Template, *kinds: type) -> None:
    _Removing(kinds).visit(tree)


def _empty_generation_blocks(tree: nodes.Template) -> None:
    for block in tree.find_all(nodes.CallBlock):
        block.body = [] if isinstance(block.call.node, nodes.ExtensionAttribute) else block.body


@fault.jinja(
    "generation-block-dropped",
    "CHAT-8",
    "What stands in a generation block is left out",
    "Write the body of `generation` like any other text.",
)
def _generation_dropped(port: JinjaPort) -> None:
    port.rewrites.append((_empty_generation_blocks, ()))


@fault.jinja(
    "loop-control-ignored",
    "CHAT-4",
    "break or continue does nothing",
    "Implement both, as Jinja2's extension loopcontrols does.",
    variants=each("break", "continue", "break and continue"),
    detail="{0}",
)
def _loop_control_ignored(port: JinjaPort, tags: str) -> None:
    kinds = (getattr(nodes, tag.title()) for tag in tags.split(" and "))
    port.rewrites.append((_remove, tuple(kinds)))


def _filter_inside_loops(tree: nodes.Template, skips: bool) -> None:
    for loop in [*tree.find_all(nodes.For)]:
        if loop.test:
            loop.body = [nodes.If(loop.test, loop.body, [], [])] if skips else loop.body
            loop.test = None


@fault.jinja(
    "loop-condition-wrong",
    "CHAT-4",
    "The `if` of a for loop does not filter the items first",
    "Filter first, so that loop.first, loop.last and loop.index count only what is left.",
    variants=each(True, False),
    detail=lambda skips: "the loop counts the items that it skips" if skips else "it is ignored",
)
def _loop_condition(port: JinjaPort, skips: bool) -> None:
    port.rewrites.append((_filter_inside_loops, (skips,)))


class _Sharing(NodeTransformer):
    """Keeps some variables in one namespace, outside macros."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
        if isinstance(node, nodes.Name) and node.name in self._names:
            if node.ctx == "store":
                return nodes.NSRef(_SCOPE, node.name)
            return nodes.Getattr(nodes.Name(_SCOPE, "load"), node.name, "load")
        return node if isinstance(node, nodes.Macro) else super().generic_visit(node)


def _share_loop_variables(tree: nodes.Template) -> None:
    loops = [*tree.find_all(nodes.For)]
    targets = (one.target for loop in loops for one in loop.find_all(nodes.Assign))
    names = {one.name for one in targets if isinstance(one, nodes.Name) and one.name[0] != "_"}
    bound = (one for loop in loops for one in (loop.target, *loop.target.find_all(nodes.Name)))
    names -= {getattr(one, "name", "") for one in (*bound, *tree.find_all(nodes.NSRef))}
    _Sharing(names).visit(tree)
    first = [nodes.Keyword(name, nodes.Name(name, "load")) for name in sorted(names)]
    namespace = nodes.Call(nodes.Name("namespace", "load"), [], first, None, None)
    tree.body.insert(0, nodes.Assign(nodes.Name(_SCOPE, "store"), namespace))


@fault.jinja(
    "loop-variables-leak",
    "CHAT-4",
    "A variable that is set in a loop keeps its value after the iteration",
    "Give each iteration a scope of its own; only a namespace carries a value out.",
)
def _loop_variables_leak(port: JinjaPort) -> None:
    port.rewrites.append((_share_loop_variables, ()))


def _forget_namespace_writes(tree: nodes.Template) -> None:
    for loop in tree.find_all(nodes.For):
        for one in loop.find_all(nodes.Assign):
            one.target = (
                nodes.Name(_SCOPE, "store") if isinstance(one.target, nodes.NSRef) else one.target
            )


@fault.jinja(
    "namespace-writes-lost",
    "CHAT-4",
    "Setting an attribute of a namespace in a loop has no effect",
    "Share a namespace between scopes, and never copy it.",
)
def _namespace_writes_lost(port: JinjaPort) -> None:
    port.rewrites.append((_forget_namespace_writes, ()))


def _unread_escapes(tree: nodes.Template, character: str) -> None:
    for one in tree.find_all(nodes.Const):
        if isinstance(one.value, str):
            one.value = one.value.replace(character, repr(character)[1:-1])


@fault.jinja(
    "string-escapes-not-read",
    "CHAT-4",
    "An escape in a string of the template is printed as it is spelled",
    "Read the escapes of a string literal as Python does.",
    variants=each("\n", "\t"),
    detail="{0!r}",
)
def _escapes_not_read(port: JinjaPort, character: str) -> None:
    port.rewrites.append((_unread_escapes, (character,)))


class _ComparingByIdentity(NodeTransformer):
    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        self.generic_visit(node)
        if len(node.ops) > 1 or (op := node.ops[0].op) not in ("eq", "ne"):
            return node
        test = nodes.Test(node.expr, "eq", [node.ops[0].expr], [], None, None)
        return test if op == "eq" else nodes.Not(test)


def _compare_through_test(tree: nodes.Template) -> None:
    _ComparingByIdentity().visit(tree)


@fault.jinja(
    "objects-compared-by-identity",
    "CHAT-4",
    "== is false for two objects or lists with the same contents",
    "Compare lists and objects by their contents, as Python does.",
)
def _by_identity(port: JinjaPort) -> None:
    port.rewrites.append((_compare_through_test, ()))
    port.override("test eq")(
        lambda real, a, b: a is b if isinstance(a, dict | list) else real(a, b)
    )
