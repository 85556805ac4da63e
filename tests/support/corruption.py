"""Tiny tokenizers of every kind, and the ways in which one entry of one can be corrupted."""

import copy
import json
from itertools import product

from support import ggufs
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.keys import TokenType
from tokspec.impl.formats.hf_json import writer as json_writer
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import engine, operations

KINDS = ("gpt2", "lookup", "llama", "t5", "bert")
CORRUPTIONS = ("id", "text", "type", "flag", "merge", "order", "score")
MARKERS = {"<x>": TokenType.CONTROL, "<y>": TokenType.USER_DEFINED}
FLAGS = {
    "gpt2": ["add_bos_token", "add_eos_token"],
    "llama": ["add_bos_token", "add_eos_token", "add_space_prefix"],
    "t5": ["add_bos_token", "add_eos_token", "add_space_prefix", "remove_extra_whitespaces"],
    "bert": ["normalizer.lowercase", "normalizer.strip_accents", "clean_spaces"],
}
_WORDS = ["".join(letters) for n in range(1, 7) for letters in product("abc", repeat=n)]
_OTHERS = ["", " ", "a  b ", " ab", "A", "é", "a .", "it's 12345", "a <x> b", "a<y>b", "<x><y>"]


def generated(kind, random):
    """Return the fields of a GGUF whose tokens are made of a, b and c."""
    tokens, merges = list("abc"), []
    for _ in range(random.randint(3, 12)):
        left, right = random.choices(tokens, k=2)
        if len(left + right) <= 4 and f"{left} {right}" not in merges:
            merges.append(f"{left} {right}")
            tokens += [left + right] * (left + right not in tokens)
    flags = dict.fromkeys(FLAGS.get(kind, FLAGS["gpt2"]), True) | {"bos_token_id": 1}
    if kind in ("gpt2", "lookup"):
        return (
            ggufs.byte_level(merges or ["a b"], pre="glm4" if kind == "lookup" else "gpt-2") | flags
        )
    if kind == "bert":
        tokens = [*tokens, *("▁" + token for token in tokens[:: random.randint(1, 2)]), "▁."]
        flags |= {"unknown_token_id": 0, "seperator_token_id": 2}
    else:
        tokens = ["▁", *tokens, *("▁" + token for token in random.sample(tokens, 2))]
        flags |= {"unknown_token_id": 0, "eos_token_id": 2}
    fields = {"model": kind, "tokens": ["<unk>", "<s>", "</s>", *tokens], **flags}
    fields["token_type"] = [2, 3, 3] + [1] * len(tokens)
    fields["scores"] = [0.0] * 3 + [-float(random.randint(1, 9)) for _ in tokens]
    return ggufs.with_tokens(fields, MARKERS)


def corrupted(fields, corruption, random, ids=None):
    """Return a copy with one entry changed, which for some kinds changes nothing."""
    fields = copy.deepcopy(fields)
    tokens, merges = fields["tokens"], fields.get("merges", [])
    ids = ids or [id for id, token in enumerate(tokens) if set(token) & set("abc<▁")]
    one, other = random.sample(ids, 2)
    if corruption == "id":
        tokens[one], tokens[other] = tokens[other], tokens[one]
    elif corruption == "text":
        tokens[one] += random.choice("abc")
    elif corruption == "type":
        fields["token_type"][one] = random.randint(1, 5)
    elif corruption == "flag":
        flag = random.choice(FLAGS[fields["model"]])
        fields[flag] = not fields.get(flag, True)
    elif corruption == "score" and "scores" in fields:
        fields["scores"][one] = -float(random.randint(0, 12))
    elif corruption in ("merge", "order") and merges:
        merge = merges.pop(random.randrange(len(merges)))
        if corruption == "order":
            merges.insert(random.randint(0, len(merges)), merge)
    return fields


def read(path, fields):
    return gguf_reader.read(ggufs.write(path, fields))


def as_json(path, definition):
    path.write_text(json.dumps(json_writer.to_document(definition)), encoding="utf-8")
    return load_definition(path)


def behaviour(definition):
    """Return the answers to every short word, to each token's own text and to each id."""
    tokenizer = Tokenizer(definition)
    texts = [*_WORDS, *_OTHERS, "<unk>", "<s>", "</s>"]
    calls = [
        (mode, text) for text in texts for mode in (operations.ENCODE, operations.PLAIN_WRAPPED)
    ]
    sequences = [ids for id in definition.tokens for ids in ((id,), (3, id))]
    calls += product((operations.DECODE, operations.DECODE_SKIPPING), sequences)
    answers = (engine.answer(tokenizer, mode, input) for mode, input in calls)
    return [None if isinstance(answer, engine.Failure) else answer for answer in answers]


def with_one_leaf_changed(document, random):
    """Return a JSON document with one flag, one number or the place of one entry changed."""
    document, places = copy.deepcopy(document), []

    def visit(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            value = holder[key]
            if isinstance(value, bool | float) or (isinstance(value, list) and len(value) > 1):
                places.append((holder, key))
            if isinstance(value, dict | list):
                visit(value)

    visit(document)
    holder, key = random.choice(places)
    if isinstance(value := holder[key], list):
        entry = value.pop(random.randrange(len(value)))
        value[(at := random.randint(0, len(value))) : at] = [entry] * random.randint(0, 1)
    else:
        holder[key] = not value if isinstance(value, bool) else value + random.choice((-2, -1, 1))
    return document


def first_disagreement(one, other, texts):
    """Return a call that the two answer differently, leaving aside how they spell bad bytes."""
    sides = [Tokenizer(one), Tokenizer(other)]
    calls = list(product((operations.ENCODE, operations.PLAIN_WRAPPED), texts))
    encoded = (engine.answer(sides[0], operations.ENCODE, text) for text in texts)
    sequences = [tuple(ids) for ids in encoded if isinstance(ids, list)]
    calls += product((operations.DECODE, operations.DECODE_SKIPPING), sequences)
    for call in calls:
        answers = [engine.answer(side, *call) for side in sides]
        excused = all(isinstance(a, engine.Failure) for a in answers) or all(
            isinstance(a, str) and "\ufffd" in a for a in answers
        )
        if answers[0] != answers[1] and not excused:
            return call
    return None
