"""Print, for each format, the peak memory of reading a corpus and one ten times as large.

    python benchmarks/corpus_memory.py [ROWS]

Each is read in a fresh process as `check` reads it: once through, and again into units of work.
"""

import bz2
import csv
import gzip
import json
import lzma
import random
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import ipc, parquet

from tokspec import corpora
from tokspec.corpus.files import zstd

# A child's ru_maxrss starts from its parent's, so it reports Linux's own figure.
READ = """
import sys
from tokspec.corpus import Corpus
for unit in Corpus(sys.argv[1:]).units(as_chats=True):
    pass
print(open("/proc/self/status").read())
"""


def rows(count):
    words, rng = "".join(corpora.texts().values()).split(), random.Random(0)
    return [{"id": str(at), "text": " ".join(rng.choices(words, k=60))} for at in range(count)]


def write_lines(path, records, opener=open):
    with opener(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def write_chats(path, records):
    write_lines(path, ({"messages": [{"role": "user", "content": r["text"]}]} for r in records))


def write_text(path, records):
    path.write_text("\n".join(record["text"] for record in records), encoding="utf-8")


def write_table(path, records, dialect):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text"], dialect=dialect)
        writer.writeheader()
        writer.writerows(records)


def write_parquet(path, records):
    parquet.write_table(pa.Table.from_pylist(records), path)  # in one row group, the worst case


def write_arrow(path, records, new):
    table = pa.Table.from_pylist(records)
    with new(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)  # as Hugging Face's datasets does


WRITERS = {
    "a.txt": write_text,
    "a.jsonl": write_lines,
    "chats.jsonl": write_chats,
    "a.jsonl.gz": partial(write_lines, opener=partial(gzip.open, compresslevel=1)),
    "a.jsonl.zst": partial(write_lines, opener=zstd.open),
    "a.jsonl.xz": partial(write_lines, opener=partial(lzma.open, preset=1)),
    "a.jsonl.bz2": partial(write_lines, opener=bz2.open),
    "a.csv": partial(write_table, dialect="excel"),
    "a.tsv": partial(write_table, dialect="excel-tab"),
    "a.parquet": write_parquet,
    "file.arrow": partial(write_arrow, new=ipc.new_file),
    "stream.arrow": partial(write_arrow, new=ipc.new_stream),
}


def peak_megabytes(name, records):
    with tempfile.TemporaryDirectory() as folder:
        WRITERS[name](path := Path(folder, name), records)
        status = subprocess.check_output([sys.executable, "-c", READ, path], text=True)
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def main(count=20_000):
    large = rows(10 * int(count))
    small = large[: int(count)]
    size = sum(len(record["text"].encode()) for record in large) / 2**20
    print(f"{len(small):,} and {len(large):,} rows; the larger has {size:.0f} MB of text")
    for name in WRITERS:
        low, high = peak_megabytes(name, small), peak_megabytes(name, large)
        print(f"{name:13} {low:4.0f} MB {high:4.0f} MB  ratio {high / low:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
