"""Render a chat template from JSON on stdin. It runs as a child, so that a runaway can be ended."""

import json
import sys
from contextlib import suppress
from datetime import date
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_BYTES = 1 << 30
LONGEST_PROMPT = 20_000


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def render(request: dict[str, Any]) -> list[str]:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    # A fixed date keeps the inputs of a run the same from day to day.
    environment.globals |= {
        "raise_exception": _raise_exception,
        "strftime_now": date(2025, 1, 1).strftime,
    }
    template = environment.from_string(request["template"])
    prompts = []
    for messages in request["conversations"]:
        # Templates refuse conversations of the wrong shape, each in its own way.
        with suppress(Exception):
            prompt = template.render(
                messages=messages, add_generation_prompt=True, **request["variables"]
            )
            prompts.append(prompt[:LONGEST_PROMPT])
    return prompts


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    json.dump(render(json.load(sys.stdin)), sys.stdout)
