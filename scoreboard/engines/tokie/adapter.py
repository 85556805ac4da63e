"""Checks tokie: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from importlib.metadata import version

import tokie


class Adapter:
    """Each method is an operation, and its parameters are the options that it offers."""

    name, version = "tokie", version("tokie")
    offset_unit = "byte"

    def __init__(self, model, roles):
        # Truncation and padding are settings of a tokenizer, so `prepare` has its own.
        self.plain, self.fitting = (tokie.Tokenizer.from_json(model) for _ in range(2))
        self.plain.no_truncation()
        self.plain.no_padding()
        self.pad_id = self.plain.token_to_id(roles["pad_token"]) if "pad_token" in roles else None

    def encode(self, text, add_special=False):
        return self.plain.encode(text, add_special_tokens=add_special).ids

    def offsets(self, text, add_special=False):
        return self.plain.encode_with_offsets(text, add_special_tokens=add_special)

    def prepare(
        self, text, second=None, *, max_length, truncation, truncation_side, pad_to, padding_side
    ):
        tokenizer = self.fitting
        tokenizer.no_truncation()
        tokenizer.no_padding()
        if max_length is not None:
            tokenizer.enable_truncation(max_length, strategy=truncation, direction=truncation_side)
        if pad_to is not None:
            tokenizer.enable_padding(direction=padding_side, pad_id=self.pad_id, length=pad_to)
        return tokenizer.encode(text) if second is None else tokenizer.encode_pair(text, second)
