"""Whatever result a file can hold is stored whole, and every view can show it."""

import io
from dataclasses import is_dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from tokspec.reports import html, junit, markdown, storage, terminal
from tokspec.reports.records import SCHEMA, Result

# A high surrogate before a low one would come back from JSON as one character.
ODD = st.text(st.characters(codec="utf-8") | st.just("\udc80"), max_size=4)
SCALARS = {
    str: st.sampled_from(["", "a", " ", "BPE-2"]) | ODD,
    int: st.integers(-2, 3) | st.integers(),
    float: st.floats(allow_nan=False, allow_infinity=False),
    bool: st.booleans(),
    type(None): st.none(),
    Any: st.none() | st.lists(ODD | st.integers(), max_size=2),
}
BY_NAME = {"hex": st.binary(max_size=3).map(bytes.hex), "schema": st.just(SCHEMA)}


def values(kind):
    origin, arguments = get_origin(kind), get_args(kind)
    if is_dataclass(kind):
        hints = get_type_hints(kind).items()
        return st.builds(kind, **{name: BY_NAME.get(name, values(hint)) for name, hint in hints})
    if origin is None:
        return SCALARS[kind]
    if origin is Literal:
        return st.sampled_from(arguments)
    if origin is tuple:
        return st.lists(values(arguments[0]), max_size=3).map(tuple)
    if origin is dict:
        return st.dictionaries(*map(values, arguments), max_size=2)
    return st.one_of(*map(values, arguments))


@settings(max_examples=30)
@given(values(Result))
def test_no_result_breaks_a_view(result):
    assert storage.from_json(storage.to_json(result)) == result
    output = io.StringIO()
    terminal.show(result, Console(file=output), verbose=True)
    for text in (output.getvalue(), markdown.render(result), html.render(result)):
        assert text.replace("\n", "").isprintable()
    assert ElementTree.fromstring(junit.render(result)).tag == "testsuites"
