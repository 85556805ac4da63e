"""The Jinja that chat templates are written in. `sandbox.py` runs it in a process of its own."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tokspec.impl.errors import ChatTemplateError
from tokspec.spec import implements

MAX_TEMPLATE_CHARACTERS = 1_000_000


@implements("CHAT-8")
class Generation(Extension):
    """`{% generation %}` marks the assistant's own text for training, and writes its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_written"), [], [], body, lineno=line)

    def _written(self, caller: Callable[[], str]) -> str:
        return caller()


@implements("CHAT-6")
def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@implements("CHAT-7")
def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


class PublicNamespace(Namespace):
    """A `namespace` that refuses names with a leading underscore, as transformers' does."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise TemplateError(f"a namespace cannot hold {name!r}, which starts with _")
        super().__setitem__(name, value)


@dataclass(frozen=True)
class Dialect:
    """Jinja2's sandbox, set up as the spec says. A subclass must be picklable."""

    @implements("CHAT-4", "CHAT-5")
    def environment(self) -> ImmutableSandboxedEnvironment:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[Generation, loopcontrols]
        )
        environment.filters["tojson"] = tojson
        environment.globals |= {"raise_exception": raise_exception, "namespace": PublicNamespace}
        del environment.filters["random"], environment.globals["lipsum"]  # they have no one answer
        return environment

    def compile(self, source: str) -> Template:
        return self.environment().from_string(source)

    @implements("CHAT-9")
    def run(self, template: Template, variables: dict[str, Any], now: datetime) -> str:
        # `Template.render` does this, but is slow to fail: it compiles code for each stack frame.
        context = template.new_context({"strftime_now": now.strftime} | variables)
        return "".join(template.root_render_func(context))


def parse(source: str) -> nodes.Template:
    """Return a template's syntax tree, or raise `ChatTemplateError`. Nothing is evaluated."""
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        raise ChatTemplateError(
            f"the chat template has {len(source):,} characters, and the limit is "
            f"{MAX_TEMPLATE_CHARACTERS:,}"
        )
    try:
        return Dialect().environment().parse(source)
    except (TemplateSyntaxError, RecursionError, ValueError) as error:
        raise ChatTemplateError(syntax_problem(error)) from None


def syntax_problem(error: Exception) -> str:
    line = f" at line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
    reason = "it nests too deeply" if isinstance(error, RecursionError) else str(error)
    return f"the chat template does not parse{line}: {reason.splitlines()[0][:300]}"
