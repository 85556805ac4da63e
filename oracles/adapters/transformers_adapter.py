"""transformers, which reads the files around the model as well. It never runs code from them."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

CONFIGURATIONS = ("tokenizer_config.json", "config.json")


class Adapter:
    """The tokenizer that transformers loads for a model."""

    name = "transformers"
    version = transformers.__version__

    def __init__(
        self,
        model: str,
        format: str,
        templates: dict[str, str],
        replaces_templates: bool,
        roles: dict[str, str],
        files: dict[str, str] | None = None,
    ) -> None:
        """`files` are paths by name. A folder of those alone is read in place of the model's."""
        with TemporaryDirectory() as folder:
            for name, path in (files or {}).items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, Path(folder, name))
            self.inner = opened(Path(folder, format) if files else Path(model), format)
        # Without a class to load, it has not read the settings beside the file.
        self.roles = roles if replaces_templates or not self.inner.chat_template else {}
        if replaces_templates or not self.inner.chat_template:
            self.inner.chat_template = templates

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

    def render_chat(self, messages: Any, **options: Any) -> Any:
        options = {**self.roles, **options}
        return self.inner.apply_chat_template(messages, tokenize=False, **options)

    def encode_chat(self, messages: Any, **options: Any) -> Any:
        options = {**self.roles, **options}
        return self.inner.apply_chat_template(
            messages, return_dict=False, sanitize_control_tokens=False, **options
        )


def opened(path: Path, format: str) -> Any:
    options = {"trust_remote_code": False, "local_files_only": True}
    folder = str(path.parent)
    if format == "GGUF":
        return transformers.AutoTokenizer.from_pretrained(folder, gguf_file=path.name, **options)
    settings = (path.parent / name for name in CONFIGURATIONS)
    keys = {key for one in settings if one.is_file() for key in json.loads(one.read_bytes())}
    found_by_name = format == "SentencePiece" or path.name == format
    if keys & {"tokenizer_class", "model_type"} and found_by_name:
        return transformers.AutoTokenizer.from_pretrained(folder, **options)
    if format == "tokenizer.json":
        return transformers.PreTrainedTokenizerFast(tokenizer_file=str(path))
    if format == "vocab.txt":
        return transformers.BertTokenizer.from_pretrained(folder, **options)
    raise ValueError(f"it needs a tokenizer_config.json that names a class beside {path.name}")


load = Adapter
