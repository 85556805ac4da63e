"""The specification: numbered clauses in Markdown, and the links from code to them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

_Target = TypeVar("_Target")
_CLAUSE = re.compile(
    r"^\*\*([A-Z]+-\d+) \(([^)]+)\)\.\*\*(.*?)(?=^\*\*[A-Z]+-\d+ \(|^#+ |\Z)", re.M | re.S
)
_EXAMPLE = re.compile(r"^```example ([A-Z]+-\d+)/([\w-]+)\n(.*?)^```\n?", re.M | re.S)

IMPLEMENTATIONS: dict[str, list[str]] = defaultdict(list)
"""For each clause id, the functions and classes imported so far that implement it."""


@dataclass(frozen=True)
class Example:
    """A worked example; `body` is its JSON."""

    clause: str
    name: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Clause:
    """One rule. `text` is Markdown, without the examples."""

    id: str
    title: str
    text: str
    page: str
    examples: tuple[Example, ...]


@cache
def clauses() -> dict[str, Clause]:
    """Return every clause by id, in reading order."""
    found: dict[str, Clause] = {}
    for page in sorted(files(__name__).iterdir(), key=lambda entry: entry.name):
        if not page.name.endswith(".md") or page.name == "README.md":
            continue
        for clause_id, title, body in _CLAUSE.findall(page.read_text(encoding="utf-8")):
            assert clause_id not in found, f"{clause_id} is defined twice"
            examples = tuple(
                Example(owner, name, json.loads(source))
                for owner, name, source in _EXAMPLE.findall(body)
            )
            text = _EXAMPLE.sub("", body).strip()
            found[clause_id] = Clause(clause_id, title, text, page.name, examples)
    return found


def implements(*clause_ids: str) -> Callable[[_Target], _Target]:
    """Mark a function or class as the code for these clauses. It is returned unchanged."""

    def register(target: _Target) -> _Target:
        for clause_id in clause_ids:
            IMPLEMENTATIONS[clause_id].append(getattr(target, "__qualname__", repr(target)))
        return target

    return register
