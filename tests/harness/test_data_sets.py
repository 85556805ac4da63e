"""Data sets as corpora: tables, compressed files, columns and chats."""

import bz2
import gzip
import json
import lzma
import sys
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import feather, ipc, parquet

from tokspec import TokspecWarning, UsageError
from tokspec.corpus import Corpus
from tokspec.corpus.files import zstd

TEXTS = ["plain", 'a, b; "c"\td', "two\r\nlines\n", " é🦙 "]
ROWS = [{"id": str(at), "text": text} for at, text in enumerate(TEXTS)]
CSV = 'id,text\n0,plain\n1,"a, b; ""c""\td"\n2,"two\r\nlines\n"\n3, é🦙 \n'
EXCEL = 'id;text\r\n0;plain\r\n1;"a, b; ""c""\td"\r\n2;"two\r\nlines\n"\r\n3; é🦙 \r\n'
TSV = 'id\ttext\n0\tplain\n1\t"a, b; ""c""\td"\n2\t"two\r\nlines\n"\n3\t é🦙 \n'
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read(name, data, columns=()):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return Corpus([name], columns)


def texts(name, data, columns=()):
    return list(read(name, data, columns).documents())


def chats(corpus):
    return [chat.data for unit in corpus.units(as_chats=True) for chat in unit.given[1].inputs]


def _ipc(new):
    def write(table, name):
        with new(name, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    return write


WRITERS = {
    "a.parquet": lambda table, name: parquet.write_table(table, name, row_group_size=3),
    "file.arrow": _ipc(ipc.new_file),
    "stream.arrow": _ipc(ipc.new_stream),
    "a.feather": feather.write_feather,
}
RECORD_FILES = ["a.jsonl", "a.json", *WRITERS]


def saved(name, rows, columns=()):
    if name in WRITERS:
        table = {key: [row.get(key) for row in rows] for one in rows for key in one}
        WRITERS[name](pa.table(table), name)
        return Corpus([name], columns)
    return read(name, json.dumps(rows) if name == "a.json" else json_lines(rows), columns)


SAVED_TABLES = {
    "clean.csv": CSV,
    "clean.tsv": TSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": TSV.encode("utf-16"),
    "semicolons.CSV": EXCEL,
    "misnamed.tsv": EXCEL,
    "sep.csv": "sep=;\r\n" + EXCEL,
    "unended.csv": CSV.removesuffix("\n"),
    "blank-lines.csv": "\n" + CSV.replace("plain\n", "plain\n\n") + "\n\x1a",
    "capitals.csv": CSV.replace("id,text", "ID,Text "),
    "index.csv": CSV.replace("id,text", ",text"),
    "extra-delimiters.csv": CSV.replace("plain", "plain,,"),
    "short-rows.csv": CSV.replace("id,text", "id,text,note"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("name", SAVED_TABLES)
def test_a_table_gives_one_text_a_row(name):
    corpus = read(name, SAVED_TABLES[name])
    assert (list(corpus.documents()), corpus.gaps(), corpus.facts()) == (TEXTS, [], {})


@pytest.mark.parametrize(
    "name, data, expected",
    [
        ("a.csv", 'text\nwell, yes; no\n"a,""b"""\n', ["well, yes; no", 'a,"b"']),
        ("a.csv", 'id, text\n1, "a, b"\n2, c\n', ["a, b", "c"]),
        ("a.csv", "price, net;text\n1,5;a, b\n", ["a, b"]),
        ("a.csv", f"id,text\n1,{'x' * 500_000}\n", ["x" * 500_000]),
        ("a.csv", "id,text\n1,a\0b\u2028c\n", ["a\0b\u2028c"]),
        ("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"no end\n', ['"Hi" she said', '"no end']),
    ],
    ids=["one column", "padded", "comma in header", "long cell", "controls", "unquoted TSV"],
)
def test_cells_arrive_whole(name, data, expected):
    assert texts(name, data) == expected


def test_rows_that_are_not_read_as_text_are_named():
    titled = read("a.csv", "Export of May,\n,\n" + CSV)
    assert list(titled.documents()) == TEXTS
    assert titled.gaps() == ["1 row above the header of your corpus a.csv."]
    headless = read("b.csv", "Hello there\nBye\n")
    assert list(headless.documents()) == ["Bye"]
    assert "taken as the header: 'Hello there'. If it is none, add one" in headless.gaps()[0]


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("a.csv", 'id,text\n1,"a\nb"\n2,c, d\n', "line 4: it has 3 cells, and the header .* 2"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell does not end"),
        ("a.csv", "text,text\na,b\n", "line 1: two columns are called 'text'"),
        ("a.csv", "id,text\n1,café\n".encode("cp1252"), "line 2: it is not UTF-8"),
        ("a.csv", "id,text\n1,\n", "holds no text: it is null or missing in every row"),
        ("a.csv", "", "holds no text"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\n", "cannot read the corpus"),
        ("a.arrow", "ARROW1", "cannot read the corpus"),
        ("a.jsonl.xz", lzma.compress(b'"a"\n' * 99)[:-9], "cannot read the corpus"),
        ("a.jsonl.zst", zstd.compress(b'"a"\n' * 99)[:-3], "cannot read the corpus"),
        ("a.jsonl.zst", '"a"\n' * 9, "cannot read the corpus"),
        ("a.jsonl.bz2", '"a"\n', "cannot read the corpus"),
    ],
    ids=range(12),
)
def test_a_damaged_or_ambiguous_file_is_refused_with_the_cause(name, data, message):
    with pytest.raises(UsageError, match=message):
        read(name, data)


@pytest.mark.parametrize("suffix, codec", {"zst": zstd, "xz": lzma, "bz2": bz2, "gz": gzip}.items())
def test_compressed_files_are_read_to_the_end_of_their_last_frame(suffix, codec):
    frames = (codec.compress(json_lines(part).encode()) for part in (ROWS[:1], ROWS[1:]))
    assert texts(f"a.jsonl.{suffix}", b"".join(frames)) == TEXTS


def test_zstd_with_a_long_window_is_read():
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    assert texts("a.txt.zst", packer.compress(b"abc") + packer.flush()) == ["abc"]


@pytest.mark.parametrize("name", WRITERS)
def test_parquet_and_arrow_give_one_text_a_row(name):
    rows = [row | {"image": b"\xff", "when": datetime(2020, 1, 1)} for row in ROWS * 100]
    assert list(saved(name, rows).documents()) == TEXTS * 100


def test_every_kind_of_string_column_is_taken_and_no_other():
    columns = {
        "large": pa.array(["a"], pa.large_string()),
        "category": pa.array(["b"]).dictionary_encode(),
        "nested": pa.array([[{"inner": "c"}]]),
        "map": pa.array([[("key", "d")]], pa.map_(pa.string(), pa.string())),
        "nanoseconds": pa.array([1], pa.timestamp("ns")),
    }
    parquet.write_table(pa.table(columns), "a.parquet")
    assert list(Corpus(["a.parquet"]).documents()) == ["a", "b", "c", "d"]


def test_without_pyarrow_the_extra_is_named(monkeypatch):
    saved("a.parquet", ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for path in ("a.parquet", "."):
        with pytest.raises(UsageError, match=r"pip install 'tokspec\[parquet\]'"):
            Corpus([path])


@pytest.mark.parametrize("name", [*RECORD_FILES, "a.csv"])
def test_a_null_text_skips_its_row_and_is_counted(name):
    rows = [{"id": "x", "text": text} for text in ("a", None, "b", None)]
    corpus = read(name, "id,text\nx,a\nx,\nx,b\nx\n") if name == "a.csv" else saved(name, rows)
    first = {"a.jsonl": "line 2", "a.json": "item 2", "a.csv": "line 3"}.get(name, "row 2")
    assert list(corpus.documents()) == ["a", "b"]
    assert corpus.gaps() == [
        f"2 rows of your corpus, skipped for a null or missing text (first: {name}, {first})."
    ]


@pytest.mark.parametrize("name", [*RECORD_FILES, "a.csv"])
def test_columns_are_named_by_the_user_or_in_the_output(name):
    def given(*columns):
        if name == "a.csv":
            return read(name, "n,url,ask,reply\n,u,a,r\n", columns)
        return saved(name, [{"n": 1, "url": "u", "ask": "a", "reply": "r"}], columns)

    assert list(given().documents()) == ["u", "a", "r"]
    assert given().facts()["corpus columns"].startswith("'url', 'ask', 'reply' (")
    assert (list(given("ask").documents()), given("ask").facts()) == (["a"], {})
    assert list(given("ask", "reply").documents()) == ["a", "r"]
    for columns in (["nope"], ["ask", "nope"]):
        with pytest.raises(
            UsageError, match="no column 'nope'; its columns are 'n', 'url', 'ask',"
        ):
            given(*columns)


def test_each_file_of_records_needs_one_of_the_named_columns():
    read("a.csv", "ask\na\n"), read("b.jsonl", '{"body": "b"}'), read("c.txt", "c")
    files = ["a.csv", "b.jsonl", "c.txt"]
    assert list(Corpus(files, ["ask", "body"]).documents()) == ["a", "b", "c"]
    with pytest.raises(UsageError, match=r"b\.jsonl has no column 'ask'; its columns are 'body'"):
        Corpus(files, "ask")
    with pytest.warns(TokspecWarning, match="the column 'ask' is not used"):
        Corpus(["c.txt"], "ask")


def test_a_folder_leaves_out_other_files_of_a_data_set_with_a_warning():
    saved("stream.arrow", [{"ask": "a"}])
    Path("state.json").write_text('{"_fingerprint": "f00"}')
    Path("torn.csv").write_text("ask,n\na,1,2\n")
    with pytest.warns(TokspecWarning) as warned:
        assert list(Corpus(["."], "ask").documents()) == ["a"]
    assert [str(one.message).split()[2] for one in warned] == ["state.json", "torn.csv,"]


def test_json_lines_called_json_are_records_in_a_folder_too():
    Path("shard.json.gz").write_bytes(gzip.compress(json_lines(ROWS).encode()))
    assert list(Corpus(["."]).documents()) == TEXTS


def call(name, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name, key):
    parameters = {"type": "object", "properties": {key: {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def whole(messages, tools=None, **variables):
    return {
        "messages": messages,
        "tools": tools,
        "add_generation_prompt": True,
        "variables": variables,
    }


@pytest.mark.parametrize("name", RECORD_FILES)
def test_messages_are_the_same_chats_in_every_format(name):
    calls = [*HI, {"role": "assistant", "tool_calls": [call("f", city="Oslo"), call("g", n=2)]}]
    tools = [tool("f", "city"), tool("g", "n")]
    rows = [{"id": "a", "messages": HI}, {"id": "b", "messages": calls, "tools": tools}]
    corpus = saved(name, rows)
    assert chats(corpus) == [whole(HI), whole(calls, tools)]
    assert ("Oslo" in corpus.documents(), corpus.facts()["corpus chats"]) == (True, "2")


def test_chats_are_found_in_the_other_usual_shapes():
    as_json = json.dumps(HI).replace('"', '""')
    assert chats(read("a.csv", f'id,messages\n1,"{as_json}"\n')) == [whole(HI)]
    assert chats(read("a.json", json.dumps(HI))) == [whole(HI)]
    assert chats(saved("a.jsonl", [HI, HI * 2])) == [whole(HI), whole(HI * 2)]
    assert chats(saved("a.jsonl", [{"body": {"model": "m", "messages": HI}}])) == [whole(HI)]
    assert chats(saved("a.parquet", [{"chosen": HI}], "chosen")) == [whole(HI)]
    row = {"text": None, "messages": HI, "tools": "[]", "chat_template_kwargs": {"think": False}}
    assert chats(saved("a.jsonl", [row])) == [whole(HI, [], think=False)]


@pytest.mark.parametrize("bad", ["words", [], [{"from": "human"}], [{"role": "u", "content": 1}]])
def test_an_invalid_chat_is_counted_and_the_rest_is_read(bad):
    corpus = saved("a.jsonl", [{"messages": HI}, {"text": "t", "messages": bad}])
    assert (chats(corpus), list(corpus.documents())) == ([whole(HI)], ["user", "Hi", "t"])
    (gap,) = corpus.gaps()
    assert gap.startswith(
        "1 invalid chat in your corpus, taken only as text (first: a.jsonl, line 2"
    )


def test_chats_do_not_move_the_texts_that_a_campaign_has_reached():
    corpus = saved("a.jsonl", [{"text": str(n), "messages": HI} for n in range(2500)])
    for as_chats in (False, True):
        starts = [unit.given[0].inputs[0] for unit in corpus.units(as_chats)]
        assert starts == ["0", "2000"]
