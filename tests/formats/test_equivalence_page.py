import re

from support import ROOT
from tokspec.impl.formats import decoding, gguf_container, gguf_reader, rank_file, vocab_files
from tokspec.impl.patterns import syntax

PAGE = (ROOT / "docs/equivalence.md").read_text(encoding="utf-8")


def test_the_page_states_the_limits_that_the_readers_enforce():
    for row in (
        f"| A file other than a GGUF | {decoding.MAX_FILE_BYTES >> 20} MiB |",
        f"SentencePiece file | {decoding.MAX_TOKENS:,} |",
        f"| Merges | {decoding.MAX_MERGES:,} |",
        f"in a rank file, {rank_file.MAX_ID:,} |",
        f"| {decoding.MAX_STEPS:,}, nested {decoding.MAX_NESTING} deep |",
        f"| {gguf_container.MAX_METADATA_BYTES >> 20} MiB; {gguf_container.MAX_ENTRIES:,} keys",
        f"| {syntax.MAX_LENGTH:,} characters, nested {syntax.MAX_DEPTH} deep |",
    ):
        assert row in PAGE


def test_the_page_names_every_class_and_kind_that_is_read():
    assert set(re.findall(r"\w+", PAGE)) >= {*vocab_files.FAMILIES, *gguf_reader.KINDS.values()}


def test_the_example_runs():
    names = {}
    exec(re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    names["test_ids_are_in_the_vocabulary"]()
