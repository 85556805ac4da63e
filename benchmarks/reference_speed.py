"""Time the reference beside tokenizers 0.23, tokenizers 1.x and tiktoken, on one thread.

Every figure is CPU time, the best of a few runs, each on a freshly loaded tokenizer whose caches
are cold. Loading is not timed, on either side; ours includes the tables that are worked out from
the vocabulary and the compiled patterns, whenever they are built. A ratio above 1 means quicker
than tokenizers 0.23.
"""

import gc
import json
import os
import random
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from pathlib import Path
from pydoc_data.topics import topics
from statistics import mean, median
from typing import Any

import gguf
import models
import tiktoken
import tokenizers
from rows import Row

from tokspec import corpora
from tokspec.impl.definition import Definition
from tokspec.impl.errors import UnsupportedError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.hf_json.writer import to_document
from tokspec.impl.stages import byte_table
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import tiktoken_setup

RUNS = 3
CORPUS_CHARACTERS = 1_000_000
DOCUMENT_CHARACTERS = 20_000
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


def once(make: Callable[[], Callable[[str], Any]], texts: Sequence[str]) -> float:
    """Time a new encoder on `texts`, once one word has made it finish loading."""
    encode = make()
    encode("é x")
    return cpu_seconds(lambda: [len(encode(text)) for text in texts])


def cut_up(text: str) -> list[str]:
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


def source_code() -> str:
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text(encoding="utf-8") for path in sources)


def inputs() -> dict[str, list[str]]:
    return {
        "English": cut_up("".join(topics.values())),
        "code": cut_up(source_code()),
        "multilingual": cut_up(multilingual()),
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
        pattern, ranks = tiktoken_setup.pattern_of(definition), tiktoken_setup.ranks_of(definition)
    except UnsupportedError:
        return None
    by_bytes = {byte_table.read(token) or b"": id for token, id in ranks.items()}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=by_bytes, special_tokens={})
    return once(lambda: encoding.encode_ordinary, texts)


def reference(definition: Definition) -> Callable[[str], list[int]]:
    return Tokenizer(definition).encode


def documents(family: str) -> Iterator[Row]:
    definition = load_definition(models.locate(family))
    document = json.dumps(to_document(definition))
    for name, texts in inputs().items():
        ours, theirs = reference(definition), hf0(document)
        assert all(ours(text) == theirs(text) for text in texts[:: len(texts) // 10])
        # Taking turns spreads a change in the machine's load over both.
        makers = partial(hf0, document), partial(reference, definition)
        turns = [[once(make, texts) for make in makers] for _ in range(RUNS)]
        base, mine = map(min, zip(*turns, strict=True))
        peers = {
            "tiktoken": tiktoken_seconds(definition, texts),
            "tokenizers 1.x": hf1_seconds(document, texts),
        }
        yield Row(
            f"Reference on {name} text, against tokenizers 0.23",
            base / mine,
            least=-inf if name == "fuzz" else 2 if definition.byte_level else 1,
            beside=", ".join(f"{who} {base / took:.1f}x" for who, took in peers.items() if took),
        )


def _tenfold(make: Callable[[], Callable[[str], Any]], text: str) -> float:
    """Compare with the mean of short runs: the best catches a quiet moment that no long one can."""
    tenths = [text[: len(text) // 10]] * 3
    seconds = [once(make, [one]) for one in (*tenths, text, *tenths)]
    return seconds.pop(len(tenths)) / mean(seconds)


def growth(family: str) -> Iterator[Row]:
    letters = "".join(random.Random(0).choices("etaoinshr", k=500_000))
    code = "".join(cut_up(source_code()))
    definition = load_definition(models.locate(family))
    special = definition.tokens[min(definition.special_ids)]
    shapes = {"one long piece": letters, "special tokens": f"{special}a" * 100_000, "code": code}
    for name, text in shapes.items():
        ratio = median(_tenfold(partial(reference, definition), text) for _ in range(RUNS))
        yield Row(f"Reference's time for 10 times the input: {name}", ratio, most=13)


def loading(family: str) -> Iterator[Row]:
    path = models.locate(family)
    ours = cpu_seconds(lambda: Tokenizer(load_definition(path)).encode("Hello"))
    theirs = cpu_seconds(lambda: gguf.GGUFReader(path))
    beside = f"{ours:.2f} s against {theirs:.1f} s"
    yield Row(
        "Path to first ids, against `GGUFReader` opening it", theirs / ours, 10, beside=beside
    )
