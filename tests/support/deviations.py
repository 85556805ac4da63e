"""Build the example of a known deviation, and compare an engine with its twin."""

import json
import random
import string
from importlib.util import find_spec

from support import hf1_python, library, missing
from tokspec import corpora
from tokspec.impl.formats.gguf_container import pack_file
from tokspec.impl.formats.gguf_keys import to_values
from tokspec.impl.formats.loading import load_definition
from tokspec.impl.stages.byte_table import ALPHABET
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations, engine
from tokspec.oracles.deviations import table
from tokspec.oracles.engine import Failure, Mode, answer
from tokspec.oracles.libraries import LIBRARIES
from tokspec.oracles.variation import twin
from tokspec.reports.visible import quote

FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
ATOMS = [
    *"abcsxAZ019 \t\n\r.,!?'-_/<>|#$~[]\0\v\f\x1c\x7f\x85\xa0\xad",
    *"éÉßſİıΣς²½٣한ﬁ中あｶﾞकि▁\u0301\u0334\u07fd\u061d\u166d\u1c89\u0558\u2003\u200b\u200c\u200d",
    *"\u2028\u3000\ufe0f\ufeff\ufffd\ue000\U0001f999\U0001246f\U0002b820\U00011935\U0010ffff",
    *("  ", "\n\n", "\r\n", "'s", "'LL", " 're", " ' ", " .", " the", "The", "1234", "a" * 101),
]
ENCODE_MODES = (engine.ENCODE, engine.PLAIN, engine.WRAPPED)
DECODE_MODES = (engine.DECODE, engine.DECODE_SKIPPING, engine.STREAM, engine.STREAM_SKIPPING)


def spec_of(name, version="0"):
    """Return the ENGINE that runs this library, or skip."""
    if name == "hf" and version.startswith("1"):
        return f"hf@{hf1_python()}"
    if find_spec(LIBRARIES[name].module) is None:
        missing(f"the package {LIBRARIES[name].package}")
    return name


def model_of(example, folder):
    if "builtin" in example:
        return load_definition(corpora.builtin(example["builtin"]))
    path = folder / ("vocab.gguf" if "gguf" in example else "tokenizer.json")
    if "class" in example:
        config = {"tokenizer_class": example["class"]}
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    path.write_bytes(_gguf(example) if "gguf" in example else json.dumps(_json(example)).encode())
    return load_definition(path)


def call_of(example):
    options = {name: example[name] for name in ("parse_special", "skip_special") if name in example}
    if "ids" in example:
        return Mode(example.get("op", "decode"), **options), tuple(example["ids"])
    text = example["text"]
    return Mode(**options), text if isinstance(text, str) else text[0] * text[1]


def _tokens(example, base):
    made = [merge.replace(" ", "") for merge in example.get("merges", [])]
    kept = [token for token in base if token != example.get("without")]
    return list(dict.fromkeys([*kept, *example.get("tokens", []), *made]))


def _json(example):
    tokens = _tokens(example, ALPHABET)
    steps = [BYTE_LEVEL | {"use_regex": not example.keys() & {"removes", "isolates"}}]
    for key, behavior in (("removes", "Removed"), ("isolates", "Isolated")):
        if key in example:
            split = {"pattern": {"Regex": example[key]}, "behavior": behavior, "invert": False}
            steps.insert(0, {"type": "Split", **split})
    vocabulary = {token: id for id, token in enumerate(tokens)}
    added = enumerate(example.get("added", []), len(tokens))
    return {
        "version": "1.0",
        "added_tokens": [{"id": id, **FLAGS, **token} for id, token in added],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if steps[1:] else steps[0],
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": example.get("merges", [])}
        | {"byte_fallback": example.get("byte_fallback", False)},
        **example.get("json", {}),
        **dict.fromkeys(example.get("omits", [])),
    }


def _gguf(example):
    keys = {"model": "gpt2", "pre": "gpt-2", **example["gguf"]}
    letters = string.ascii_lowercase
    base = {
        "gpt2": ALPHABET,
        "llama": [*BYTE_TOKENS, *"▁<>"],
        "t5": ["<pad>", "</s>", "<unk>", "▁", *letters],
        "bert": [*(f"[unused{id}]" for id in range(100)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        + [mark + letter for mark in ("▁", "") for letter in letters],
    }[keys["model"]]
    tokens, added = _tokens(example, base), example.get("added", [])
    types = [6 if token in BYTE_TOKENS else 2 if token == "<unk>" else 1 for token in tokens]
    keys |= {
        "general.architecture": "llama",
        "tokens": tokens + [token["content"] for token in added],
        "token_type": types + [3 if token.get("special") else 4 for token in added],
        "merges": example.get("merges", ["q q"]),
    }
    if keys["merges"] == ["q q"]:
        keys["tokens"], keys["token_type"] = [*keys["tokens"], "qq"], [*keys["token_type"], 1]
    if "charsmap" in example:
        keys["precompiled_charsmap"] = _charsmap(example["charsmap"])
    return pack_file(to_values(keys))


def _charsmap(rule):
    serialized = library("sentencepiece").SentencePieceNormalizer(rule_name=rule)
    proto = library("sentencepiece.sentencepiece_model_pb2").ModelProto
    model = proto.FromString(serialized.serialized_model_proto())
    return model.normalizer_spec.precompiled_charsmap


def awkward_inputs(definition, count, seed=0):
    """Return texts and id lists of the kinds on which libraries part ways."""
    draw = random.Random(seed)
    reference, ids = Tokenizer(definition), sorted(definition.tokens)
    added = [token.content for token in definition.added] or ["a"]
    atom = (
        *[lambda: draw.choice(ATOMS)] * 5,
        lambda: draw.choice(added),
        lambda: draw.choice(added)[: draw.randint(1, 4)],
        lambda: reference.decode([draw.choice(ids)]),
    )
    texts = ["".join(draw.choice(atom)() for _ in range(draw.randint(0, 7))) for _ in range(count)]
    odd = [token.id for token in definition.added] + sorted(definition.silent)[:9] + ids[:1]
    pools = (ids, ids[:300], odd)
    lists = [[draw.choice(draw.choice(pools)) for _ in range(draw.randint(0, 5))] for _ in texts]
    encoded = (answer(reference, engine.WRAPPED, text) for text in texts[::2])
    lists[::2] = [
        [id for id in found if id in definition.tokens] if isinstance(found, list) else []
        for found in encoded
    ]
    return texts, list(map(tuple, lists))


def same(given, predicted):
    errors = [isinstance(one, Failure) and one.kind == "error" for one in (given, predicted)]
    return given == predicted or all(errors)


def unexplained(opened, definition, texts, lists):
    """Return how many answers were compared, and those that the twin does not predict."""
    predictor = twin(definition, deviations.known(opened.info, definition))
    compared, wrong = 0, []
    for mode in ENCODE_MODES + DECODE_MODES:
        inputs = texts if mode.op == "encode" else lists
        for input, given in zip(inputs, opened.ask(mode, inputs), strict=True):
            if isinstance(given, Failure):
                if given.kind in ("unsupported", "skipped"):
                    continue
                if deviations.known_failure(opened.info, definition, mode, input, given):
                    continue
            compared += 1
            if not same(given, predicted := answer(predictor, mode, input)):
                wrong.append((mode, input, given, predicted))
    return compared, sorted(wrong, key=lambda case: len(case[1]))


def documented():
    """Return the rows of the table in docs/oracles.md."""
    rows = []
    for row in table.deviations():
        mode, input = call_of(row.example)
        shown = quote(input) if isinstance(input, str) else f"{mode.op} {list(input)}"
        engine_name = f"{row.library} {', '.join(row.versions)}"
        cells = (f"`{row.id}`", engine_name, row.clause, row.title, f"`{shown}`")
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n")
    return "".join(rows)
