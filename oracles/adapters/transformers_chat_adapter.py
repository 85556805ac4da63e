"""transformers' `apply_chat_template`, given the templates and tokens that tokspec has read."""

from __future__ import annotations

from typing import Any

import tokenizers
import transformers
from packaging.version import Version

OLDEST = "5.27"  # earlier ones keep the null fields of a message


class Adapter:
    """It reads no file, so it serves for any format. Its vocabulary is never used."""

    name = "transformers-chat"
    version = transformers.__version__

    def __init__(self, model: str, chat_templates: dict[str, str], roles: dict[str, str]) -> None:
        if Version(self.version) < Version(OLDEST):
            raise ValueError(f"it takes transformers {OLDEST} or later, not {self.version}")
        empty = tokenizers.Tokenizer(tokenizers.models.BPE())
        self.inner = transformers.PreTrainedTokenizerFast(tokenizer_object=empty)
        self.inner.chat_template, self.roles = chat_templates, roles

    def render_chat(
        self, messages: Any, tools: Any, add_generation_prompt: bool, **variables: Any
    ) -> Any:
        return self.inner.apply_chat_template(
            messages,
            tools=tools,
            add_generation_prompt=add_generation_prompt,
            tokenize=False,
            **{**self.roles, **variables},
        )


load = Adapter
