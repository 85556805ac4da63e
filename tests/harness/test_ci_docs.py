"""The snippets of the pages on CI, pytest, settings and vectors run, and their tables are whole."""

import json
import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

from hypothesis import settings as hypothesis_settings

from support import ROOT, hf1_python
from support.commands import slow
from tokspec import corpora, settings, strategies
from tokspec.findings import baseline
from tokspec.properties.invariants import PROPERTIES


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page(name))


def commands(name):
    lines = "".join(blocks(name, "sh")).splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("tokspec ")]


def first_column(name):
    cells = re.findall(r"(?m)^\| (`[^|]*) \|", page(name))
    return {word for cell in cells for word in re.findall(r"`([\w-]+)", cell)}


def test_the_settings_run_from_either_file(tokspec):
    (sample,) = blocks("settings.md", "toml")
    Path("pyproject.toml").write_text(sample)
    assert (tokspec("check").status, Path("tokspec-out/junit.xml").exists()) == (0, True)
    nested = settings.load()
    Path("tokspec.toml").write_text(sample.partition("\n")[2].replace("tool.tokspec.", ""))
    assert (settings.load().fuzz, nested.fuzz.duration) == (nested.fuzz, "2h")
    keys = {one.name.replace("_", "-") for one in fields(settings.Settings)} - {"file", "fuzz"}
    assert keys <= first_column("settings.md")


def test_two_versions_of_a_library_meet_in_one_run(tokspec):
    upgrade = [word.replace("next/bin/python", hf1_python()) for word in commands("ci.md")[0]]
    ran = tokspec(*upgrade)
    assert ran.status == 0
    assert sorted(one["version"][0] for one in ran.result["engines"]) == ["0", "1"]


def test_the_job_the_corpus_the_baseline_and_the_replay(tokspec):
    slow()
    runnable = [words for words in commands("ci.md") if "MODEL" not in words]
    _, job, corpus, write, accept, replay = runnable
    Path("prompts.jsonl").write_text('{"prompt": "Hi"}')
    shutil.copytree(ROOT / "corpora/pages", "texts")
    assert tokspec(*corpus).status == 0
    assert tokspec(*job, bugs="nul").status == 1
    assert all("NUL" in Path(name).read_text("utf-8") for name in ("junit.xml", "summary.md"))
    assert (tokspec(*replay, bugs="nul").status, tokspec(*replay).status) == (1, 0)
    assert tokspec(*write, bugs="nul").status == 0
    (sample,) = blocks("ci.md", "json")
    (written,) = json.loads(Path("known.json").read_text())["accepted"]
    assert json.loads(sample)["accepted"][0].items() <= written.items()
    Path("known.json").write_text(sample)
    assert tokspec(*accept, bugs="nul").status == 0
    assert all(f"`{one.name}`" in page("ci.md") for one in fields(baseline.Entry))


def test_a_port_reads_the_vectors(tokspec, monkeypatch):
    slow()
    assert [tokspec(*words).status for words in commands("vectors.md")] == [0, 0]
    assert Path("vocab.gguf.out").exists()
    monkeypatch.syspath_prepend(".")
    names = {}
    exec(blocks("vectors.md", "python")[0], names)
    assert {*names["header"], *names["cases"][0]} <= first_column("vectors.md")


def test_the_pytest_files_pass(tokspec, pytester):
    slow()
    for name, source in (("tokenizer.json", "bytes.json"), ("model.gguf", "bytes.gguf")):
        shutil.copy(corpora.builtin(source), pytester.path / name)
    shutil.copy(ROOT / "tests/support/port.py", pytester.path)
    (pytester.path / "regressions.jsonl").write_text(blocks("pytest.md", "json")[0])
    pytester.makepyfile(**{f"test_{n}": s for n, s in enumerate(blocks("pytest.md", "python"))})
    hypothesis_settings.register_profile("few", hypothesis_settings(), max_examples=10)
    __import__("tokspec.testing")  # or pytester would forget it, and later tests get a second copy
    try:
        outcome = pytester.runpytest_inprocess(
            "-p", "tokspec.pytest_plugin", "-p", "no:tokspec", "--hypothesis-profile=few"
        )
    finally:
        hypothesis_settings.load_profile("suite")
    outcome.assert_outcomes(passed=11, skipped=6)


def test_every_property_and_strategy_is_listed():
    assert {*PROPERTIES, *strategies.__all__} <= first_column("pytest.md")
