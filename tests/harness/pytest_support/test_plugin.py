"""The pytest plugin, driven through pytester."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from support import checks, library
from support.chats import model_folder
from support.commands import PORT, make_project, shorten, slow
from tokspec.findings.baseline import Baseline
from tokspec.reports import storage

pytestmark = pytest.mark.slow  # these start processes

HEAD = """
import tokspec
from tokspec.oracles.variation import Wrapper
from tokspec.testing import suite

class Port(Wrapper):
    def __init__(self, path):
        super().__init__(tokspec.load(path))
"""
PLUGIN = ["-p", "tokspec.pytest_plugin", "-p", "_hypothesis_pytestplugin"]


@pytest.fixture
def run(pytester, monkeypatch):
    make_project(pytester.path, monkeypatch)
    shorten(monkeypatch)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # pytester forgets the modules that a run imports, and these must stay one copy.
    library("tokspec.testing"), library("tokspec.reports.html")

    def run(source, *options, methods=""):
        indented = "".join(f"    {line}\n" for line in methods.strip().splitlines())
        pytester.makepyfile(test_it=f"{HEAD}{indented}\n{source}")
        return pytester.runpytest_inprocess(*PLUGIN, "-rs", "--tokspec-json=r.json", *options)

    yield run
    settings.load_profile("suite")


def reported():
    return json.loads(Path("r.json").read_text())


def shrunk(outcome):
    return re.search("Hypothesis shrank its text to '(.*)'", outcome.stdout.str())[1]


ENCODE = "def encode(self, text, parse_special=True, add_special=False):\n    "
PLANTED = [
    pytest.param(
        "agreement",
        ENCODE + "return self.inner.encode(text.lstrip(' '), parse_special, add_special)",
        "text-trimmed",
        " ",
        id="agreement",
    ),
    pytest.param(
        "agreement",
        ENCODE
        + "assert ' ' not in text\n    return self.inner.encode(text, parse_special, add_special)",
        None,
        " ",
        marks=checks("PROP-6"),
        id="every text gets an answer",
    ),
    pytest.param(
        "round-trip",
        "def decode(self, ids):\n    return self.inner.decode(ids).lstrip(' ')",
        "decoded-text-trimmed",
        " ",
        marks=checks("PROP-1"),
        id="round-trip",
    ),
    pytest.param(
        "atomicity",
        ENCODE + "return self.inner.encode(text, False, add_special)",
        "control-not-atomic",
        r"<\|\w+\|>",
        marks=checks("PROP-2"),
        id="atomicity",
    ),
    pytest.param(
        "no-control-from-plain",
        ENCODE + "return self.inner.encode(text, True, add_special)",
        "parse-special-ignored",
        r"<\|\w+\|>",
        marks=checks("PROP-3"),
        id="no-control-from-plain",
    ),
    pytest.param(
        "determinism",
        "def encode(self, text):\n"
        "    ids = vars(self).setdefault(' ' + text, self.inner.encode(text))\n"
        "    ids.reverse()\n"
        "    return ids[::-1]",
        None,
        r"\\x..|.{1,3}",
        marks=checks("PROP-5"),
        id="determinism",
    ),
    pytest.param(
        "streaming",
        "def stream(self, ids):\n    return [self.inner.decode([id]) for id in ids]",
        "stream-decodes-tokens-alone",
        r"\\x80|.",
        marks=checks("DEC-11"),
        id="streaming",
    ),
]


@pytest.mark.parametrize("name, bug, cause, smallest", PLANTED)
def test_each_property_catches_and_shrinks_a_planted_bug(run, name, bug, cause, smallest):
    outcome = run('test_port = suite("tokenizer.json", Port)', "-k", name, methods=bug)
    assert outcome.parseoutcomes()["failed"] == 1
    assert re.fullmatch(smallest, shrunk(outcome))
    faults = [one for one in reported()["findings"] if one["severity"] == "fault"]
    assert [one["cause"] and one["cause"]["id"] for one in faults] == [cause]
    assert faults[0]["summary"] in outcome.stdout.str()


@checks("PROP-4")
def test_equivalence_catches_a_file_that_lost_a_merge(run):
    document = json.loads(Path("tokenizer.json").read_text("utf-8"))
    lost = "".join(document["model"]["merges"].pop(0)).replace(" ", "")
    Path("other.json").write_text(json.dumps(document))
    outcome = run(
        'test_good = suite("tokenizer.json", same_as="builtin:bytes.gguf")\n'
        'test_bad = suite("tokenizer.json", same_as="other.json")',
        "-v",
    )
    outcome.stdout.fnmatch_lines(["*test_good*equivalence* PASSED*", "*test_bad* FAILED*"])
    (fault,) = (one for one in reported()["findings"] if one["severity"] == "fault")
    assert fault["text"] == lost.replace("Ġ", " ")


FEW = (
    'from hypothesis import settings\nsettings.register_profile("few", settings(), max_examples=10)'
)


def test_a_correct_subject_passes_and_what_it_lacks_is_a_visible_skip(run, pytester):
    pytester.makeconftest(FEW)
    Path("tokspec.toml").write_text(f'model = "tokenizer.json"\nsubject = "{PORT}"')
    outcome = run("test_port = suite()", "--hypothesis-profile=few", "--tokspec-html=r.html")
    outcome.assert_outcomes(passed=4, skipped=3)
    outcome.stdout.fnmatch_lines(["SKIPPED*round-trip*port cannot decode"])
    assert (reported()["verdict"], reported()["cases"] < 50) == ("pass", True)
    assert "cannot decode" in Path("r.html").read_text("utf-8")


def test_a_deeper_profile_draws_more(run, pytester):
    pytester.makeconftest(FEW)
    options = ("--hypothesis-profile=few", "--tokspec-profile=standard", "-k", "atomicity")
    run('test_port = suite("tokenizer.json", Port)', *options).assert_outcomes(passed=1)
    assert 50 < reported()["cases"] <= 100


def test_the_example_database_keeps_each_tests_failure(run, pytester):
    slow()
    pytester.makeconftest("""
        from hypothesis import Phase, settings
        from hypothesis.database import DirectoryBasedExampleDatabase as Folder
        settings.register_profile("kept", settings(), derandomize=False, database=Folder("db"))
        settings.register_profile("again", settings.get_profile("kept"), phases=[Phase.reuse])
    """)
    bug = ENCODE + "return self.inner.encode(text, False, add_special)"
    source = 'test_port = suite("tokenizer.json", Port)'
    first = run(source, "--hypothesis-profile=kept", "-k", "atomicity", methods=bug)
    again = run(source, "--hypothesis-profile=again", "-k", "atomicity or agreement", methods=bug)
    again.assert_outcomes(failed=1, skipped=1)
    assert shrunk(again) == shrunk(first)


def test_known_faults_and_notes_pass_and_do_not_hide_a_new_fault(run):
    slow()
    entry = {"engine": "Port", "cause": "control-not-atomic", "reason": "by design"}
    Path("known.json").write_text(json.dumps({"schema": 1, "accepted": [entry]}))
    source = 'test_port = suite("tokenizer.json", Port, baseline="known.json")'
    bug = "def encode(self, text):\n    return self.inner.encode(text{}, False)"
    outcome = run(source, "-k", "atomicity", methods=bug.format(""))
    outcome.assert_outcomes(passed=1)
    outcome.stdout.fnmatch_lines(["note: Port on *Accepted by the baseline: by design"])
    outcome = run(source, "-k", "agreement", methods=bug.format(".lstrip(' ')"))
    outcome.assert_outcomes(failed=1)
    assert shrunk(outcome) == " "


def test_a_note_on_the_file_itself_names_only_the_file(run):
    Path("mine.txt").write_text("<s>a")
    outcome = run('test_port = suite("builtin:spm.json", Port, corpus="mine.txt")', "-k", "sweeps")
    outcome.stdout.fnmatch_lines(["note: spm.json: Whitespace is not kept as it was. *"])


def test_a_known_fault_without_a_cause_passes_and_another_does_not(run):
    slow()
    bug = "def encode(self, text):\n    return self.inner.encode(text) + [7, 7] * ({})"
    known, worse = bug.format("'0' in text"), bug.format("'0' in text or ' ' in text")
    run('test_port = suite("tokenizer.json", Port)', "-k", "agreement", methods=known)
    found = storage.from_json(Path("r.json").read_text())
    found = replace(found, facts={"profile": "quick", "seed": "0"})
    Baseline().updated(found, "why").write(Path("known.json"))
    source = 'test_port = suite("tokenizer.json", Port, baseline="known.json")'
    run(source, "-k", "agreement", methods=known).assert_outcomes(passed=1)
    assert shrunk(run(source, "-k", "agreement", methods=worse)) == " "


def test_an_answer_that_the_spec_allows_is_a_note_unless_the_settings_pin_unicode(run):
    source = """
from tokspec.oracles.unicode_versions import unicode_version
from tokspec.oracles.variation import apply_variations
old = lambda path: apply_variations(tokspec.load(path).definition, [unicode_version("9.0")])
test_port = suite("tokenizer.json", old, regressions="mine.jsonl")
"""
    Path("mine.jsonl").write_text('{"text": "\\u1c89\'s"}')
    run(source, "-k", "regressions or agreement").assert_outcomes(passed=2)
    assert ("UNI-2", "note") in {(f["clause"], f["severity"]) for f in reported()["findings"]}
    Path("tokspec.toml").write_text('unicode-version = "16.0"')
    run(source, "-k", "regressions").assert_outcomes(failed=1)


def test_regressions_replay_recorded_calls_and_sweeps_take_the_corpus(run, monkeypatch):
    line = {"text": "x", "call": {"text": "zq after"}, "earlier_calls": [{"text": "zq before"}]}
    Path("mine.jsonl").write_text(json.dumps(line))
    Path("mine.txt").write_text("the zqx")
    Path("tokspec.toml").write_text('regressions = "mine.jsonl"\ncorpus = "mine.txt"')
    source = f'test_port = suite("tokenizer.json", "{PORT}")'
    monkeypatch.setenv("PORT_BUGS", "remembers zqx")
    outcome = run(source, "-k", "regressions or sweeps")
    outcome.assert_outcomes(failed=2)
    assert {one["text"] for one in reported()["findings"] if one["engine"]} == {"zq after", "zqx"}
    assert Path(re.search(r"tokspec replay (\S+)", outcome.stdout.str())[1]).exists()


def test_sweeps_take_a_named_column_and_whole_chats_and_say_what_they_skip(run):
    model_folder("m")
    rows = [{"body": None}, {"body": "a", "messages": [{"role": "user", "content": "", "zq": 1}]}]
    Path("mine.json").write_text(json.dumps(rows))
    methods = """
def render_chat(self, messages, *more, **named):
    return tokspec.load("m").render_chat(messages, *more, **named) + "!" * ("zq" in messages[0])
"""
    source = 'test_port = suite("m", Port, corpus="mine.json", corpus_column="body")'
    outcome = run(source, "-k", "sweeps", methods=methods)
    outcome.assert_outcomes(failed=1)
    outcome.stdout.fnmatch_lines(["corpus chats: 1", "not checked: 1 row of your corpus, skipped*"])
    (fault,) = (one for one in reported()["findings"] if one["engine"])
    assert "zq" in fault["call"]["chat"]["messages"][0]


def test_a_test_that_cannot_run_fails_in_one_line_and_the_report_is_no_pass(run):
    outcome = run('test_port = suite(["nope.json", "tokenizer.json"], Port)', "-k", "sweeps")
    outcome.assert_outcomes(failed=1, passed=1)
    outcome.stdout.fnmatch_lines(["tokspec: *nope.json*"])
    assert reported()["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "arguments, message",
    [("", "has no model"), ('"m"', "has nothing to test"), ('"m", object()', "cannot be a object")],
)
def test_a_suite_without_tests_is_refused(run, arguments, message):
    outcome = run(f"test_port = suite({arguments})")
    outcome.assert_outcomes(errors=1)
    assert message in outcome.stdout.str()


def test_findings_reach_the_report_under_xdist(run, pytester):
    slow()
    library("xdist")
    bug = f"    {ENCODE}    return self.inner.encode(text, False, add_special)\n"
    pytester.makepyfile(test_it=f'{HEAD}{bug}test_port = suite("tokenizer.json", Port)')
    options = ("-p", "xdist.plugin", "-n2", "-k", "atomicity or plain", "--tokspec-json=r.json")
    pytester.runpytest_subprocess(*PLUGIN, *options).assert_outcomes(failed=1, passed=1)
    assert [one["cause"]["id"] for one in reported()["findings"]] == ["control-not-atomic"]


def test_an_idle_plugin_imports_nothing_else(run, pytester):
    pytester.makepyfile("def test_other(): pass")
    program = (
        "import pytest, sys; pytest.main(sys.argv[1:]);"
        "heavy = ('tokspec', 'hypothesis', 'rich', 'typer');"
        "print(*sorted(name for name in sys.modules if name.startswith(heavy)))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", program, *PLUGIN[:2]], capture_output=True, text=True
    )
    assert "1 passed" in ran.stdout
    loaded = ["tokspec", "tokspec.impl", "tokspec.impl.errors", "tokspec.pytest_plugin"]
    assert ran.stdout.splitlines()[-1].split() == loaded


DECLINING = ENCODE + (
    "return super().encode(text, parse_special, add_special) if text.isascii() "
    "else {'unsupported': 'ASCII only'}"
)


@pytest.mark.parametrize("test", ["agreement", "sweeps"])
def test_a_subject_that_declines_too_much_fails_unless_that_is_accepted(run, test):
    outcome = run("test_port = suite('tokenizer.json', Port)", "-k", test, methods=DECLINING)
    outcome.assert_outcomes(failed=1)
    assert (reported()["verdict"], "ASCII only" in outcome.stdout.str()) == ("inconclusive", True)
    source = "test_port = suite('tokenizer.json', Port, accept_declined='non-ascii')"
    run(source, "-k", test, methods=DECLINING).assert_outcomes(passed=1)
    assert reported()["engines"][0]["accepted_declines"] == ["non-ascii"]


def test_a_factory_gets_the_users_own_file(run):
    Path("tokenizer.json").write_text(Path("tokenizer.json").read_text("utf-8"), "utf-16")
    source = "import port\ntest_port = suite('tokenizer.json', port.Port)"
    run(source, "-k", "sweeps").assert_outcomes(failed=1)


@pytest.mark.parametrize("name", ["tokenizer.json", "texts.txt"])
@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n1"]])
def test_a_report_never_replaces_an_input(run, pytester, name, workers):
    Path("texts.txt").write_text("Hello")
    before = Path(name).read_bytes()
    pytester.makepyfile(f"{HEAD}\ntest_port = suite('tokenizer.json', Port, corpus='texts.txt')")
    options = [*PLUGIN, *workers, "-k", "atomicity", f"--tokspec-html={name}"]
    outcome = pytester.runpytest_subprocess(*options)
    assert (outcome.ret, Path(name).read_bytes()) == (pytest.ExitCode.USAGE_ERROR, before)


@pytest.mark.parametrize(
    ("mishap", "options"),
    [
        ("test_b = suite('tokenizer.json', lambda path: os._exit(1))", []),
        (
            "test_b = suite('tokenizer.json', lambda path: os._exit(1))",
            ["-p", "xdist.plugin", "-n1"],
        ),
        ("test_b = pytest.mark.usefixtures('absent')(suite('tokenizer.json', Port))", []),
        ("import absent", ["--continue-on-collection-errors"]),
    ],
)
def test_a_test_that_did_not_run_leaves_no_pass_in_the_report(run, pytester, mishap, options):
    run("test_port = suite('tokenizer.json', Port)", "-k", "atomicity")
    assert reported()["verdict"] == "pass"
    pytester.makepyfile(test_more=f"import os, pytest{HEAD}\n{mishap}")
    pytester.runpytest_subprocess(*PLUGIN, "--tokspec-json=r.json", "-k", "atomicity", *options)
    assert reported()["verdict"] == "inconclusive"
