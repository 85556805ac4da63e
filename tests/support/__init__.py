"""What tests need from outside the checkout. A newcomer's run skips these; CI's must not."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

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

checks = pytest.mark.checks


def missing(what):
    if os.environ.get("TOKSPEC_REQUIRE_ALL"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def setting(name):
    return os.environ.get(name) or missing(f"the variable {name}")


def real(name):
    """Return the path of a real tokenizer under TOKSPEC_MODELS."""
    path = Path(setting("TOKSPEC_MODELS")).resolve() / name
    return path if path.exists() else missing(f"{name} under TOKSPEC_MODELS")


def hub(repository, filename="tokenizer.json"):
    """Return the path of a file from the Hub. Only runs that have real models go online."""
    setting("TOKSPEC_MODELS")
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, filename))


def model_path(name):
    """Return the path of a Hub model's tokenizer.json, or of a file under TOKSPEC_MODELS."""
    return hub(name) if name in HUB_MODELS else real(name)


def library(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        return missing(f"the package {module}")


def program(name):
    return shutil.which(name) or missing(f"{name} on PATH")


def hf1_python():
    """Return an interpreter that has tokenizers 1.x."""
    return setting("TOKSPEC_HF1_PYTHON")
