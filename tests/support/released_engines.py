"""Tokenizers from PyPI as subjects."""

from importlib.metadata import version


class Tokie:
    name, version = "tokie", version("tokie")

    def __init__(self, path):
        import tokie

        self.tokenizer = tokie.Tokenizer.from_json(path)

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, ids):
        return bytes(self.tokenizer.decode_bytes(ids)).decode(errors="replace")
