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
        # `encode_batch_fast` is quicker, but it is another path than the one under test.
        return self.inner.encode(text, add_special_tokens=add_special).ids

    def stream(self, ids: list[int], skip_special: bool) -> list[str]:
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=skip_special)
        return [stream.step(self.inner, id) or "" for id in ids]


class Native0(Version0):
    """The same on the user's own file, which states its trimming, pair template and padding."""

    def __init__(self, tokenizer: Any, pad_token: str | None) -> None:
        stated = tokenizer.padding or {}
        self.padding = {key: stated[key] for key in ("pad_id", "pad_type_id") if key in stated}
        if pad_token is not None and pad_token != stated.get("pad_token"):
            self.padding["pad_id"] = tokenizer.token_to_id(pad_token)
        super().__init__(tokenizer)

    def offsets(self, text: str, add_special: bool) -> Any:
        self.inner.encode_special_tokens = False
        return self.inner.encode(text, add_special_tokens=add_special)

    def prepare(self, text: str, second: str | None = None, **options: Any) -> Any:
        self.inner.encode_special_tokens = False
        try:
            if (limit := options["max_length"]) is not None:
                strategy, side = options["truncation"], options["truncation_side"]
                self.inner.enable_truncation(limit, stride=0, strategy=strategy, direction=side)
            if (length := options["pad_to"]) is not None:
                side = options["padding_side"]
                self.inner.enable_padding(length=length, direction=side, **self.padding)
            return self.inner.encode(text, second, add_special_tokens=True)
        finally:
            self.inner.no_truncation()
            self.inner.no_padding()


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


def load(model: str, document: str | None = None, roles: Any = None) -> Common:
    """Read the file, or `document` in its place."""
    kind = tokenizers.Tokenizer
    tokenizer = kind.from_file(model) if document is None else kind.from_str(document)
    if hasattr(tokenizer, "compile"):
        return Version1(tokenizer)
    return Version0(tokenizer) if document else Native0(tokenizer, (roles or {}).get("pad_token"))
