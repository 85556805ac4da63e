"""The reference, with the bugs listed in the file that MOODY_BUGS names."""

import os
import time
from pathlib import Path

import tokspec


class Moody:
    name = "moody"

    def __init__(self, model_path):
        self.bugs = Path(os.environ["MOODY_BUGS"]).read_text().split()
        if "refuse" in self.bugs:
            raise ValueError("not tonight")
        self.version = "2" if "upgraded" in self.bugs else "1"
        self.inner, self.spoiled = tokspec.load(model_path), False

    def encode(self, text):
        if "crash" in self.bugs and "Z" in text:
            os._exit(3)
        if "hang" in self.bugs and "Z" in text:
            time.sleep(600)
        if "once" in self.bugs and text == "cut\0here" and not os.path.exists("was wrong"):
            Path("was wrong").touch()
            return [1]
        if "nul" in self.bugs:
            text = text.partition("\0")[0]
        ids = self.inner.encode(text.lower() if "lowercase" in self.bugs else text)
        if "state" in self.bugs:
            ids, self.spoiled = ids + [5] * self.spoiled, text == "spoil"
        # No catalogued fault does this.
        return [*ids, 7, 9, 7] if "odd" in self.bugs and "q" in text and "7" in text else ids
