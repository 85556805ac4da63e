"""Ask the reference's two paths and each format's authority about a file of `spec_files`.

An answerer takes a `Mode` and an input, and returns None where it has no answer.
"""

import base64
import json
from contextlib import contextmanager

import sentencepiece
import tiktoken
import tokenizers

from support import hf1_python, library
from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import engine, registry

AUTHORITIES = {
    "json": "tokenizers",
    "json 2.0": "tokenizers 1.x",
    "gguf": "llama.cpp",
    "sentencepiece": "sentencepiece",
    "ranks": "tiktoken",
    "tekken": "tiktoken",
}
# These run in a child process, which is started from a definition that tokspec has read.
IN_A_CHILD = ("json 2.0", "gguf")


def definition_of(file):
    return load_definition(file.path, **file.options)


def readable(file):
    definition = definition_of(file)

    def answer(mode, input):
        operation = reference.encode if mode.op == "encode" else reference.decode
        try:
            return operation(definition, input, **mode.options)
        except EncodeError:
            return None

    return answer


def fast(file):
    return _of_engine(engine.LocalEngine(Tokenizer(definition_of(file)), "fast"))


@contextmanager
def authority(file, format):
    if format not in IN_A_CHILD:
        opener = {"json": _tokenizers, "sentencepiece": _sentencepiece}.get(format, _tiktoken)
        yield _without_exceptions(opener(file))
        return
    spec = library("llama_cpp") and "llama.cpp" if format == "gguf" else f"hf@{hf1_python()}"
    with registry.open_engine(spec, definition_of(file)) as opened:
        yield _of_engine(opened)


def _of_engine(opened):
    def answer(mode, input):
        (found,) = opened.ask(mode, [input])
        return None if isinstance(found, engine.Failure) else found

    return answer


def _without_exceptions(ask):
    def answer(mode, input):
        try:
            return ask(mode, input)
        except Exception:  # tokenizers raises nothing narrower
            return None

    return answer


def _tokenizers(file):
    tokenizer = tokenizers.Tokenizer.from_file(str(file.path))
    tokenizer.no_truncation()

    def ask(mode, input):
        if mode.op != "encode":
            return tokenizer.decode(list(input), skip_special_tokens=mode.options["skip_special"])
        tokenizer.encode_special_tokens = not mode.options["parse_special"]
        return tokenizer.encode(input, add_special_tokens=mode.options["add_special"]).ids

    return ask


def _sentencepiece(file):
    model = sentencepiece.SentencePieceProcessor(model_file=str(file.path))
    return lambda mode, input: (
        model.encode(input, add_bos=mode.options["add_special"])
        if mode.op == "encode"
        else model.decode_ids(list(input))
    )


def _tiktoken(file):
    pattern, ranks, specials = _rank_file(file) if file.options else _tekken(file)
    ranks = {base64.b64decode(token): id for token, id in ranks}
    model = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)

    def ask(mode, input):
        if mode.op != "encode":
            return model.decode(input)
        allowed = "all" if mode.options["parse_special"] else set()
        return model.encode(input, allowed_special=allowed, disallowed_special=())

    return ask


def _rank_file(file):
    lines = map(str.split, file.path.read_text().splitlines())
    ranks = [(token, int(rank)) for token, rank in lines]
    return file.options["pattern"], ranks, file.options["special_tokens"]


def _tekken(file):
    document = json.loads(file.path.read_text())
    config = document["config"]
    first, size = config["default_num_special_tokens"], config["default_vocab_size"]
    names = {each["rank"]: each["token_str"] for each in document["special_tokens"]}
    ranks = [(each["token_bytes"], first + each["rank"]) for each in document["vocab"]]
    specials = {names.get(id, f"<SPECIAL_{id}>"): id for id in range(first)}
    return config["pattern"], ranks[: size - first], specials
