"""Small tokenizer.json documents, and ways to put them to the reference and to tokenizers."""

import json
import random

import tokenizers

from tokspec import corpora
from tokspec.impl.definition import Source
from tokspec.impl.formats import text_io
from tokspec.impl.formats.hf_json import reader as json_reader
from tokspec.impl.tokenizer import Tokenizer

ODD = [
    *" \t\n\r\0\x85\xa0\u3000\u0301\u200d\ufe0f▁İſß²ﬁ한ｶﾞ🦙<>#",
    "  ",
    "\r\n",
    "'s",
    "'LL",
    "12345",
]


def bpe(**fields):
    vocabulary = {token: id for id, token in enumerate(["<s>", "</s>", "a", "b", "ab"])}
    return {"type": "BPE", "vocab": vocabulary, "merges": [["a", "b"]], **fields}


def document(**sections):
    return {"version": "1.0", "model": bpe(), **sections}


def added(id, content, **flags):
    return {"id": id, "content": content, **dict.fromkeys(json_reader.FLAGS, False), **flags}


def define(document, **options):
    parsed = text_io.parse_json(json.dumps(document))
    return json_reader.read(parsed, Source("tokenizer.json", "test.json"), **options)


def ours(document):
    return Tokenizer(define(document))


def theirs(document):
    return tokenizers.Tokenizer.from_str(json.dumps(document))


def builtin_document(name):
    return json.loads(corpora.builtin(name).read_text(encoding="utf-8"))


def odd_texts(definition, count):
    """Return the built-in pages, then scraps of them mixed with awkward characters and tokens."""
    rng, pages = random.Random(0), "".join(corpora.texts().values())
    tokens = [token.content for token in definition.added] or [""]

    def atom():
        at = rng.randrange(len(pages))
        scrap = pages[at : at + rng.randint(1, 8)]
        return rng.choice([scrap, scrap, rng.choice(ODD), rng.choice(ODD), rng.choice(tokens)])

    return [pages, *("".join(atom() for _ in range(rng.randrange(9))) for _ in range(count))]


def assert_agrees(tokenizer, oracle, texts):
    """Compare with a `tokenizers.Tokenizer` in every mode."""
    for parse_special in (True, False):
        oracle.encode_special_tokens = not parse_special
        for text in texts:
            ids = oracle.encode(text, add_special_tokens=parse_special).ids
            assert tokenizer.encode(text, parse_special, parse_special) == ids, repr(text)
            for skip in (True, False):
                assert tokenizer.decode(ids, skip) == oracle.decode(ids, skip), repr(text)
