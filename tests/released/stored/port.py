"""The subject with which the files in this folder were made. PORT_BUGS turns its faults on."""

import json
import os

from tokenizers import Tokenizer


class Port:
    name, version = "port", "1.0"

    def __init__(self, model_path):
        self.bugs = os.environ.get("PORT_BUGS", "").split()
        with open(model_path, encoding="utf-8") as file:
            document = json.load(file)
        if "merge" in self.bugs:
            document["model"]["merges"].remove(["e", "r"])
        self.inner = Tokenizer.from_str(json.dumps(document))

    def encode(self, text):
        if "nul" in self.bugs:
            text = text.partition("\0")[0]
        if "trims" in self.bugs:
            text = text.rstrip(" ")
        ids = self.inner.encode(text, add_special_tokens=False).ids
        return [*ids, 7, 7] if "unexplained" in self.bugs and "zq1" in text else ids

    def decode(self, ids):
        return self.inner.decode(ids, skip_special_tokens=False)
