"""Subjects with bugs that were reported against real tokenizers, made again on HF tokenizers."""

import json
import re
from pathlib import Path

from tokenizers import Tokenizer


class Port:
    name, version = "port", "1"

    def __init__(self, path):
        document = json.loads(Path(path).read_text(encoding="utf-8"))
        self.edit(document)
        self.hf = Tokenizer.from_str(json.dumps(document))

    def edit(self, document):
        pass

    def encode(self, text):
        return self.hf.encode(text, add_special_tokens=False).ids


class SplitsAtWhitespace(Port):
    """Byte-level BPE falls back on a word splitter that discards whitespace."""

    def edit(self, document):
        step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
        steps = [{"type": "Whitespace"}, step | {"use_regex": False}]
        document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}


class ContractionMatchesR(Port):
    """A one-letter contraction also matches R."""

    def edit(self, document):
        pattern = document["pre_tokenizer"]["pretokenizers"][0]["pattern"]
        pattern["Regex"] = "'R|" + pattern["Regex"]


class WholeWordsOnly(Port):
    """WordPiece looks up whole words only, and gives null for the rest."""

    def encode(self, text):
        found = []
        for id in super().encode(text):
            if self.hf.id_to_token(id).startswith("##"):
                found[-1] = None
            else:
                found.append(id)
        return found


class StreamDropsSpace(Port):
    """The stream drops a space before a quote."""

    def decode(self, ids):
        return self.hf.decode(ids, skip_special_tokens=False)

    def stream(self, ids):
        text = re.sub(" (?=')", "", self.decode(ids))
        return [*[""] * (len(ids) - 1), text][: len(ids)]
