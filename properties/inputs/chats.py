"""Chat prompts in the model's own template."""

import json
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from tokspec.impl.definition import Definition

SLOT = "MESSAGE-GOES-HERE"
TIMEOUT_SECONDS = 20.0
_ROLES = [
    ["user"],
    ["system", "user"],
    ["user", "assistant", "user"],
    ["user", "assistant", "tool"],
]
_MESSAGES = ["Hi", "", " What is 2 + 2? ", "\nfirst\n\nsecond\n", "Done.", "你好 😀", "a <b> |c|"]


@lru_cache(maxsize=16)
def _render(request: str) -> tuple[str, ...]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("chat_render.py"))]
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return ()
    prompts = json.loads(done.stdout) if done.returncode == 0 else ()
    return tuple(prompt.encode(errors="replace").decode() for prompt in prompts)


def rendered(definition: Definition) -> tuple[str, ...]:
    """Return prompts with `SLOT` for each message: none if the template fails or runs away."""
    source = definition.source
    if not source.chat_template:
        return ()
    request = {
        "template": source.chat_template,
        "conversations": [[{"role": role, "content": SLOT} for role in one] for one in _ROLES],
        "variables": {
            f"{r}_token": definition.tokens.get(id, "") for r, id in source.roles.items()
        },
    }
    return _render(json.dumps(request))


def frames(definition: Definition) -> tuple[str, ...]:
    """As `rendered`, falling back on a made-up layout of the model's control tokens."""
    markers = [token.content for token in definition.added if token.special] or [""]
    opening, closing = (markers * 3)[1:3]
    return rendered(definition) or (f"{opening}user\n{SLOT}{closing}\n{opening}assistant\n",)


def examples(definition: Definition) -> list[str]:
    return [frame.replace(SLOT, message) for frame in frames(definition) for message in _MESSAGES]
