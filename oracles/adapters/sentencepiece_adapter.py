"""sentencepiece. It never reads a control token from text, and never writes one."""

from __future__ import annotations

from typing import Any

import sentencepiece


class Adapter:
    """A `.model` file, loaded by sentencepiece."""

    name = "sentencepiece"
    version = sentencepiece.__version__

    def __init__(self, model: str, add_bos: bool, add_eos: bool) -> None:
        """The file does not say what `add_special` adds, so the caller does."""
        self.inner = sentencepiece.SentencePieceProcessor(model_file=model)
        self.add_bos, self.add_eos = add_bos, add_eos

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        return self.inner.encode(
            text,
            add_bos=add_special and self.add_bos,
            add_eos=add_special and self.add_eos,
            enable_sampling=False,
        )

    def decode(self, ids: list[int], skip_special: bool) -> Any:
        return self.inner.decode(ids)


load = Adapter
