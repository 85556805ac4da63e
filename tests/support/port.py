"""tokenizers as somebody's port, with the bugs that the variable PORT_BUGS names."""

import os
import time

from tokenizers import Tokenizer


class Port:
    name = "port"

    def __init__(self, model_path):
        self.inner = Tokenizer.from_file(model_path)
        self.bugs = os.environ.get("PORT_BUGS", "").split()
        self.poisoned = False

    def encode(self, text):
        bugs = self.bugs
        if "nul" in bugs:
            text = text.partition("\0")[0]
        if "trims-start" in bugs:
            text = text.lstrip(" ")
        if "trims-end" in bugs:
            text = text.rstrip(" ")
        if "raises" in bugs and "\0" in text:
            raise ValueError("embedded NUL")
        if "stalls" in bugs and "zqs" in text:
            open(os.environ["PORT_STALLED"], "w").close()
            time.sleep(600)
        ids = self.inner.encode(text, add_special_tokens=False).ids
        # No catalogue has these, and no sweep spells their triggers.
        if any(bug in text for bug in bugs if bug.startswith("zq")):
            ids = [*ids, 7, 7]
        if "remembers" in bugs:
            ids = ids[::-1] if self.poisoned and text == "zq after" else ids
            self.poisoned = self.poisoned or text == "zq before"
        return ids
