"""Hugging Face tokenizers, in both its APIs."""

from __future__ import annotations

from typing import Any

import tokenizers


class Common:
    """What the adapters for both major versions share."""

    name = "tokenizers"
    version = tokenizers.__version__
    inner: Any

    def decode(self, ids: list[int], skip_special: bool) -> Any:
        return self.inner.decode(ids, skip_special_tokens=skip_special)


class Version0(Common):
    """The adapter for tokenizers 0.x."""

    def __init__(self, tokenizer: Any) -> None:
        self.inner = tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        self.inner.encode_special_tokens = not parse_special
        return self.inner.encode(text, add_special_tokens=add_special).ids

    def stream(self, ids: list[int], skip_special: bool) -> list[str]:
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=skip_special)
        return [stream.step(self.inner, id) or "" for id in ids]


class Version1(Common):
    """The adapter for tokenizers 1.x."""

    def __init__(self, tokenizer: Any) -> None:
        self.inner = tokenizer.compile()

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        return self.inner.encode(
            text,
            add_special_tokens=add_special,
            encode_special_tokens=not parse_special,
            padding=None,
            truncation=None,
        ).ids

    def stream(self, ids: list[int], skip_special: bool) -> list[str]:
        stream = self.inner.decode_stream(skip_special_tokens=skip_special)
        return [stream.step(id) or "" for id in ids]


def load(model: str, document: str | None = None) -> Common:
    """Read the file, or `document` in its place."""
    kind = tokenizers.Tokenizer
    tokenizer = kind.from_file(model) if document is None else kind.from_str(document)
    return Version1(tokenizer) if hasattr(tokenizer, "compile") else Version0(tokenizer)
