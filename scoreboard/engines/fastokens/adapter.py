"""Checks fastokens: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from importlib.metadata import version

import fastokens


class Adapter:
    """Each method is an operation, and its parameters are the options that it offers."""

    name, version = "fastokens", version("fastokens")

    def __init__(self, model):
        self.inner = fastokens.Tokenizer.from_file(model)

    def encode(self, text, parse_special=True, add_special=False):
        options = {"add_special_tokens": add_special, "split_special_tokens": not parse_special}
        return self.inner.encode(text, **options).ids

    def decode(self, ids, skip_special=False):
        return self.inner.decode(ids, skip_special_tokens=skip_special)
