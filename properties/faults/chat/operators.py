"""Faults in a template engine's filters, tests, methods and expressions."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any, NoReturn

from jinja2 import TemplateError, Undefined, nodes
from jinja2.runtime import LoopContext

from tokspec.oracles.engine import Failure
from tokspec.properties.faults.chat.altered import fault, named_in_error
from tokspec.properties.faults.chat.jinja_port import KINDS, JinjaPort
from tokspec.properties.faults.chat.strings import LENGTHS, SIDES, WHITESPACE
from tokspec.properties.faults.registry import Evidence, Params, each
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import facts_of

Real = Callable[..., Any]
_AS_JINJA2 = "Do as Jinja2 does, in which values behave as Python's."
_STRIPS = dict(zip(("strip", "lstrip", "rstrip"), SIDES.values(), strict=True))
_TYPE_TESTS = "defined undefined none string mapping iterable sequence number boolean true false"


def _uses(evidence: Evidence) -> Iterator[tuple[str, nodes.Filter | nodes.Test | nodes.Call]]:
    for tree in facts_of(evidence.context).trees:
        for node in tree.find_all(nodes.Expr):
            if isinstance(node, nodes.Filter | nodes.Test):
                yield f"{type(node).__name__.lower()} {node.name}", node
            elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
                yield f"method {node.node.attr}", node


def _blamed(evidence: Evidence) -> list[str]:
    names = dict.fromkeys(name for name, _ in _uses(evidence))
    return [name for name in names if named_in_error(evidence, name.split()[1:])]


def _absent(evidence: Evidence) -> list[Params]:
    """An error on a missing value does not show that the function fails on any other."""
    missing = ("null", "an undefined value")
    names = _blamed(evidence)
    return each(
        *(n for n in names if not any(evidence.fits("value-refused", n, k) for k in missing))
    )


def _fail(what: str, /, *_: object, **__: object) -> NoReturn:
    raise TemplateError(f"unsupported: {what}")


@fault.jinja(
    "function-unsupported",
    "CHAT-4",
    "A filter, a test or a method that the template uses is missing, at least for this value",
    "Implement it. Templates call the methods of Python's strings and dicts too.",
    variants=each("method strip", "filter items", "filter trim"),
    guess=_absent,
    detail="the {0}",
    reads_errors=True,
)
def _unsupported(port: JinjaPort, name: str) -> None:
    port.override(name)(partial(_fail, name))


def _keywords(evidence: Evidence) -> Iterator[Params]:
    for name, node in _uses(evidence):
        yield from product([name], named_in_error(evidence, (str(one.key) for one in node.kwargs)))


@fault.jinja(
    "keyword-argument-refused",
    "CHAT-4",
    "A filter or a method gives an error for one of its keyword arguments",
    "Accept it. tojson takes ensure_ascii, indent, separators and sort_keys.",
    variants=[("filter tojson", "ensure_ascii"), ("filter tojson", "indent")],
    guess=_keywords,
    detail="{1} of the {0}",
    reads_errors=True,
)
def _keyword_refused(port: JinjaPort, name: str, keyword: str) -> None:
    @port.override(name)
    def _(real: Real, *args: Any, **kwargs: Any) -> Any:
        return _fail(keyword) if keyword in kwargs else real(*args, **kwargs)


@fault.jinja(
    "value-refused",
    "CHAT-4",
    "A filter or a loop gives an error for a kind of value that Jinja2's takes",
    _AS_JINJA2,
    variants=[("filter string", "null"), ("filter trim", "an undefined value")],
    guess=lambda evidence: product(
        [*_blamed(evidence), *["loop"] * bool(named_in_error(evidence, ["loop"]))], KINDS
    ),
    detail="the {0}, for {1}",
    reads_errors=True,
)
def _value_refused(port: JinjaPort, name: str, kind: str) -> None:
    @port.override(name)
    def _(real: Real, value: Any, *args: Any, **kwargs: Any) -> Any:
        return _fail(name) if KINDS[kind](value) else real(value, *args, **kwargs)


def _tests(evidence: Evidence) -> Iterable[Params]:
    used = facts_of(evidence.context).names
    kinds = [*KINDS][:8]
    if isinstance(evidence.actual, Failure):  # a wrong test let a value through to what fails
        kinds = ["null"] * bool(named_in_error(evidence, ("none", "None", "NoneType", "null")))
    return product([name for name in _TYPE_TESTS.split() if name in used], kinds)


@fault.jinja(
    "type-test-wrong",
    "CHAT-4",
    "A test such as `is iterable` gives the other answer for a kind of value",
    _AS_JINJA2,
    variants=[("iterable", "null"), ("iterable", "a string"), ("mapping", "an object")],
    guess=_tests,
    detail="`is {0}`, for {1}",
    reads_errors=True,
)
def _test_wrong(port: JinjaPort, test: str, kind: str) -> None:
    @port.override(f"test {test}")
    def _(real: Real, value: Any) -> bool:
        return bool(real(value)) != KINDS[kind](value)


@fault.jinja(
    "truth-wrong",
    "CHAT-4",
    "An empty value counts as true in a condition",
    "Empty strings, lists and objects and zero are false, as in Python.",
    variants=each(
        "an empty list or object", "an empty list", "an empty object", "an empty string", "zero"
    ),
    detail="{0}",
)
def _truth_wrong(port: JinjaPort, kind: str) -> None:
    port.override("truth")(lambda real, value: KINDS[kind](value) or real(value))


_TRIMS = {
    "the filter trim and the strip methods": ("filter trim", *(f"method {m}" for m in _STRIPS)),
    "the filter trim": ("filter trim",),
    "the strip methods": tuple(f"method {name}" for name in _STRIPS),
}


@fault.jinja(
    "trim-whitespace-differs",
    "CHAT-4",
    "Trimming takes another set of characters for whitespace",
    "Trim what Python's str.strip does: White_Space, and U+001C to U+001F.",
    variants=[*product([*WHITESPACE][1:], _TRIMS)],
    detail="{0}, in {1}",
)
def _trim_differs(port: JinjaPort, what: str, where: str) -> None:
    @port.override(*_TRIMS[where])
    def _(real: Real, value: Any, characters: str | None = None) -> Any:
        return real(value, WHITESPACE[what] if characters is None else characters)


def _strip_as_affix(real: Real, text: str, affix: str | None = None) -> Any:
    if not affix:
        return real(text)
    from_start, from_end = (
        real(f"{affix}\0", affix)[0] == "\0",
        real(f"\0{affix}", affix)[-1] == "\0",
    )
    return text.removeprefix(affix * from_start).removesuffix(affix * from_end)


def _default_for(is_absent: Callable[[Any], bool]) -> Real:
    def default(real: Real, value: Any, *args: Any, **kwargs: Any) -> Any:
        return real(Undefined() if is_absent(value) else value, *args, **kwargs)

    return default


def _counting(unit: str) -> Real:
    return lambda real, value: LENGTHS[unit](value) if isinstance(value, str) else real(value)


def _sorted_items(real: Real, value: Any) -> Any:
    return sorted(real(value), key=lambda pair: str(pair[0]))


_METHODS = _TRIMS["the strip methods"]
_REPLACES, _LENGTHS = ("filter replace", "method replace"), ("filter length", "filter count")
_WRONG: dict[str, tuple[tuple[str, ...], Real]] = {
    "strip ignores its argument": (_METHODS, lambda real, text, *_: real(text)),
    "lstrip and rstrip ignore their argument": (_METHODS[1:], lambda real, text, *_: real(text)),
    "strip takes its argument off once": (_METHODS, _strip_as_affix),
    "trim does nothing": (("filter trim",), lambda real, value, *_: str(value)),
    "split cuts only once": (("method split",), lambda real, text, by=None, *_: real(text, by, 1)),
    "split ignores its limit": (("method split",), lambda real, text, by=None, *_: real(text, by)),
    "split drops empty parts": (("method split",), lambda real, *a: [*filter(None, real(*a))]),
    "split drops empty parts at the end": (
        ("method split",),
        lambda real, text, by=None, *a: real(
            re.sub(f"(?:{re.escape(by or ' ')})+\\Z", "", text), by, *a
        ),
    ),
    "replace changes only the first": (
        _REPLACES,
        lambda real, v, old, new, *_: real(v, old, new, 1),
    ),
    "length counts bytes": (_LENGTHS, _counting("bytes")),
    "length counts UTF-16 units": (_LENGTHS, _counting("UTF-16 units")),
    "default also replaces null": (("filter default",), _default_for(lambda value: value is None)),
    "default also replaces empty and false": (("filter default",), _default_for(lambda v: not v)),
    "default ignores its second argument": (
        ("filter default",),
        lambda real, *a, **_: real(*a[:2]),
    ),
    "dictsort goes by case": (("filter dictsort",), lambda real, v, *_, **__: real(v, True)),
    "dictsort does not sort": (("filter dictsort",), lambda real, v, *_, **__: [*v.items()]),
    "items are sorted": (("filter items", "method items"), _sorted_items),
    "upper changes only ASCII": (
        ("filter upper", "method upper"),
        lambda real, value: re.sub("[a-z]+", lambda found: found[0].upper(), str(value)),
    ),
    "get gives its default for null": (
        ("method get",),
        lambda real, one, key, default=None: default if real(one, key) is None else one[key],
    ),
    "a negative index finds nothing": (
        ("item",),
        lambda real, one, key: Undefined() if type(key) is int and key < 0 else real(one, key),
    ),
    "a slice ignores its step": (("slice",), lambda real, one, a, b, _: real(one, a, b, None)),
    "a slice ignores a negative end": (
        ("slice",),
        lambda real, one, a, b, step: real(one, a, None if b and b < 0 else b, step),
    ),
}


@fault.jinja(
    "function-wrong",
    "CHAT-4",
    "A filter, a method or an index works otherwise than Jinja2's",
    _AS_JINJA2,
    variants=each(*_WRONG),
    detail="{0}",
)
def _function_wrong(port: JinjaPort, how: str) -> None:
    port.override(*_WRONG[how][0])(_WRONG[how][1])


_LOOPS: dict[str, tuple[tuple[str, ...], Callable[[Any], Any]]] = {
    "index0 counts from 1": (("index0",), lambda loop: loop.index),
    "index counts from 0": (("index",), lambda loop: loop.index0),
    "last is never true": (("last",), lambda loop: False),
    "first is never true": (("first",), lambda loop: False),
    "previtem and nextitem are undefined": (("previtem", "nextitem"), lambda loop: Undefined()),
    "previtem is undefined": (("previtem",), lambda loop: Undefined()),
    "nextitem is undefined": (("nextitem",), lambda loop: Undefined()),
}


@fault.jinja(
    "loop-attribute-wrong",
    "CHAT-4",
    "An attribute of `loop` is absent or wrong",
    _AS_JINJA2,
    variants=each(*_LOOPS),
    detail="{0}",
)
def _loop_attribute(port: JinjaPort, how: str) -> None:
    @port.override(*(f"attribute {name}" for name in _LOOPS[how][0]))
    def _(real: Real, owner: Any, name: str) -> Any:
        return _LOOPS[how][1](owner) if isinstance(owner, LoopContext) else real(owner, name)


@fault.jinja(
    "key-hides-method",
    "CHAT-4",
    "A key such as `items` is found where Jinja2 finds the dict's method",
    "After a dot, look for an attribute first and for a key second.",
)
def _key_hides_method(port: JinjaPort) -> None:
    @port.override(*(f"attribute {name}" for name in ("items", "keys", "values", "get")))
    def _(real: Real, owner: Any, name: str) -> Any:
        return owner[name] if isinstance(owner, dict) and name in owner else real(owner, name)


@fault.variables(
    "strftime-now-missing",
    "CHAT-9",
    "The function strftime_now is not defined",
    "Give the template strftime_now(format), which writes the present time.",
)
def _no_clock(variables: Data) -> Data:
    return variables | {"strftime_now": Undefined(name="strftime_now")}
