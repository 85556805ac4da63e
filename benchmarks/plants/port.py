"""A correct port on tokenizers 0.23, and the means to spoil it."""

import json

import tokenizers

PLANTS = {}
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


class Port:
    """A correct port, on tokenizers 0.23."""

    def __init__(self, document):
        self.document = document
        self.edit(document)
        self.hf = tokenizers.Tokenizer.from_str(json.dumps(document))
        self.memory = {}

    def edit(self, document):
        pass

    def encode(self, text, parse_special=True, add_special=False):
        return self.right(text, parse_special, add_special)

    def right(self, text, parse_special=True, add_special=False):
        self.hf.encode_special_tokens = not parse_special
        return self.hf.encode(text, add_special_tokens=add_special).ids

    def apart(self, texts, parse_special):
        return [id for text in texts for id in self.right(text, parse_special)]

    def decode(self, ids, skip_special=False):
        return self.hf.decode(list(ids), skip_special_tokens=skip_special)


def plant(model, stages, method="encode"):
    def register(function):
        members = {method: function, "__module__": function.__module__}
        port = type(function.__name__, (Port,), members)
        port.label = f"{function.__module__}.{function.__name__}"
        PLANTS[function.__name__] = model, stages.split(), port
        return function

    return register


def once(self, key, make):
    if key not in self.memory:
        self.memory[key] = make()
    return self.memory[key]


def variant(self, edit):
    """A second port, loaded on first use from an edited copy of the document."""

    def load():
        document = json.loads(json.dumps(self.document))
        edit(document)
        return Port(document)

    return once(self, "variant", load)


def without(self, **fields):
    return variant(self, lambda document: document.update(fields))


def split_step(regex, behavior="Isolated"):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": False}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def replace_first(document, regex, content):
    step = {"type": "Replace", "pattern": {"Regex": regex}, "content": content}
    document["normalizer"] = {"type": "Sequence", "normalizers": [step, document["normalizer"]]}


def repattern(document, old, new):
    """Changes the split pattern of qwen or gpt2."""
    step = document["pre_tokenizer"]
    if step["type"] == "ByteLevel":
        document["pre_tokenizer"] = sequence(split_step(GPT2_PATTERN), {**step, "use_regex": False})
    pattern = document["pre_tokenizer"]["pretokenizers"][0]["pattern"]
    pattern["Regex"] = pattern["Regex"].replace(old, new)


def drop_merges(document, lost):
    document["model"]["merges"] = [pair for pair in document["model"]["merges"] if not lost(*pair)]


def bpe(port, word):
    return [token.id for token in port.hf.model.tokenize(word)]


def by_word(self, text, parse_special, encode_word):
    """Encodes for gpt2, with `encode_word` in the place of the model."""
    ids = []
    for part in text.split("<|endoftext|>") if parse_special else [text]:
        for word, _ in self.hf.pre_tokenizer.pre_tokenize_str(part):
            ids += encode_word(word)
        ids.append(50256)
    return ids[:-1]
