"""Write JSON values as source code. No text can end its own literal."""

import json
from typing import Any

from tokspec.reports import visible


def python(value: Any) -> str:
    if isinstance(value, str):
        return visible.quote(value, limit=None)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{python(k)}: {python(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(python, value)) + "]"
    return repr(value)


def javascript(value: Any) -> str:
    if isinstance(value, str):
        terms = (
            json.dumps(unit) + f".repeat({count})" * (count > 1)
            for unit, count in visible.runs(value)
        )
        return " + ".join(terms) or '""'
    return json.dumps(value)
