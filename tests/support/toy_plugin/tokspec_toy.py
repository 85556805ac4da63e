"""An operation and a transport that tokspec knows nothing of. The ENGINE's target is the bug."""

import threading

import tokspec
from tokspec.oracles.operations import Operation
from tokspec.plugins import Transport


class CountPair(Operation):
    """How many ids two texts have together, up to a limit."""

    name, inputs_key, answers_key = "count_pair", "pairs", "counts"
    defaults = dict(limit=None)  # noqa: C408, RUF012
    variants = ({}, {"limit": 5})

    def answer(self, tokenizer, pair, limit):
        return len((tokenizer.encode(pair[0]) + tokenizer.encode(pair[1]))[:limit])

    def from_texts(self, texts, ids):
        return [(text[: len(text) // 2], text[len(text) // 2 :]) for text in texts]

    def shrink(self, pair, fails, shrink_sequence):
        first = shrink_sequence(pair[0], lambda texts: fails([(t, pair[1]) for t in texts]))
        return first, shrink_sequence(pair[1], lambda texts: fails([(first, t) for t in texts]))


class Toy(Transport):
    def __init__(self, bug):
        self.bug, self.lines = bug, ["the last line"]
        if bug == "never-connects":
            threading.Event().wait()

    def log(self):
        return self.lines[-1]

    def close(self):
        self.lines = []

    def exchange(self, request, seconds):
        if request["op"] == "start":
            self.tokenizer = tokspec.load(request["model"])
            return {"name": "toy", "can": ["encode", "count_pair"]}
        if request["op"] == "count_pair":
            return {"counts": [self.count(pair, request["limit"]) for pair in request["pairs"]]}
        return {"ids": [self.encode(text) for text in request["texts"]]}

    def count(self, pair, limit):
        second = pair[1].replace("\t", "") if self.bug == "tab" else pair[1]
        return CountPair().answer(self.tokenizer, (pair[0], second), limit)

    def encode(self, text):
        if text == "the one" and self.bug == "hangs":
            threading.Event().wait()
        if text == "the one" and self.bug == "raises":
            raise KeyError(text)
        return self.tokenizer.encode(text)
