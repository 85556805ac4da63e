"""Write a server's requests as a shell pipeline, for a bug report."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tokspec.oracles.engine_spec import KEY_VARIABLE

_SHOW_ANY_ERROR = "(.error // empty | error), "


class Post(NamedTuple):
    """One request, and where its reply holds the answer."""

    route: str
    """A path from the server's root, or a whole URL."""
    keys: str
    """Such as `a.b`."""
    kind: type
    body: Mapping[str, Any]


class Step(NamedTuple):
    """A request, and the jq filter that makes of its reply the next one's body, or the answer."""

    post: Post
    filter: str

    @classmethod
    def of(cls, post: Post) -> "Step":
        return cls(post, f".{post.keys}")


def command(url: str, body: Mapping[str, Any] | None, *, with_key: bool) -> str:
    """Without a body, it sends what it reads. A key is named, and never written out."""
    key = f' -H "Authorization: Bearer ${KEY_VARIABLE}"' * with_key
    data = "@-" if body is None else shlex.quote(json.dumps(body))
    return f"curl -sS {shlex.quote(url)} -H 'Content-Type: application/json'{key} \\\n  -d {data}"


def pipeline(commands: Sequence[str], steps: Sequence[Step]) -> str:
    pairs = zip(commands, steps, strict=True)
    return " |\n".join(
        f"{one} |\n  jq -ac {shlex.quote(_SHOW_ANY_ERROR + step.filter)}" for one, step in pairs
    )
