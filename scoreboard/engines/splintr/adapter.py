"""Checks splintr: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from importlib.metadata import version

import splintr


class Adapter:
    """Each method is an operation, and its parameters are the options that it offers."""

    name, version = "splintr", version("splintr-rs")

    def __init__(self, model):
        self.inner = splintr.from_json(model)

    def encode(self, text, add_special=False):
        return self.inner.encode(text) if add_special else self.inner.encode_raw(text)

    def decode(self, ids, skip_special=False):
        return self.inner.decode(ids) if skip_special else self.inner.decode_with_special(ids)
