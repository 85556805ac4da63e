"""No subject passes by leaving the work undone."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT
from support.commands import slow
from support.engines import command
from tokspec import UsageError, check
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch, Sweep

WORDS = ["Hello world", "hello world", *(f"word {number}" for number in range(3000))]
SWEEPS = {
    "words": WORDS,
    "accents": [f"né {number}" for number in range(40)] + WORDS[:100],
    "documents": ["word " * 300, "text " * 400, "short"],
    "markers": ["<think>", "a<think>", "a"],
}


@pytest.fixture(autouse=True)
def few_sweeps(tokspec, monkeypatch):
    """Accents are over 1% of the texts. Long texts and markers are not, but fill their sweeps."""
    for name, texts in SWEEPS.items():
        sweep = Sweep(name, lambda part, texts=texts: [Batch(texts, BOTH_WAYS)])
        monkeypatch.setitem(sweeps.SWEEPS, name, sweep)
    monkeypatch.setattr(sweeps, "plan", lambda *_, **__: list(map(sweeps.Unit, SWEEPS)))


def cheat(how):
    return command(sys.executable, str(ROOT / "tests/support/dishonest_subject.py"), how)


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("all-but-one", "(99.9%) to encode, where a pass allows 1%"),
        ("non-ascii", "declined 40 of 3,148 inputs (1.3%) to encode"),
        ("long", "2 of 3 inputs (66.7%) to encode in the sweep 'documents'"),
        ("special", "2 of 3 inputs (66.7%) to encode in the sweep 'markers'"),
        ("decode", "(100.0%) to decode"),
        ("gives-up", "(100.0%) to decode"),
        ("asked-before", "declined 100 of 3,148 inputs (3.2%) to encode"),
    ],
)
@pytest.mark.parametrize("role", ["--subject", "--oracle"])
def test_declining_too_much_gives_no_verdict(tokspec, role, how, said):
    ran = tokspec("check", "tokenizer.json", role, cheat(how), "--junit", "junit.xml")
    assert (ran.status, ran.result["complete"]) == (2, False)
    assert said in ran.out.splitlines()[-1]
    assert "'not today'" in ran.out
    assert 'errors="1"' in Path("junit.xml").read_text()


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("non-ascii", "non-ascii"),
        ("long", "longer-than-1499"),
        ("special", "special-tokens"),
        ("decode", "decode"),
    ],
)
def test_the_kind_that_is_advised_is_accepted_and_the_verdict_says_so(tokspec, how, kind):
    words = ["check", "tokenizer.json", "--subject", cheat(how)]
    assert f"`--accept-declined {kind}`" in tokspec(*words).out
    ran = tokspec(*words, "--accept-declined", kind)
    assert (ran.status, ran.result["engines"][0]["accepted_declines"]) == (0, [kind])
    assert ran.out.endswith(f"Accepted as unanswered: {kind}.\n")
    assert tokspec("report", "tokspec-out/result.json").out.endswith(f"{kind}.\n")


def test_an_accepted_kind_accepts_no_other(tokspec):
    Path("tokspec.toml").write_text('accept-declined = ["non-ascii", "longer-than-1500"]')
    statuses = [
        tokspec("check", "tokenizer.json", "--subject", cheat(how)).status
        for how in ("non-ascii", "special", "all-but-one")
    ]
    assert statuses == [0, 2, 2]


def test_an_unknown_kind_is_refused():
    with pytest.raises(UsageError, match="did you mean 'non-ascii'"):
        check("tokenizer.json", accept_declined=["nonascii"])


def test_a_few_declined_inputs_pass_and_are_listed(tokspec):
    ran = tokspec("check", "tokenizer.json", "--subject", cheat("one-text"))
    assert ran.status == 0
    assert "2 inputs in all that cheat declined. The shortest is 'Hello world'" in ran.out


def test_an_option_that_one_method_lacks_is_only_not_checked(tokspec):
    source = """
import tokspec
class Port:
    def __init__(self, path):
        inner = tokspec.load(path)
        self.encode, self.decode = inner.encode, inner.decode
        self.stream = lambda ids: inner.stream(ids)
"""
    Path("partial.py").write_text(source)
    Path("text.txt").write_text("Hello")
    ran = tokspec("check", "tokenizer.json", "--subject", "py:partial:Port", "--corpus", "text.txt")
    assert ran.status == 0
    assert "cannot stream with skip_special." in ran.out


@pytest.mark.parametrize(
    ("how", "property"),
    [
        ("stalls", "robustness"),
        ("answers-too-few", "determinism"),
        ("caches", "determinism"),
        ("exits-early", "determinism"),
        ("what-it-got-wrong", "determinism"),
    ],
)
def test_other_shortcuts_are_faults(tokspec, how, property):
    slow()
    ran = tokspec("check", "tokenizer.json", "--subject", cheat(how), "--timeout", "0.5")
    assert ran.status == 1
    assert property in [one["property"] for one in ran.findings("fault")]


@pytest.mark.parametrize(("flags", "status"), [([], 2), (["--accept-declined=non-ascii"], 0)])
def test_a_campaign_holds_a_subject_to_the_same_limits(tokspec, flags, status):
    slow()
    words = ["fuzz", "tokenizer.json", "--subject", cheat("non-ascii"), "--store", "store"]
    ran = tokspec(*words, "--for", "4s", "--jobs", "1", *flags)
    assert (ran.status, "non-ascii" in ran.out.splitlines()[-1]) == (status, True)
    assert tokspec("report", "store").status == status


def test_the_next_run_of_a_campaign_asks_what_was_declined_again(tokspec):
    slow()
    words = ["fuzz", "tokenizer.json", "--store=store", "--jobs=1"]
    assert tokspec(*words, "--subject", cheat("non-ascii"), "--for=3s").status == 2
    with closing(sqlite3.connect("store/campaign.sqlite")) as database:
        positions = [json.loads(row) for (row,) in database.execute("SELECT record FROM positions")]
    assert any(step["unanswered"] for one in positions for step in one["unfinished"])
    assert tokspec(*words, "--subject", cheat("non-ascii"), "--for=1s").status == 2
    assert tokspec(*words, "--subject", cheat("nothing"), "--for=20s").status == 0


def test_a_subject_that_loads_no_generated_tokenizer_does_not_pass(tokspec):
    slow()
    source = "import os, tokspec\ndef load(path):\n    assert os.getcwd() in path\n"
    Path("picky.py").write_text(source + "    return tokspec.load(path)")
    words = ["fuzz", "tokenizer.json", "--subject=py:picky:load", "--generated", "--jobs=2"]
    ran = tokspec(*words, "--for=10s")
    assert (ran.status, "did not load any" in ran.out) == (2, True)


def test_smoke_points_out_what_was_declined(tokspec):
    ran = tokspec("smoke", cheat("non-ascii"), "tokenizer.json")
    assert "look  non-ASCII text" in ran.out
    assert "The adapter works. There are 2 to look at." in ran.out
