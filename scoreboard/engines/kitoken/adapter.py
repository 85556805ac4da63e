"""Checks kitoken: `tokspec check MODEL --subject py:adapter.py:Adapter`."""

from importlib.metadata import version

from kitoken import Kitoken

# kitoken's kinds of added token that are not control tokens.
ALWAYS = ["priority"]


class Adapter:
    """tokspec asks for what the methods and their parameters offer, and for nothing else."""

    name = "kitoken"
    version = version("kitoken")

    def __init__(self, model_path):
        self.inner = Kitoken.from_file(model_path)

    def encode(self, text, parse_special=True):
        return self.inner.encode(text, encode_specials=parse_special or ALWAYS)

    def decode(self, ids, skip_special=False):
        data = self.inner.decode(ids, decode_specials=ALWAYS if skip_special else True)
        return data.decode(errors="replace")
