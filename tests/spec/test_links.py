"""The spec, the code and the tests refer to each other, and nothing dangles."""

import ast
import re
from functools import cache

from support import ROOT
from support.spec_files import BYTE_TABLE
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.gguf import pre_names as gguf_pre
from tokspec.impl.formats.gguf import token_types
from tokspec.impl.stages.splitters import GPT2_PATTERN
from tokspec.impl.unicode import ucd
from tokspec.spec import clauses

SOURCES = ["corpora", "harness", "impl", "oracles", "properties", "reports"]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "spec").glob("*.md")}


def files(folders, *suffixes):
    found = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return [path for path in found if path.suffix in suffixes]


@cache
def cited_by(marker, *folders):
    """Return the ids that are arguments of a call to `marker`."""
    texts = (path.read_text(encoding="utf-8") for path in files(folders, ".py"))
    return {
        argument.value
        for text in texts
        if f"{marker}(" in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == marker
        for argument in node.args
        if isinstance(argument, ast.Constant)
    }


def test_every_clause_has_code_an_example_and_a_check_and_no_other_id_has():
    exemplified = {example.clause for clause in clauses().values() for example in clause.examples}
    assert exemplified == set(clauses())
    assert cited_by("implements", *SOURCES) == set(clauses())
    assert cited_by("checks", "tests") == set(clauses())


def test_every_id_that_is_mentioned_anywhere_exists():
    families = "|".join({id.partition("-")[0] for id in clauses()})
    paths = [
        ROOT / "README.md",
        *files([*SOURCES, "spec", "docs"], ".py", ".md", ".toml", ".jsonl"),
    ]
    assert [
        (path.name, id)
        for path in paths
        for id in re.findall(rf"\b(?:{families})-\d+\b", path.read_text(encoding="utf-8"))
        if id not in clauses()
    ] == []


def test_no_example_is_lost_or_misfiled():
    names = [
        (clause.id, example.name)
        for clause in clauses().values()
        for example in clause.examples
        if example.clause == clause.id
    ]
    assert len(set(names)) == sum(page.count("```example") for page in PAGES.values())


def test_the_contents_list_every_page_and_every_allowance():
    linked = set(re.findall(r"\]\(([\w-]+\.md)\)", "".join(PAGES.values())))
    assert linked == PAGES.keys() - {"README.md"}
    allowing = {id for id, clause in clauses().items() if "**Also allowed.**" in clause.text}
    assert set(re.findall(r"^\| ([A-Z]+-\d+) \|", PAGES["README.md"], re.M)) == allowing


def test_the_unicode_versions_are_those_of_the_reference():
    rows = re.findall(
        r"^\| ([\w ]+) \|.*\| ([\d.]+) \| ([\d.]+) \|$", clauses()["UNI-1"].text, re.M
    )
    stated = {table.lower().replace(" ", "_"): versions for table, *versions in rows}
    for table, version in vars(ucd.TOKENIZERS_0).items():
        assert stated[table] == [getattr(ucd.TOKENIZERS_1, table), version], table


def test_the_byte_table_is_the_one_that_the_examples_use():
    rows = re.findall(r"^\| (\w\w)(?: to (\w\w))? \| (?:U\+(\w+))?", clauses()["BYTE-1"].text, re.M)
    assert [
        chr(int(first or low, 16) + step)
        for low, high, first in rows
        for step in range(int(high or low, 16) - int(low, 16) + 1)
    ] == BYTE_TABLE


def test_the_patterns_and_names_that_are_quoted_are_those_of_the_reference():
    for pattern in (GPT2_PATTERN, split_patterns.R50K, split_patterns.CL100K):
        assert f"\n    {pattern}\n" in "".join(PAGES.values())
    section = PAGES["12-gguf.md"].partition("known by their text")[2]
    listed = " ".join(re.findall(r"^    (.*)", section, re.M))
    by_role = " ".join(token_types._CONTROL_FOR_ROLE.values()).split()
    assert listed.split() == [*token_types.ENDS_BY_NAME, *by_role]


def test_the_split_names_are_those_of_the_reference():
    stated = {}
    for section in PAGES["13-gguf-split-names.md"].split("\n## ")[1:]:
        lines = re.findall(r"^(?:/.*|Digits)$", section, re.M)
        for names, remarks in re.findall(r"^- (`.*`)(?:: (.*))?$", section, re.M):
            for name in names.replace("`", "").split(", "):
                stated[name] = (lines, set(filter(None, remarks.split(", "))))
    assert stated == {name: described(pre) for name, pre in gguf_pre.PRES.items()}


def described(pre):
    lines = [f'/{pattern}/ -> "{content}"' for pattern, content in pre.replacements]
    lines += ["Digits" if each == gguf_pre.DIGITS else f"/{each}/" for each in pre.patterns]
    remarks = {
        "whole pieces": pre.ignore_merges,
        "BOS": pre.add_bos,
        "no default BOS id": not pre.default_bos,
        pre.spelling: pre.spelling != "bytes",
        "lower case": pre.lowercase,
        "marks words": pre.marks_words,
    }
    return lines, {remark for remark, applies in remarks.items() if applies}
