import re

from support import ROOT
from tokspec.impl.formats import text_io
from tokspec.impl.formats.folders import classes
from tokspec.impl.formats.gguf import container as gguf_container
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.ranks import rank_file
from tokspec.impl.patterns import syntax
from tokspec.spec import clauses

PAGE = (ROOT / "docs/equivalence.md").read_text(encoding="utf-8")


def test_the_page_states_the_limits_that_the_readers_enforce():
    for row in (
        f"| A file other than a GGUF | {text_io.MAX_FILE_BYTES >> 20} MiB |",
        f"SentencePiece file | {text_io.MAX_TOKENS:,} |",
        f"| Merges | {text_io.MAX_MERGES:,} |",
        f"in a rank file, {rank_file.MAX_ID:,} |",
        f"| {text_io.MAX_STEPS:,}, nested {text_io.MAX_NESTING} deep |",
        f"| {gguf_container.MAX_METADATA_BYTES >> 20} MiB; {gguf_container.MAX_ENTRIES:,} keys",
        f"| {syntax.MAX_LENGTH:,} characters, nested {syntax.MAX_DEPTH} deep |",
    ):
        assert row in PAGE


def test_the_page_names_every_class_and_kind_that_is_read():
    assert set(re.findall(r"\w+", PAGE)) >= {*gguf_reader.KINDS.values()}
    assert set(re.findall(r"\w+", clauses()["DIR-2"].text)) >= {*classes.BY_NAME}


def test_the_example_runs():
    names = {}
    exec(re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    names["test_ids_are_in_the_vocabulary"]()
