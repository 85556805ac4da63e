"""The real tokenizers that the benchmarks run on: Hub ids, and files under TOKSPEC_MODELS."""

import os
import sys
from pathlib import Path

HUB = {
    "GPT-2": "openai-community/gpt2",
    "T5": "google-t5/t5-small",
    "BERT": "google-bert/bert-base-uncased",
}
FILES = {
    "Qwen2": "qwen2/vocab.gguf",
    "Llama-2": "llama2/tokenizer.json",
    "Qwen2.5": "qwen2.5",
    "Llama-3": "llama3/vocab.gguf",
    "Gemma-4": "gemma-4/vocab.gguf",
    "Mistral-v0.1": "mistral-v0.1/tokenizer.model",
    "Mistral-Nemo": "mistral-nemo/tekken.json",
    "Phi-3": "phi-3/vocab.gguf",
    "DeepSeek-Coder": "deepseek-coder/vocab.gguf",
    "Falcon": "falcon/vocab.gguf",
    "GPT-NeoX": "gpt-neox/tokenizer.json",
    "cl100k": "openai/cl100k_base.tiktoken",
    "o200k": "openai/o200k_base.tiktoken",
    "BGE": "bert-bge/vocab.gguf",
    "Nomic": "nomic-bert-moe/vocab.gguf",
}
EVERY = [*HUB, *FILES]
OF_PLANTS = {"qwen": "Qwen2.5", "gpt2": "GPT-2", "llama2": "Llama-2", "t5": "T5", "bert": "BERT"}
FAMILIES = ["GPT-2", "Qwen2", "Llama-2", "T5", "BERT"]


def under_models(path):
    if not os.environ.get("TOKSPEC_MODELS"):
        sys.exit(f"needs {path}: run `make files`, and set TOKSPEC_MODELS to the folder it names")
    return Path(os.environ["TOKSPEC_MODELS"], path)


def locate(name):
    """Return the MODEL argument for one of the names above; anything else already is one."""
    return str(under_models(FILES[name])) if name in FILES else HUB.get(name, name)
