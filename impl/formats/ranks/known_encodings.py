"""The published rank files, known by their hashes, with what the files themselves leave out."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tokspec.impl.errors import LoadError
from tokspec.impl.formats.split_patterns import CL100K, LLAMA3, O200K, QWEN2, R50K
from tokspec.impl.sources import downloads

_OPENAI = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """A published rank file, with its split pattern and special tokens."""

    name: str
    sha256: str
    pattern: str
    special_tokens: Callable[[], dict[str, int]]
    url: str | None = None
    note: str = ""


def _from(first_id: int, *names: str) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first_id)}


def _harmony() -> dict[str, int]:
    named = {200002: "return", 200003: "constrain", 200005: "channel", 200006: "start"}
    named |= {200007: "end", 200008: "message", 200012: "call"}
    names = (named.get(id, f"reserved_{id}") for id in range(200000, 201088))
    return _from(200018, "endofprompt") | _from(199998, "startoftext", "endoftext", *names)


def _llama3() -> dict[str, int]:
    """Return the names of Llama 3.2; other releases name some differently."""
    reserved = [f"reserved_special_token_{n}" for n in range(246)]
    named = "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag"
    opening = ["begin_of_text", "end_of_text", *reserved[:2], *named.split(), "image"]
    return _from(128000, *opening, *reserved[2:])


def _llama4() -> dict[str, int]:
    def fill(length: int, unnamed: str, **named: int) -> list[str]:
        """Name the tokens at these places, and number the others."""
        by_place, numbers = {at: name for name, at in named.items()}, count()
        return [
            by_place.get(at) or f"{unnamed}reserved_special_token_{next(numbers)}"
            for at in range(length)
        ]

    turns = "begin_of_text end_of_text fim_prefix fim_middle fim_suffix header_start header_end"
    text = [f"text_post_train_reserved_special_token_{n}" for n in range(69)]
    text[6:8] = ["python_start", "python_end", "finetune_right_pad"]
    tiles = {"tile_x_separator": 4, "tile_y_separator": 5}
    vision = fill(1054, "vision_", image_start=0, image_end=1, **tiles, image=10, patch=12)
    reasoning = fill(10, "reasoning_", reasoning_thinking_start=8, reasoning_thinking_end=9)
    names = [*turns.split(), "eom", "eot", "step", *text, *vision, *reasoning]
    return _from(200000, *names, *fill(2048 - len(names), ""))


def _qwen() -> dict[str, int]:
    return _from(151643, "endoftext", "im_start", "im_end", *(f"extra_{n}" for n in range(205)))


_FIM = ("fim_prefix", "fim_middle", "fim_suffix")
_R50K = "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
_P50K = "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
_CL100K = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
_O200K = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

_ALL = (
    Encoding(
        name="r50k_base",
        sha256=_R50K,
        pattern=R50K,
        special_tokens=lambda: _from(50256, "endoftext"),
        url=_OPENAI.format("r50k_base"),
    ),
    Encoding(
        name="p50k_base",
        sha256=_P50K,
        pattern=R50K,
        special_tokens=lambda: _from(50256, "endoftext"),
        url=_OPENAI.format("p50k_base"),
    ),
    Encoding(
        name="p50k_edit",
        sha256=_P50K,
        pattern=R50K,
        special_tokens=lambda: _from(50256, "endoftext") | _from(50281, *_FIM),
        url=_OPENAI.format("p50k_base"),
    ),
    Encoding(
        name="cl100k_base",
        sha256=_CL100K,
        pattern=CL100K,
        special_tokens=lambda: _from(100257, "endoftext", *_FIM) | _from(100276, "endofprompt"),
        url=_OPENAI.format("cl100k_base"),
    ),
    Encoding(
        name="o200k_base",
        sha256=_O200K,
        pattern=O200K,
        special_tokens=lambda: _from(199999, "endoftext") | _from(200018, "endofprompt"),
        url=_OPENAI.format("o200k_base"),
    ),
    Encoding(
        name="o200k_harmony",
        sha256=_O200K,
        pattern=O200K,
        special_tokens=_harmony,
        url=_OPENAI.format("o200k_base"),
    ),
    Encoding(
        name="qwen",
        sha256="b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
        pattern=QWEN2,
        special_tokens=_qwen,
        note="Qwen's own code applies NFC before it calls tiktoken; the rank file does not say so",
    ),
    Encoding(
        name="llama3",
        sha256="82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        pattern=LLAMA3,
        special_tokens=_llama3,
    ),
    Encoding(
        name="llama4",
        sha256="d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        pattern=O200K,
        special_tokens=_llama4,
    ),
)
ENCODINGS = {encoding.name: encoding for encoding in _ALL}


def fetch_named(name: str) -> Path | None:
    """Return the file of one of tiktoken's encodings, or None if `name` is not one."""
    encoding = ENCODINGS.get(name)
    if encoding is None or encoding.url is None:
        return None
    ours = downloads.cache_folder() / f"{name}.tiktoken"
    for path in (ours, _tiktoken_cache() / hashlib.sha1(encoding.url.encode()).hexdigest()):
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == encoding.sha256:
            return path
    with downloads.get(encoding.url, {}) as response:
        data = response.content
    if hashlib.sha256(data).hexdigest() != encoding.sha256:
        raise LoadError(
            f"{encoding.url} did not send the file that tiktoken pins; try again, or give the "
            "path of a local copy"
        )
    return downloads.store(ours, data)


def _tiktoken_cache() -> Path:
    chosen = os.environ.get("TIKTOKEN_CACHE_DIR") or os.environ.get("DATA_GYM_CACHE_DIR")
    return Path(chosen) if chosen else Path(tempfile.gettempdir()) / "data-gym-cache"
