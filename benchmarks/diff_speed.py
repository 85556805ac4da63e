"""What `diff` of a GGUF and a tokenizer.json that are identical costs, against loading both."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import models
from check_speed import timed
from rows import Row

from tokspec import convert, diff, load

PAIRS = {
    "GPT-2": ("gpt2/vocab.gguf", "openai-community/gpt2"),
    "BERT": ("bert-bge/vocab.gguf", "google-bert/bert-base-uncased"),
    "Qwen2": ("qwen2/vocab.gguf", None),
    "Llama-3": ("llama3/vocab.gguf", None),
    "Llama-2": (None, "llama2/tokenizer.json"),
}
"""The GGUF and the tokenizer.json. `convert` makes the one that is missing."""
ROUNDS = 5


def _pair(family, folder):
    gguf, json = PAIRS[family]
    if gguf and json:
        # The folder of the Hub's cache, so that the Hub's client is no part of the loading.
        return models.under_models(gguf), load(json).definition.source.path.parent
    source = models.under_models(gguf or json)
    made = Path(folder, "tokenizer.json" if gguf else "vocab.gguf")
    convert(source, made)
    return source, made


def _load_seconds(pair):
    return timed(lambda: [load(model) for model in pair])[1]


def _diff_seconds(pair):
    result, seconds = timed(diff, *pair)
    assert result.comparison == "identical", result.findings
    return seconds


def identical(family):
    """Each timing has a new process, so that neither finds what the other has cached."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pair = _pair(family, folder)
        rounds = [
            [pool.submit(work, pair).result() for work in (_diff_seconds, _load_seconds)]
            for _ in range(ROUNDS)
        ]
    seconds = [median(column) for column in zip(*rounds, strict=True)]
    beside = "{:.2f} s against {:.2f} s".format(*seconds)
    beside += ", with llama.cpp's load of the GGUF" * bool(find_spec("llama_cpp"))
    ratio = median(ours / loading for ours, loading in rounds)
    yield Row("Time of `diff`, against loading both", ratio, most=3, goal=1.5, beside=beside)
