import struct
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checks, ggufs, library, real
from tokspec.impl.errors import EncodeError, LoadError
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import Scanner, Type, Value, pack_file, read_metadata
from tokspec.impl.formats.gguf.keys import to_values
from tokspec.impl.tokenizer import Tokenizer

SCALARS = {
    "uint8": 200,
    "int8": -100,
    "uint16": 60_000,
    "int16": -30_000,
    "uint32": 4_000_000_000,
    "int32": -2_000_000_000,
    "float32": 0.5,
    "bool": True,
    "string": "é\0中",
    "uint64": 2**63,
    "int64": -(2**62),
    "float64": 0.1,
}


def written_by_the_package(path, order):
    gguf, numpy = library("gguf"), library("numpy")
    writer = gguf.GGUFWriter(path, "llama", endianess=gguf.GGUFEndian[order])
    for name, value in SCALARS.items():
        getattr(writer, f"add_{name}")(name, value)
    writer.add_array("texts", ["a", "", "中"])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_tensor("weights", numpy.ones((4, 8), dtype="float32"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@checks("GGUF-1")
@pytest.mark.parametrize("order", ["LITTLE", "BIG"])
def test_reads_and_rewrites_what_the_gguf_package_writes(tmp_path, order):
    path = written_by_the_package(tmp_path / "a.gguf", order)
    metadata = read_metadata(path)
    for name, value in SCALARS.items():
        assert metadata.values[name] == Value(Type[name.upper()], value)
    assert metadata.values["texts"].data == ["a", "", "中"]
    assert [inner.data for inner in metadata.values["nested"].data] == [[1, 2], [3]]
    assert metadata.tensor_count == 1
    again = pack_file(metadata.values, order=metadata.order)
    assert again[24 : metadata.end] == path.read_bytes()[24 : metadata.end]


def test_agrees_with_the_gguf_package_on_a_real_file():
    path = real("bert-bge/vocab.gguf")
    theirs = library("gguf").GGUFReader(path).fields
    expected = {key: one.contents() for key, one in theirs.items() if not key.startswith("GGUF.")}
    assert {key: value.data for key, value in read_metadata(path).values.items()} == expected


@checks("GGUF-1")
@pytest.mark.parametrize("options", [{"version": 2}, {"order": ">"}, {"version": 2, "order": ">"}])
def test_version_and_byte_order_change_nothing(tmp_path, options):
    usual = gguf_reader.read(ggufs.write(tmp_path / "a", ggufs.by_scores()))
    assert gguf_reader.read(ggufs.write(tmp_path / "b", ggufs.by_scores(), **options)) == usual


def test_weights_are_neither_read_nor_hashed(tmp_path):
    path = ggufs.write(tmp_path / "a.gguf", ggufs.byte_level())
    before = read_metadata(path).sha256
    with path.open("r+b") as file:
        file.truncate(1 << 26)
        assert Scanner(file.read, 1 << 26, "a").metadata().sha256 == before
        assert file.tell() < 1 << 20


@pytest.mark.parametrize("lie", [2**63, 2**40, 2**31, 60_000_000, 7_000_000])
@pytest.mark.parametrize("field", ["tensors", "keys", "key", "items", "item"])
def test_a_length_that_lies_is_refused_without_allocating(tmp_path, field, lie):
    data = bytearray(pack_file(to_values({"general.x": ["abc"]})))
    offset = {"tensors": 8, "keys": 16, "key": 24, "items": 49, "item": 57}[field]
    struct.pack_into("<Q", data, offset, lie)
    (path := tmp_path / "a.gguf").write_bytes(data)
    tracemalloc.start()
    with pytest.raises(LoadError, match="truncated or damaged GGUF"):
        read_metadata(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "truncated"),
        (b"GGML" + bytes(20), "not a GGUF"),
        (pack_file({}, version=1), "GGUF version 1"),
        (pack_file({}, version=4), "GGUF version 4"),
        (pack_file(to_values({"general.a": 1, "general.b": 1})).replace(b".b", b".a"), "twice"),
        (pack_file({"k": Value(Type.BOOL, True)}).replace(b"k\x07", b"k\x63"), "type 99"),
        (
            pack_file({"k": Value(Type.BOOL, 1)})[:33]
            + b"\x09\0\0\0"
            + b"\x09\0\0\0\1\0\0\0\0\0\0\0" * 99,
            "nest",
        ),
    ],
)
def test_a_foreign_or_damaged_file_is_named_as_such(tmp_path, data, message):
    (path := tmp_path / "a.gguf").write_bytes(data)
    with pytest.raises(LoadError, match=message):
        gguf_reader.read(path)


def tiny(kind):
    fields = {"model": kind, "pre": "gpt-2", "tokens": ["<unk>", "a", "b", "ab", "▁", "<0x41>"]}
    fields |= {"token_type": [2, 1, 1, 1, 1, 6], "scores": [0.0, -1.0, -2.0, -1.5, -1.0, 0.0]}
    fields |= {"merges": ["a b"], "bos_token_id": 0, "unknown_token_id": 0, "add_bos_token": True}
    return pack_file(to_values(fields | {"precompiled_charsmap": b"\4\0\0\0\0\0\0\0a\0"}))


@settings(max_examples=400)
@given(kind=st.sampled_from(["gpt2", "llama", "bert", "t5", "gemma4"]), data=st.data())
def test_a_mutated_file_loads_or_raises_our_error(tmp_path_factory, kind, data):
    content = bytearray(tiny(kind))
    for _ in range(data.draw(st.integers(0, 3))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "mutated.gguf"
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    try:
        tokenizer = Tokenizer(gguf_reader.read(path))
        assert isinstance(tokenizer.decode(tokenizer.encode("ab A<unk>é", add_special=True)), str)
    except (LoadError, EncodeError) as error:
        assert "\n" not in str(error)
