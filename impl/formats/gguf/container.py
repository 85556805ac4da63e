"""The GGUF container: its header and metadata, read and written. Tensors are never read."""

import hashlib
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from tokspec.impl.errors import LoadError, UnsupportedError, brief

MAGIC = b"GGUF"
DEFAULT_ALIGNMENT = 32
MAX_METADATA_BYTES = 512 << 20
MAX_STRING_BYTES = 64 << 20
MAX_ITEMS = 8_000_000
MAX_ENTRIES = 100_000
"""Of keys, and of tensors."""
MAX_NESTING = 8
_READ_AHEAD_BYTES = 1 << 18

ByteOrder = Literal["<", ">"]
_T = TypeVar("_T")


class Type(IntEnum):
    """The type of a metadata value, numbered as in the file."""

    UINT8 = 0
    INT8 = 1
    UINT16 = 2
    INT16 = 3
    UINT32 = 4
    INT32 = 5
    FLOAT32 = 6
    BOOL = 7
    STRING = 8
    ARRAY = 9
    UINT64 = 10
    INT64 = 11
    FLOAT64 = 12


_CODES = dict(zip(Type, "BbHhIif?  Qqd", strict=True))


class Value(NamedTuple):
    """One metadata value. An array of single bytes is held as `bytes`, any other as a list."""

    type: Type
    data: Any
    item_type: Type | None = None


@dataclass(frozen=True)
class Metadata:
    """Everything in a file that comes before its tensors' descriptions."""

    version: int
    order: ByteOrder
    tensor_count: int
    values: dict[str, Value] = field(repr=False)
    spans: dict[str, tuple[int, int]] = field(repr=False)
    """Where each entry lies in the file, its key included."""
    end: int
    sha256: str


class Scanner:
    """Reads a GGUF from its start, taking little more from `read` than it has to.

    `size` is that of the whole file, if known. Every length is checked against it and against
    the limits before anything is read or allocated.
    """

    def __init__(self, read: Callable[[int], bytes], size: int | None, name: str) -> None:
        self.read, self.size, self.name = read, size, name
        self.data = bytearray()
        self.at = 0
        self.order: ByteOrder = "<"
        self.place = "the header"

    def damaged(self, what: str) -> NoReturn:
        raise LoadError(
            f"{self.name} is a truncated or damaged GGUF: {what} in {self.place}, at byte "
            f"{self.at:,}; download or convert it again"
        )

    def ensure(self, count: int) -> None:
        """Make the next `count` bytes available."""
        end = self.at + count
        if self.size is not None and end > self.size:
            self.damaged(f"{count:,} bytes are called for and {self.size - self.at:,} remain")
        if end > MAX_METADATA_BYTES:
            self.damaged(f"the metadata runs past the limit of {MAX_METADATA_BYTES >> 20} MiB")
        while len(self.data) < end:
            self.data += self.read(_READ_AHEAD_BYTES) or self.damaged("the file ends")

    def take(self, count: int) -> bytes:
        self.ensure(count)
        self.at += count
        return bytes(self.data[self.at - count : self.at])

    def number(self, code: str) -> Any:
        return struct.unpack(self.order + code, self.take(struct.calcsize("<" + code)))[0]

    def count(self, what: str, limit: int) -> int:
        count: int = self.number("Q")
        if count > limit:
            self.damaged(f"{count:,} {what} are declared (the limit is {limit:,})")
        return count

    def type(self) -> Type:
        code = self.number("I")
        return Type(code) if code < len(Type) else self.damaged(f"the value type {code} is unknown")

    def string(self) -> str:
        """Read a string. Bytes that are not UTF-8 become lone surrogates, so none is lost."""
        data = self.take(self.count("bytes of text", MAX_STRING_BYTES))
        return data.decode(errors="surrogateescape")

    def strings(self, count: int) -> list[str]:
        """`string`, `count` times over. Nearly all of a vocabulary's load time is spent here."""
        self.ensure(8 * count)
        length_at = struct.Struct(self.order + "Q").unpack_from
        found: list[str] = []
        data, at, held = self.data, self.at, len(self.data)
        for _ in range(count):
            start = at + 8
            if start <= held and (end := start + length_at(data, at)[0]) <= held:
                found.append(data[start:end].decode("utf-8", "surrogateescape"))
                at = end
            else:
                self.at = at
                found.append(self.string())
                at, held = self.at, len(data)
        self.at = at
        return found

    def value(self, type: Type, depth: int = 0) -> Value:
        if type is Type.STRING:
            return Value(type, self.string())
        if type is not Type.ARRAY:
            return Value(type, self.number(_CODES[type]))
        if depth >= MAX_NESTING:
            self.damaged(f"arrays nest more than {MAX_NESTING} deep")
        item_type, count = self.type(), self.count("items", MAX_ITEMS)
        if item_type is Type.STRING:
            return Value(type, self.strings(count), item_type)
        if item_type is Type.ARRAY:
            return Value(type, [self.value(type, depth + 1) for _ in range(count)], item_type)
        if item_type in (Type.UINT8, Type.INT8):
            return Value(type, self.take(count), item_type)
        layout = struct.Struct(f"{self.order}{count}{_CODES[item_type]}")
        return Value(type, list(layout.unpack(self.take(layout.size))), item_type)

    def version(self) -> int:
        if self.take(4) != MAGIC:
            raise LoadError(f"{self.name} is not a GGUF: it does not begin with 'GGUF'")
        raw = self.take(4)
        self.order = ">" if raw[:2] == b"\0\0" else "<"
        version: int = struct.unpack(self.order + "I", raw)[0]
        if version not in (2, 3):
            raise UnsupportedError(
                f"{self.name} is GGUF version {version}, and tokspec reads versions 2 and 3; "
                "convert the model again"
            )
        return version

    def metadata(self) -> Metadata:
        version = self.version()
        tensor_count = self.count("tensors", MAX_ENTRIES)
        values: dict[str, Value] = {}
        spans: dict[str, tuple[int, int]] = {}
        for index in range(self.count("keys", MAX_ENTRIES)):
            self.place = f"key {index}"
            start, key = self.at, self.string()
            self.place = brief(key)
            if key in values:
                self.damaged("a key is given twice")
            values[key] = self.value(self.type())
            spans[key] = start, self.at
        with memoryview(self.data) as view:
            digest = hashlib.sha256(view[: self.at]).hexdigest()
        return Metadata(
            version=version,
            order=self.order,
            tensor_count=tensor_count,
            values=values,
            spans=spans,
            end=self.at,
            sha256=digest,
        )

    def tensor_offsets(self, count: int) -> list[int]:
        """Read the tensors' descriptions, which follow the metadata; return where each starts."""
        offsets = []
        for index in range(count):
            self.place = f"the description of tensor {index}"
            self.string()
            self.take(8 * self.number("I") + 4)
            offsets.append(self.number("Q"))
        return offsets


def is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def unsharded(entries: Mapping[str, _T]) -> dict[str, _T]:
    """Leave out the keys that would send llama.cpp looking for a split model's other shards."""
    return {key: entry for key, entry in entries.items() if not key.startswith("split.")}


def read_metadata(path: Path) -> Metadata:
    try:
        with path.open("rb") as file:
            return Scanner(file.read, path.stat().st_size, str(path)).metadata()
    except OSError as error:
        raise LoadError(f"cannot read {path}: {error.strerror}") from None


def pack_header(tensors: int, keys: int, *, version: int = 3, order: ByteOrder = "<") -> bytes:
    return MAGIC + struct.pack(order + "IQQ", version, tensors, keys)


def pack_entry(key: str, value: Value, order: ByteOrder = "<") -> bytes:
    return _pack_string(key, order) + struct.pack(order + "I", value.type) + _pack(value, order)


def pack_file(values: Mapping[str, Value], *, version: int = 3, order: ByteOrder = "<") -> bytes:
    """Return a whole GGUF that has this metadata and no tensors."""
    header = pack_header(0, len(values), version=version, order=order)
    data = b"".join([header, *(pack_entry(key, value, order) for key, value in values.items())])
    return data + bytes(-len(data) % DEFAULT_ALIGNMENT)


def _pack_string(text: str, order: ByteOrder) -> bytes:
    data = text.encode(errors="surrogateescape")
    return struct.pack(order + "Q", len(data)) + data


def _pack(value: Value, order: ByteOrder) -> bytes:
    if value.type is Type.STRING:
        return _pack_string(value.data, order)
    if value.item_type is None:
        return struct.pack(order + _CODES[value.type], value.data)
    head = struct.pack(order + "IQ", value.item_type, len(value.data))
    if value.item_type is Type.STRING:
        return head + b"".join([_pack_string(text, order) for text in value.data])
    if value.item_type is Type.ARRAY:
        return head + b"".join(_pack(item, order) for item in value.data)
    if isinstance(value.data, bytes):
        return head + value.data
    return head + struct.pack(f"{order}{len(value.data)}{_CODES[value.item_type]}", *value.data)
