"""tiktoken. A rank file holds no pattern and no special tokens, so it is told those."""

from __future__ import annotations

import base64
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tiktoken


class Adapter:
    """A tiktoken encoding built from ranks, a pattern and special tokens."""

    name = "tiktoken"
    version = version("tiktoken")

    def __init__(self, encoding: tiktoken.Encoding, allowed: list[list[str]]) -> None:
        self.encoding = encoding
        self.allowed = [set(names) for names in allowed]

    def encode(self, text: str, parse_special: bool) -> list[int]:
        allowed = self.allowed[parse_special]
        # Left at its default, disallowed_special raises on text that spells a special token.
        return self.encoding.encode(text, allowed_special=allowed, disallowed_special=())

    def decode(self, ids: list[int]) -> str:
        return self.encoding.decode(ids, errors="replace")


def read_tekken(document: dict[str, Any]) -> tuple[dict[bytes, int], str]:
    config = document["config"]
    first = config["default_num_special_tokens"]
    entries = document["vocab"][: config["default_vocab_size"] - first]
    ranks = {base64.b64decode(entry["token_bytes"]): first + entry["rank"] for entry in entries}
    return ranks, config["pattern"]


def load(
    model: str,
    *,
    tekken: bool,
    pattern: str,
    specials: dict[str, int],
    allowed: list[list[str]],
    document: str | None = None,
) -> Adapter:
    """`allowed` lists the specials to match with `parse_special` off, then with it on."""
    # tiktoken's own loader caches by path, and would answer for a file that has since changed.
    data = Path(model).read_bytes() if document is None else document.encode()
    if tekken:
        ranks, pattern = read_tekken(json.loads(data.decode()))
    else:
        lines = (line.split() for line in data.splitlines() if line.strip())
        ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    encoding = tiktoken.Encoding(
        Path(model).name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )
    return Adapter(encoding, allowed)
