"""Checks gigatoken: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from importlib.metadata import version

import gigatoken


class Adapter:
    """Each method is an operation, and its parameters are the options that it offers."""

    name, version = "gigatoken", version("gigatoken")

    def __init__(self, model):
        self.inner = gigatoken.Tokenizer(model)

    def encode(self, text):
        return self.inner.encode(text)

    def decode(self, ids):
        return self.inner.decode(ids).decode(errors="replace")
