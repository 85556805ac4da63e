"""Folders with generated settings, and what AutoTokenizer makes of a folder."""

import json
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from hypothesis import strategies as st
from sentencepiece import sentencepiece_model_pb2

from support import auto_tokenizer, library, setting
from support.documents import builtin_document
from tokspec import corpora

CONFIG = "tokenizer_config.json"
FLAGS = (
    "add_prefix_space do_lower_case strip_accents tokenize_chinese_chars add_bos_token "
    "add_eos_token legacy keep_accents split_by_punct predict_timestamps"
).split()
NEW = ["<new>", "<End>", "[x]", "Wörd", "<mask>", "</s>"]


def folder_of(folder, files, encoding="utf-8", newline="\n"):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
            continue
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (folder / name).write_text(text, encoding=encoding, newline=newline)
    return folder


@contextmanager
def auto_tokenizer_of(version):
    """Yield a function from a model and texts to their ids without and with special tokens.

    It returns the error, as a string, if that version cannot load the model.
    """
    library("transformers")
    python = sys.executable if version == 5 else setting("TOKSPEC_TRANSFORMERS4_PYTHON")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-P", auto_tokenizer.__file__], **pipes) as process:

        def ask(model, texts):
            print(json.dumps([str(model), texts]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def warnings_of(definition):
    return [notice.text for notice in definition.source.notices if notice.kind == "warning"]


def both_ways(tokenizer, texts):
    return [[tokenizer.encode(text, add_special=add) for text in texts] for add in (False, True)]


def unigram_model(*controls):
    """Return the built-in Unigram model, with these tokens as its first pieces."""
    model = sentencepiece_model_pb2.ModelProto.FromString(
        corpora.builtin("unigram.model").read_bytes()
    )
    normal = [(one.piece, one.score) for one in model.pieces if one.type == 1]
    del model.pieces[:]
    for text in controls:
        model.pieces.add(piece=text, type=2 if "unk" in text.lower() else 3)
    for text, score in normal:
        model.pieces.add(piece=text, score=score)
    trainer = model.trainer_spec
    trainer.unk_id, trainer.unk_piece = next(
        x for x in enumerate(controls) if "unk" in x[1].lower()
    )
    return model.SerializeToString()


@cache
def tokenizer_files():
    """Return, for each kind of file, the files and the classes that can read them."""
    bpe, words = (builtin_document(name) for name in ("bytes.json", "wordpiece.json"))
    merges = "".join(f"{a} {b}\n" for a, b in bpe["model"]["merges"])
    alone = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    plain = bpe | {"normalizer": None, "pre_tokenizer": alone}
    vocabulary = {"vocab.json": bpe["model"]["vocab"], "merges.txt": f"#version: 0.2\n{merges}"}
    lines = "".join(f"{token}\n" for token in words["model"]["vocab"])
    spm = {"tokenizer.model": corpora.builtin("spm.model").read_bytes()}
    fairseq = {"sentencepiece.bpe.model": unigram_model("<unk>", "<s>", "</s>")}
    xlnet = unigram_model(*"<unk> <s> </s> <cls> <sep> <pad> <mask> <eod> <eop>".split())
    albert = unigram_model(*"<pad> <unk> [CLS] [SEP] [MASK]".split())
    deberta = unigram_model(*"[PAD] [CLS] [SEP] [UNK]".split())
    byte_level = "PreTrained GPT2 GPTNeoX Qwen2 Roberta Bart"
    bert = "Bert DistilBert Electra MobileBert SqueezeBert ConvBert MPNet"
    return [
        ({"tokenizer.json": bpe}, f"{byte_level} Llama"),
        ({"tokenizer.json": plain}, byte_level),
        ({"tokenizer.json": words}, f"PreTrained {bert}"),
        ({"tokenizer.json": builtin_document("spm.json"), **spm}, "PreTrained Llama Gemma"),
        ({"tokenizer.json": builtin_document("unigram.json")}, "PreTrained T5 XLMRoberta Albert"),
        (vocabulary, "GPT2 Qwen2 Roberta Bart Longformer"),
        ({"vocab.txt": lines}, bert),
        (spm, "Llama"),
        (fairseq, "XLMRoberta Camembert"),
        ({"spiece.model": unigram_model("<pad>", "</s>", "<unk>")}, "T5"),
        ({"spiece.model": xlnet}, "XLNet"),
        ({"spiece.model": albert}, "Albert"),
        ({"spm.model": deberta}, "DebertaV2"),
    ]


def _token_objects():
    flags = dict.fromkeys(("lstrip", "rstrip", "single_word", "normalized"), st.booleans())
    return st.fixed_dictionaries({"content": st.sampled_from(NEW)}, optional=flags)


def _some(draw, options):
    keys = draw(st.lists(st.sampled_from(sorted(options)), max_size=3, unique=True))
    return {key: draw(options[key]) for key in keys}


@st.composite
def folders(draw):
    """The files of a folder: a tokenizer, a class that can read it, and some settings."""
    files, names = draw(st.sampled_from(tokenizer_files()))
    name = draw(st.sampled_from(names.split()))
    config = {"tokenizer_class": f"{name}Tokenizer" + "Fast" * (name == "PreTrained")}
    config |= _some(draw, dict.fromkeys(FLAGS, st.booleans()))
    text, texts = st.sampled_from(NEW), st.lists(st.sampled_from(NEW), max_size=2, unique=True)
    named = dict.fromkeys(("bos_token", "eos_token", "pad_token", "mask_token"), text)
    named["additional_special_tokens"] = texts
    more = {
        "image_token": text,
        "extra_special_tokens": texts | st.fixed_dictionaries({"a_token": text}),
    }
    config |= _some(draw, named | more | {"split_special_tokens": st.booleans()})
    document = files.get("tokenizer.json", {"added_tokens": []})
    listed = {str(t["id"]): {k: t[k] for k in t if k != "id"} for t in document["added_tokens"]}
    first_id = max([9999 * (not listed), *map(int, listed)]) + 1
    files = files | {CONFIG: config}
    for where in draw(st.sets(st.sampled_from(["decoder", "added", "map", "type"]))):
        if where == "decoder":
            tokens = draw(st.lists(_token_objects(), max_size=2, unique_by=lambda t: t["content"]))
            tokens = [token | {"special": draw(st.booleans())} for token in tokens]
            new = {str(id): token for id, token in enumerate(tokens, first_id)}
            config["added_tokens_decoder"] = (listed if draw(st.integers(0, 5)) < 5 else {}) | new
        elif where == "added":
            files["added_tokens.json"] = {t: id for id, t in enumerate(draw(texts), first_id)}
        elif where == "map":
            files["special_tokens_map.json"] = _some(draw, named | {"mask_token": _token_objects()})
        elif "tokenizer.json" in files:
            files["config.json"] = {
                "model_type": draw(st.sampled_from(["llama", "mistral", "qwen2"]))
            }
    return files


TEXTS = [
    *("Hello wörld", " Hello  World ", "Hello, ``You'' 123 中文 ﬁn É", "a\n\nb\tc", ""),
    *(f"a {token} b{token}c {token.lower()}" for token in NEW),
    "<s>a</s> <unk> <pad> <|endoftext|> [CLS] [MASK] <extra_id_1> <eop> <think> <|padding|> a",
]
