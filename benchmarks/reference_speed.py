"""Time the reference beside tokenizers 0.23, tokenizers 1.x and tiktoken, on one thread.

Every figure is CPU time, the best of a few runs, each on a freshly loaded tokenizer whose caches
are cold. A ratio above 1 means quicker than tokenizers 0.23.

Needs TOKSPEC_MODELS and the Hub; TOKSPEC_HF1_PYTHON adds tokenizers 1.x.
Usage: python benchmarks/reference_speed.py [documents] [scaling] [loading]
"""

import gc
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

os.environ |= {"TOKENIZERS_PARALLELISM": "false", "RAYON_NUM_THREADS": "1"}

import gguf
import tiktoken
import tokenizers

from tokspec import corpora
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.formats.json_writer import to_document
from tokspec.impl.formats.loading import load_definition
from tokspec.impl.stages import byte_table
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import for_tiktoken

RUNS = 3
CORPUS_CHARACTERS = 1_000_000
DOCUMENT_CHARACTERS = 20_000
MODELS = Path(os.environ.get("TOKSPEC_MODELS", ""))
FAMILIES = {
    "GPT-2": "openai-community/gpt2",
    "Qwen2": str(MODELS / "qwen2.5"),
    "Llama-2": str(MODELS / "llama2/tokenizer.json"),
    "T5": "google-t5/t5-small",
    "BERT": "google-bert/bert-base-uncased",
}
_HF1 = """
import json, sys, time, tokenizers
document, texts = json.load(open(sys.argv[1], encoding="utf-8"))
tokenizer = tokenizers.Tokenizer.from_str(document).compile()
start = time.process_time()
for text in texts:
    tokenizer.encode(text, add_special_tokens=False).ids
print(time.process_time() - start)
"""


def cpu_seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def cold(make: Callable[[], Callable[[str], Any]], texts: Sequence[str]) -> float:
    """Time a new encoder on `texts`, once one word has made it finish loading."""

    def run() -> float:
        encode = make()
        encode("é x")
        return cpu_seconds(lambda: [len(encode(text)) for text in texts])

    return min(run() for _ in range(RUNS))


def documents(text: str) -> list[str]:
    size = min(len(text), CORPUS_CHARACTERS)
    return [text[at : at + DOCUMENT_CHARACTERS] for at in range(0, size, DOCUMENT_CHARACTERS)]


def multilingual() -> str:
    """Draw real words of many scripts with Zipf's frequencies; we ship too little real text."""
    vocabulary = load_definition("google-bert/bert-base-multilingual-cased").model.ids
    words = [word for word in vocabulary if len(word) > 1 and word.isalpha() and not word.isascii()]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chosen = random.Random(0).choices(words, weights, k=CORPUS_CHARACTERS // 6)
    return "".join(word + (" " if n % 12 else ". ") for n, word in enumerate(chosen, 1))


def fuzz() -> list[str]:
    """Short strings of odd characters and scraps of text, most of whose pieces come only once."""
    rng, pages = random.Random(0), "".join(corpora.texts().values())
    odd = [*" \t\n\r\xa0\u3000\u0301\u200d'.<>0", "  ", "'s", "\r\n"]

    def atom() -> str:
        at, point = rng.randrange(len(pages)), rng.randrange(0x20000)
        scalar = chr(point if not 0xD800 <= point < 0xE000 else point % 256)
        return rng.choice([pages[at : at + rng.randint(1, 6)], rng.choice(odd), scalar])

    return ["".join(atom() for _ in range(rng.randint(1, 8))) for _ in range(20_000)]


def inputs() -> dict[str, list[str]]:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return {
        "English": documents("".join(topics.values())),
        "code": documents("".join(path.read_text(encoding="utf-8") for path in sources)),
        "multilingual": documents(multilingual()),
        "fuzz": fuzz(),
    }


def hf0(document: str) -> Callable[[str], list[int]]:
    tokenizer = tokenizers.Tokenizer.from_str(document)
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def hf1_seconds(document: str, texts: list[str]) -> float | None:
    if not (python := os.environ.get("TOKSPEC_HF1_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "work.json")
        path.write_text(json.dumps([document, texts]), encoding="utf-8")
        return float(subprocess.check_output([python, "-c", _HF1, path]))


def tiktoken_seconds(definition: Definition, texts: list[str]) -> float | None:
    try:
        pattern, ranks = for_tiktoken.pattern_of(definition), for_tiktoken.ranks_of(definition)
    except UnsupportedError:
        return None
    by_bytes = {byte_table.read(token) or b"": id for token, id in ranks.items()}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=by_bytes, special_tokens={})
    return cold(lambda: encoding.encode_ordinary, texts)


def reference(definition: Definition) -> Callable[[str], list[int]]:
    return Tokenizer(definition).encode


def compare_on_documents() -> None:
    print("| Model | Text | tokenizers 0.23 | Reference | Target | tiktoken | tokenizers 1.x |")
    print("|---|---|---|---|---|---|---|")
    sets = inputs()
    for family, model in FAMILIES.items():
        definition = load_definition(model)
        document = json.dumps(to_document(definition))
        for name, texts in sets.items():
            ours, theirs = reference(definition), hf0(document)
            assert all(ours(text) == theirs(text) for text in texts[:: len(texts) // 10])
            base = cold(partial(hf0, document), texts)
            others = (
                cold(partial(reference, definition), texts),
                tiktoken_seconds(definition, texts),
                hf1_seconds(document, texts),
            )
            mine, *rest = (f"{base / seconds:.1f}x" if seconds else "" for seconds in others)
            speed = f"{sum(len(text.encode()) for text in texts) / base / 1e6:.2f} MB/s"
            target = "" if name == "fuzz" else "2x" if definition.byte_level else "1x"
            print(f"| {' | '.join([family, name, speed, mine, target, *rest])} |", flush=True)


def compare_sizes() -> None:
    print("\n| Model | Input | Time for 10 times the input (target: 13x or less) |\n|---|---|---|")
    letters = "".join(random.Random(0).choices("etaoinshr", k=1_000_000))
    prose = "".join(inputs()["code"])
    for family, model in FAMILIES.items():
        definition = load_definition(model)
        special = definition.tokens[min(definition.special_ids)]
        shapes = {
            "one long piece": (letters[:100_000], letters),
            "many special tokens": (f"{special}a" * 10_000, f"{special}a" * 100_000),
            "a corpus": (prose[:100_000], prose),
        }
        for name, pair in shapes.items():
            small, large = (cold(partial(reference, definition), [text]) for text in pair)
            print(f"| {family} | {name} | {large / small:.1f}x ({large:.2f} s) |", flush=True)


def compare_loading() -> None:
    path = MODELS / "qwen2/vocab.gguf"
    ours = cpu_seconds(lambda: Tokenizer(load_definition(path)).encode("Hello"))
    theirs = cpu_seconds(lambda: gguf.GGUFReader(path))
    print(
        f"\nQwen2 GGUF from path to first ids: {ours:.2f} s, {theirs / ours:.0f} times quicker "
        f"than gguf.GGUFReader opens it in {theirs:.1f} s (target: 10 times)\n"
    )


if __name__ == "__main__":
    # Loading goes first, while nothing that it needs has been imported or compiled.
    parts = {
        "loading": compare_loading,
        "documents": compare_on_documents,
        "scaling": compare_sizes,
    }
    for name, part in parts.items():
        if name in (sys.argv[1:] or parts):
            part()
