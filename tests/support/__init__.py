"""What tests need from outside the checkout. A newcomer's run skips these; CI's must not."""

import importlib
import os
import shutil
from functools import cache
from pathlib import Path

import pytest

from tokspec.impl.formats import companions

ROOT = Path(__file__).resolve().parents[2]
HUB_MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "openai/whisper-tiny",
]
JSON_FILES = [f"{name}/tokenizer.json" for name in ("llama2", "mistral-v0.1", "gpt-neox")]

FULL_SUITE = "run `make test-full`"
SETTINGS = {
    "TOKSPEC_MODELS": FULL_SUITE,
    "TOKSPEC_HF1_PYTHON": "name a Python that has had `pip install 'tokenizers>=1'`",
    "TOKSPEC_TRANSFORMERS4_PYTHON": (
        "name a Python that has had `pip install transformers==4.57.6 protobuf sentencepiece`"
    ),
    "TOKSPEC_VLLM": "run `bash scripts/install_vllm.sh FOLDER`, and name FOLDER/bin/vllm",
}
# The extra of pyproject.toml that brings a module, where `test` does not.
EXTRAS = {
    "distributed": "dask",
    "llama_cpp": "llama",
    "playwright": "dev",
    "transformers": "transformers",
}
PROGRAMS = {
    "actionlint": "install conda-forge's actionlint",
    "chromium": "install Debian's chromium",
    "java": "install Debian's default-jdk-headless",
    "llama-server": "install conda-forge's llama.cpp=9222",
    "npm": "install Debian's nodejs and npm",
    "ollama": "install conda-forge's ollama=0.24.0",
}

checks = pytest.mark.checks


def missing(what, *, how):
    """Skip, saying what the test needs and how to get it."""
    pytest.skip(f"needs {what}: {how}")


def setting(name):
    how = SETTINGS[name]
    return os.environ.get(name) or missing(f"the variable {name}", how=how)


def real(name):
    """Return the path of a real tokenizer under TOKSPEC_MODELS."""
    path = Path(setting("TOKSPEC_MODELS")).resolve() / name
    return (
        path if path.exists() else missing(f"{name} under TOKSPEC_MODELS", how="run `make files`")
    )


def hub(repository, filename="tokenizer.json"):
    """Return the path of a file from the Hub. Only runs that have real models go online."""
    setting("TOKSPEC_MODELS")
    return _downloaded(repository, filename)


@cache
def _downloaded(repository, filename):
    """Bring its settings too, or what tokspec finds beside it depends on the tests that ran."""
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(repository, allow_patterns=[filename, *companions.NAMES]), filename
    )


def model_path(name):
    """Return the path of a Hub model's tokenizer.json, or of a file under TOKSPEC_MODELS."""
    return hub(name) if name in HUB_MODELS else real(name)


def library(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        return missing_library(module)


def missing_library(module):
    extra = EXTRAS.get(module.partition(".")[0], "test")
    missing(f"the module {module}", how=f"run `pip install '.[{extra}]'`")


def program(name):
    how = PROGRAMS.get(name, "install it with the system's package manager")
    return shutil.which(name) or missing(f"{name} on PATH", how=how)


def hf1_python():
    """Return an interpreter that has tokenizers 1.x."""
    return setting("TOKSPEC_HF1_PYTHON")
