"""Run a template so that it reports its branches, and what would steer it down the others."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import Template, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokspec.impl.chat import sandbox
from tokspec.impl.chat.dialect import Dialect
from tokspec.impl.chat.record import Chat, Json, JsonPath, walk
from tokspec.oracles.operations.chats import NOW
from tokspec.properties.inputs.chats.template_facts import TemplateFacts, constants

_CONDITIONAL = (nodes.If, nodes.CondExpr, nodes.For)
_LOG = "tokspec log"  # which no template can spell as a name
_LOOPING_FILTERS = ("join", "list", "map", "reject", "rejectattr", "select", "selectattr")
_MOST_HINTS = 400


class Trace(NamedTuple):
    """What one chat made a template do."""

    accepted: bool
    """Whether it has a prompt, and the template never looped over what is no list or object."""
    branches: frozenset[int]
    missing: list[tuple[JsonPath, str]]
    """The objects of the chat that lacked a key which the template asked for."""
    compared: list[tuple[Json, Json]]
    """Pairs of a value and a literal that it was compared with or searched for."""


def _conditionals(tree: nodes.Template) -> list[Any]:
    return [node for node in tree.find_all(_CONDITIONAL) if node.test is not None]  # type: ignore[attr-defined]


def _raises(body: list[nodes.Node]) -> bool:
    outputs = (one for node in body if isinstance(node, nodes.Output) for one in node.nodes)
    called = (one.node for one in outputs if isinstance(one, nodes.Call))
    return any(getattr(one, "name", "") == "raise_exception" for one in called)


def all_branches(facts: TemplateFacts) -> set[int]:
    """Return both ways through each condition, but for those that go straight to a rejection."""
    conditionals = [node for tree in facts.trees for node in _conditionals(tree)]
    numbers = {id(node): number for number, node in enumerate(conditionals)}
    found = {*range(2 * len(conditionals))}
    for node in (one for one in conditionals if isinstance(one, nodes.If)):
        last = node.elif_[-1] if node.elif_ else node
        found -= {2 * numbers[id(node)] + 1} if _raises(node.body) else set()
        found -= {2 * numbers[id(last)]} if _raises(node.else_) else set()
    return found


def well_typed(facts: TemplateFacts, chats: Iterable[Chat]) -> list[Chat]:
    """Drop the chats with a variable that is no list, though the template loops over it."""
    return [one for one in chats if not one.data["variables"] or trace(facts, one).accepted]


def trace(facts: TemplateFacts, chat: Chat) -> Trace:
    reference, data = facts.context.reference, chat.data
    source = reference.renderer.template(reference.definition, data)
    earlier = facts.trees[: [*facts.sources.values()].index(source)]
    offset = 2 * sum(len(_conditionals(tree)) for tree in earlier)
    variables = reference.renderer.variables(reference.definition, data)
    accepted, branches, missing, compared = json.loads(
        sandbox.render(_Tracing(), source, variables, NOW)
    )
    return Trace(
        accepted=accepted,
        branches=frozenset(offset + one for one in branches),
        missing=[(tuple(path), key) for path, key in missing],
        compared=[*map(tuple, compared)],
    )


@dataclass
class _Log:
    paths: dict[int, JsonPath]
    """By the identity of each object of the chat."""
    is_mistyped: bool = False
    branches: set[int] = field(default_factory=set)
    missing: dict[tuple[JsonPath, str], None] = field(default_factory=dict)
    compared: dict[tuple[Json, Json], None] = field(default_factory=dict)


@pass_context
def _branch(context: Context, value: Any, number: int) -> bool:
    context[_LOG].branches.add(2 * number + bool(value))
    return bool(value)


@pass_context
def _watched(context: Context, value: Any, *literals: Json) -> Any:
    log = context[_LOG]
    for literal in literals:
        if id(value) in log.paths:
            if isinstance(literal, str) and literal not in value:
                log.missing[log.paths[id(value)], literal] = None
        elif type(value) in (str, int, bool) and len(str(value)) < 100:
            log.compared[value, literal] = None
    return value


@pass_context
def _looped_over(context: Context, value: Any, _: object) -> Any:
    if isinstance(value, str | int | float):
        context[_LOG].is_mistyped = True
    return value


def _filtered(node: Any, name: str, values: list[Json]) -> Any:
    arguments = [nodes.Const(value) for value in values]
    return nodes.Filter(node, name, arguments, [], None, None) if values else node


@dataclass(frozen=True)
class _Tracing(Dialect):
    """Its "prompt" is the fields of a `Trace`, as JSON."""

    def environment(self) -> ImmutableSandboxedEnvironment:
        environment = super().environment()
        environment.filters |= {"_branch": _branch, "_watched": _watched, "_looped": _looped_over}
        return environment

    def compile(self, source: str) -> Template:
        environment = self.environment()
        tree = environment.parse(source)
        for number, node in enumerate(_conditionals(tree)):
            node.test = _filtered(node.test, "_branch", [number])
        for node in [*tree.find_all(nodes.Node)]:
            _watch(node)
        return environment.from_string(tree.set_environment(environment).set_lineno(1))  # type: ignore[arg-type]

    def run(self, template: Template, variables: dict[str, Any], now: datetime) -> str:
        log = _Log({id(one): path for path, one in walk(variables) if isinstance(one, dict)})
        accepted = False
        with suppress(Exception):  # a rejected chat still shows what the template wants
            super().run(template, variables | {_LOG: log}, now)
            accepted = not log.is_mistyped
        hints = ([*found][:_MOST_HINTS] for found in (log.missing, log.compared))
        return json.dumps([accepted, sorted(log.branches), *hints])


def _watch(node: nodes.Node) -> None:
    """Have the value that this node loops over, or compares with a literal, reported."""
    if isinstance(node, nodes.For):
        node.iter = _filtered(node.iter, "_looped", [None])
    elif isinstance(node, nodes.Filter) and node.node and node.name in _LOOPING_FILTERS:
        node.node = _filtered(node.node, "_looped", [None])
    elif isinstance(node, nodes.Compare):
        left, right = node.expr, node.ops[0].expr
        node.expr = _filtered(left, "_watched", constants(right))
        node.ops[0].expr = _filtered(right, "_watched", constants(left))
    elif isinstance(node, nodes.Call) and isinstance(method := node.node, nodes.Getattr):
        literals = constants(node.args[0]) if node.args else []
        method.node = _filtered(method.node, "_watched", literals)
    elif isinstance(node, nodes.Getattr) and not hasattr(dict, node.attr):
        node.node = _filtered(node.node, "_watched", [node.attr] * (not hasattr(str, node.attr)))
    elif isinstance(node, nodes.Getitem):
        keys = [key for key in constants(node.arg) if isinstance(key, str)]
        node.node = _filtered(node.node, "_watched", keys)
