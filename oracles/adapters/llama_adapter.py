"""llama.cpp, through the C API: the Python wrapper drops long tokens when it decodes."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

import llama_cpp

ERROR_LEVEL = 4
errors: list[str] = []


def on_log(level: int, text: bytes, _: object) -> None:
    if level == ERROR_LEVEL:
        errors.append(text.decode(errors="replace").strip())
        print(errors[-1], file=sys.stderr)


log_callback = llama_cpp.llama_log_callback(on_log)


class Adapter:
    """The vocabulary of a GGUF, loaded by llama.cpp."""

    name = "llama.cpp"
    version = llama_cpp.__version__

    def __init__(self, model: str) -> None:
        llama_cpp.llama_log_set(log_callback, None)
        parameters = llama_cpp.llama_model_default_params()
        parameters.vocab_only = True
        self.model = llama_cpp.llama_model_load_from_file(os.fsencode(model), parameters)
        if not self.model:
            raise ValueError(errors[0] if errors else "llama.cpp refused the file")
        self.vocab = llama_cpp.llama_model_get_vocab(self.model)
        self.size = llama_cpp.llama_vocab_n_tokens(self.vocab)

    def encode(self, text: str, parse_special: bool, add_special: bool) -> Any:
        data = text.encode()
        return filled(
            llama_cpp.llama_token,
            len(data) + 8,
            lambda out, room: llama_cpp.llama_tokenize(
                self.vocab, data, len(data), out, room, add_special, parse_special
            ),
        )

    def decode(self, ids: list[int], skip_special: bool) -> Any:
        if not all(0 <= id < self.size for id in ids):
            return {"error": "an id is outside the vocabulary, on which llama.cpp would abort"}
        tokens = (llama_cpp.llama_token * len(ids))(*ids)
        data = filled(
            ctypes.c_char,
            16 * len(ids) + 16,
            lambda out, room: llama_cpp.llama_detokenize(
                self.vocab, tokens, len(ids), out, room, False, not skip_special
            ),
        )
        return data.decode(errors="replace")


def filled(kind: Any, room: int, call: Callable[[Any, int], int]) -> Any:
    """Call a function that fills a buffer, or returns minus the room that it needs."""
    while (count := call(buffer := (kind * room)(), room)) < 0:
        room = -count
    return buffer[:count]


load = Adapter
