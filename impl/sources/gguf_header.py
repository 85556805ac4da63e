"""Fetch the metadata of a GGUF over HTTP, leaving its weights where they are."""

import re
from collections.abc import Generator, Mapping
from contextlib import closing
from pathlib import Path

from tokspec.impl.errors import LoadError
from tokspec.impl.formats.gguf.container import DEFAULT_ALIGNMENT, Scanner, pack_header, unsharded
from tokspec.impl.sources import downloads

FIRST_RANGE_BYTES = 1 << 20
LARGEST_RANGE_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 16
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,20})-([0-9]{1,20})/([0-9]{1,20}|\*)")


def fetch_vocabulary(url: str, headers: Mapping[str, str]) -> Path:
    """Return a local GGUF with the metadata of the one at `url`, and no tensors."""
    scanner = Scanner(lambda _: next(chunks, b""), None, downloads.public(url))
    with closing(_chunks(url, headers, scanner)) as chunks:
        metadata = scanner.metadata()
    # The reader tells a later shard, which has no tokenizer, by the keys of the split.
    has_tokenizer = "tokenizer.ggml.model" in metadata.values
    spans = (unsharded(metadata.spans) if has_tokenizer else metadata.spans).values()
    header = pack_header(0, len(spans), version=metadata.version, order=metadata.order)
    data = b"".join([header, *(scanner.data[start:end] for start, end in spans)])
    name = downloads.file_name(url) or "model.gguf"
    path = downloads.cache_folder() / metadata.sha256[:16] / name
    return downloads.store(path, data + bytes(-len(data) % DEFAULT_ALIGNMENT))


def _chunks(url: str, headers: Mapping[str, str], scanner: Scanner) -> Generator[bytes, None, None]:
    """Yield the file from its start, and tell `scanner` its size."""
    at, length = 0, FIRST_RANGE_BYTES
    while scanner.size is None or at < scanner.size:
        wanted = {"Range": f"bytes={at}-{at + length - 1}", "Accept-Encoding": "identity"}
        with downloads.get(url, {**headers, **wanted}) as response:
            if response.status_code != 206 and at == 0:
                # The server ignores ranges. Closing the connection stops it at the metadata's end.
                stated = response.headers.get("Content-Length", "")
                if stated.isdecimal() and "Content-Encoding" not in response.headers:
                    scanner.size = int(stated)
                yield from response.iter_content(_CHUNK_BYTES)
                return
            sent = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            size = int(sent[3]) if sent and sent[3] != "*" else None
            if not sent or int(sent[1]) != at or (at and size != scanner.size):
                raise LoadError(
                    f"{scanner.name} sent another range than was asked for, or changed meanwhile; "
                    "try again, or give the path of a local copy"
                )
            scanner.size, before = size, at
            for chunk in response.iter_content(_CHUNK_BYTES):
                at += len(chunk)
                yield chunk
            if at == before:
                return
        length = min(2 * length, LARGEST_RANGE_BYTES)
