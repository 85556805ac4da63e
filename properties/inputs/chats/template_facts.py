"""What a model's chat templates read, test and need."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache

from jinja2 import nodes

from tokspec.impl.chat import dialect
from tokspec.impl.chat.record import Chat, Json
from tokspec.impl.chat.renderer import RESERVED
from tokspec.impl.errors import ChatTemplateError, EncodeError
from tokspec.oracles.operations import RENDER
from tokspec.oracles.operations.chat_form import is_well_formed
from tokspec.properties.inputs.chats import parts
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.model_context import ModelContext

USUAL_ROLES = ("user", "assistant", "system", "tool")
_NOT_VARIABLES = {*RESERVED, "chat_template", "strftime_now", "loop", "caller", "varargs", "kwargs"}
MARKER_SHAPE = re.compile(r"<[^<>\s'\"]{1,60}>|\[/?[A-Z][A-Z_]{1,40}\]")
_LARGEST_ORDINARY = 2000


def _with_tool(data: Data) -> Data:
    return data | {"tools": data["tools"] or [parts.tool()]}


def _with_system(data: Data) -> Data:
    has_one = data["messages"][0]["role"] == "system"
    return data | {"messages": [parts.system()] * (not has_one) + data["messages"]}


def _as_parts(data: Data) -> Data:
    return data | {
        "messages": [
            one | {"content": parts.text_parts(text)}
            if isinstance(text := one.get("content"), str)
            else one
            for one in data["messages"]
        ]
    }


_NEEDS: tuple[Callable[[Data], Data], ...] = (dict, _with_tool, _with_system, _as_parts)
"""What some templates require of every chat."""


def constants(node: nodes.Node) -> list[Json]:
    """Return the values of a literal, or of a list of literals."""
    items = node.items if isinstance(node, nodes.List | nodes.Tuple) else [node]
    return [item.value for item in items if isinstance(item, nodes.Const)]


class TemplateFacts:
    """Read off the syntax trees, or found by trial. Members may raise `ChatTemplateError`."""

    def __init__(self, context: ModelContext) -> None:
        self.context, self.sources = context, context.definition.source.chat_templates

    @cached_property
    def trees(self) -> list[nodes.Template]:
        return [*map(dialect.parse, self.sources.values())]

    def _nodes(self) -> Iterator[nodes.Node]:
        return (node for tree in self.trees for node in tree.find_all(nodes.Node))

    @cached_property
    def variables(self) -> list[str]:
        """The names that a caller can give a value: never set, or tested for being defined."""
        names = [node for node in self._nodes() if isinstance(node, nodes.Name)]
        tested = {
            node.node.name
            for node in self._nodes()
            if isinstance(node, nodes.Test | nodes.Filter) and isinstance(node.node, nodes.Name)
            if node.name in ("defined", "undefined", "default", "d")
        }
        own = {one.name for one in names if one.ctx == "param"}
        own |= {one.name for one in names if one.ctx == "store"} - tested
        own |= {node.name for node in self._nodes() if isinstance(node, nodes.Macro)}
        own |= {*dialect.Dialect().environment().globals, *_NOT_VARIABLES}
        free = (one.name for one in names if one.name not in own)
        return [name for name in dict.fromkeys(free) if not name.endswith("_token")]

    @cached_property
    def names(self) -> list[str]:
        """Every name and attribute that is used, and every filter and test."""
        found = (getattr(node, "attr", None) or getattr(node, "name", "") for node in self._nodes())
        return [*filter(None, dict.fromkeys(found))]

    @cached_property
    def strings(self) -> list[str]:
        """Every string literal, and all the text between tags."""
        found = (getattr(node, "data", getattr(node, "value", None)) for node in self._nodes())
        return [*dict.fromkeys(one for one in found if isinstance(one, str) and one)]

    @cached_property
    def roles(self) -> list[str]:
        """The roles that are compared with, beyond the usual ones."""
        tests = (node for node in self._nodes() if isinstance(node, nodes.Compare))
        found = (
            value
            for test in tests
            if _is_role(test.expr)
            for value in constants(test.ops[0].expr)
            if isinstance(value, str) and value and value not in USUAL_ROLES
        )
        return [*dict.fromkeys(found)]

    @cached_property
    def syntax(self) -> list[str]:
        """The strings that mean something to the template: it searches for them, or they mark."""
        sought = [
            value
            for node in self._nodes()
            for operand in _searched_for(node)
            for value in constants(operand)
            if isinstance(value, str) and not value.isidentifier()
        ]
        markers = MARKER_SHAPE.findall("\n".join(self.strings))
        return [*filter(None, dict.fromkeys([*sought, *markers]))][:60]

    @cached_property
    def _need(self) -> Callable[[Data], Data] | None:
        ordinary = parts.chat(parts.user())
        return next((need for need in _NEEDS if self._accepts(Chat.of(need(ordinary)))), None)

    @cached_property
    def problem(self) -> str:
        """Why no chat can be made for this model, if none can."""
        try:
            if self._need is None:
                chat = Chat.of(parts.chat(parts.user()))
                RENDER.operation.answer(self.context.reference, chat)
        except (EncodeError, ChatTemplateError) as error:
            return str(error).replace("rejects this chat", "rejects an ordinary chat")
        return ""

    def _accepts(self, chat: Chat) -> bool:
        try:
            return self.context.prompt(chat) is not None
        except ChatTemplateError:
            if len(chat) <= _LARGEST_ORDINARY:
                raise
            return False  # a sound template may take the square of a long chat's length

    def accepted(self, drafts: Iterable[Data]) -> list[Chat]:
        """Add what the template needs, and return the drafts that are well formed and accepted."""
        need = self._need or dict
        chats = dict.fromkeys(Chat.of(need(one)) for one in drafts if is_well_formed(one))
        return [*filter(self._accepts, chats)]


@lru_cache(maxsize=4)
def facts_of(context: ModelContext) -> TemplateFacts:
    return TemplateFacts(context)


def _is_role(node: nodes.Node) -> bool:
    key = constants(node.arg) if isinstance(node, nodes.Getitem) else []
    return "role" in (*key, getattr(node, "attr", None), getattr(node, "name", None))


def _searched_for(node: nodes.Node) -> list[nodes.Expr]:
    if isinstance(node, nodes.Compare):
        return [node.expr, node.ops[0].expr]
    is_method = isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr)
    is_replace = isinstance(node, nodes.Filter) and node.name == "replace"
    return getattr(node, "args", [])[:1] if is_method or is_replace else []
