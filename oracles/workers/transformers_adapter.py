"""transformers, which reads the files around the model as well. It never runs code from them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import transformers

# What a vocabulary means when no configuration beside it names a class.
CLASSES = {"vocab.json": "GPT2Tokenizer", "vocab.txt": "BertTokenizer"}
CONFIGURATIONS = ("tokenizer_config.json", "config.json")


class Adapter:
    name = "transformers"
    version = transformers.__version__

    def __init__(self, model: str, format: str) -> None:
        self.inner = opened(Path(model), format)

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        return self.inner.encode(
            text,
            add_special_tokens=add_special,
            split_special_tokens=not parse_special,
            truncation=False,
            padding=False,
            verbose=False,
        )

    def decode(self, ids: list[int], skip_special: bool) -> Any:
        return self.inner.decode(
            ids, skip_special_tokens=skip_special, clean_up_tokenization_spaces=False
        )


def opened(path: Path, format: str) -> Any:
    options = {"trust_remote_code": False, "local_files_only": True}
    folder = str(path.parent)
    if format == "GGUF":
        return transformers.AutoTokenizer.from_pretrained(folder, gguf_file=path.name, **options)
    configured = any((path.parent / name).is_file() for name in CONFIGURATIONS)
    if format.startswith("tokenizer.json") and not (configured and path.name == "tokenizer.json"):
        return transformers.PreTrainedTokenizerFast(tokenizer_file=str(path))
    if configured:
        return transformers.AutoTokenizer.from_pretrained(folder, **options)
    if format not in CLASSES:
        raise ValueError(f"it needs a tokenizer_config.json beside {path.name}")
    return getattr(transformers, CLASSES[format]).from_pretrained(folder, **options)


load = Adapter
