"""A Jinja whose filters, tests and printing can be changed without compiling the template again."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache, partial
from typing import Any

from jinja2 import Template, Undefined, nodes, pass_context
from jinja2.ext import loopcontrols
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from tokspec.impl.chat.dialect import Dialect, Generation

Override = Callable[..., Any]
"""Takes the function that it stands in for, and then that function's arguments."""
Rewrite = Callable[[nodes.Template], None]


@dataclass
class JinjaPort:
    """How an engine's Jinja differs from the spec's."""

    settings: dict[str, bool] = field(default_factory=dict)
    """Those of `jinja2.Environment`."""
    rewrites: list[tuple[Callable[..., None], tuple[Any, ...]]] = field(default_factory=list)
    """Functions that change the syntax tree, each with its further arguments."""
    overrides: list[tuple[str, Override]] = field(default_factory=list)
    """By what they change: `filter NAME`, `test NAME`, `method NAME`, `attribute NAME`, `item`,
    `print`, `truth`, `slice` or `loop`."""

    def override(self, *names: str) -> Callable[[Override], None]:
        return lambda function: self.overrides.extend((name, function) for name in names)

    def call(self, name: str, real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        for own, function in self.overrides:
            real = partial(function, real) if own == name else real
        return real(*args, **kwargs)


class _Environment(ImmutableSandboxedEnvironment):
    port = JinjaPort()

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.port.call(f"attribute {attribute}", super().getattr, obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.port.call("item", super().getitem, obj, argument)

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(obj, "__self__", None)
        if not isinstance(owner, str | dict | list) or not self.is_safe_callable(obj):
            return super().call(context, obj, *args, **kwargs)
        kwargs = {name: one for name, one in kwargs.items() if not name.endswith("_vars")}

        def real(value: Any, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(value, obj.__name__)(*args, **kwargs)

        return self.port.call(f"method {obj.__name__}", real, owner, *args, **kwargs)


def _dispatcher(name: str, real: Any) -> Callable[..., Any]:
    @pass_context
    def dispatch(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        environment: Any = context.environment
        return environment.port.call(name, partial(context.call, real), *args, **kwargs)

    return dispatch


def _through(node: nodes.Node, name: str, *args: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, f"_{name}", [*args], [], None, None)


class _Exposing(NodeTransformer):
    """Turns what Jinja leaves to Python into filters, which a port can then override."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Output | nodes.Concat):
            literal = nodes.TemplateData | nodes.Const
            node.nodes = [n if isinstance(n, literal) else _through(n, "print") for n in node.nodes]
        elif isinstance(node, nodes.If | nodes.CondExpr):
            node.test = self._tested(node.test)
        elif isinstance(node, nodes.For):
            node.iter = _through(node.iter, "loop")
        elif isinstance(node, nodes.Getitem) and isinstance(part := node.arg, nodes.Slice):
            bounds = (one or nodes.Const(None) for one in (part.start, part.stop, part.step))
            return _through(node.node, "slice", *bounds)
        return node

    def _tested(self, node: Any) -> Any:
        if isinstance(node, nodes.And | nodes.Or):
            return type(node)(self._tested(node.left), self._tested(node.right))
        if isinstance(node, nodes.Not):
            return nodes.Not(self._tested(node.node))
        return _through(node, "truth")


_EXPOSED: dict[str, Callable[..., Any]] = {
    "print": lambda value: value,
    "truth": bool,
    "loop": lambda value: value,
    "slice": lambda value, *bounds: value[slice(*bounds)],
}


@lru_cache(maxsize=64)
def _compiled(source: str, settings: str, rewrites: tuple[Any, ...]) -> Template:
    right = Dialect().environment()
    options = {"trim_blocks": True, "lstrip_blocks": True} | json.loads(settings)
    environment: SandboxedEnvironment = _Environment(
        extensions=[Generation, loopcontrols], **options
    )
    environment.globals = right.globals
    environment.filters = {n: _dispatcher(f"filter {n}", f) for n, f in right.filters.items()}
    environment.filters |= {f"_{n}": _dispatcher(n, f) for n, f in _EXPOSED.items()}
    environment.tests = {n: _dispatcher(f"test {n}", f) for n, f in right.tests.items()}
    tree = environment.parse(source)
    for rewrite, params in rewrites:
        rewrite(tree, *params)
    tree = _Exposing().visit(tree).set_environment(environment).set_lineno(1)
    return environment.from_string(tree)


@dataclass(frozen=True)
class AlteredDialect(Dialect):
    """The functions are pickled by name, so each is one at the top of a module."""

    changes: tuple[tuple[Callable[..., None], tuple[Any, ...]], ...] = ()

    @cached_property
    def _port(self) -> JinjaPort:
        port = JinjaPort()
        for change, params in self.changes:
            change(port, *params)
        return port

    def compile(self, source: str) -> Template:
        return _compiled(source, json.dumps(self._port.settings), tuple(self._port.rewrites))

    def run(self, template: Template, variables: dict[str, Any], now: datetime) -> str:
        vars(template.environment)["port"] = self._port
        return super().run(template, variables, now)


KINDS: dict[str, Callable[[Any], bool]] = {
    "null": lambda value: value is None,
    "an undefined value": lambda value: isinstance(value, Undefined),
    "a boolean": lambda value: isinstance(value, bool),
    "an integer": lambda value: type(value) is int,
    "a float": lambda value: isinstance(value, float),
    "a string": lambda value: isinstance(value, str),
    "a list": lambda value: isinstance(value, list | tuple),
    "an object": lambda value: isinstance(value, dict),
    "an empty string": lambda value: isinstance(value, str) and not value,
    "an empty list": lambda value: isinstance(value, list) and not value,
    "an empty object": lambda value: isinstance(value, dict) and not value,
    "an empty list or object": lambda value: isinstance(value, list | dict) and not value,
    "zero": lambda value: type(value) in (int, float) and not value,
    "false": lambda value: value is False,
}
"""The kinds of value that an engine may treat otherwise, by the words that name them."""
