"""The terminal, JUnit and Markdown views."""

import io
import re
from dataclasses import replace
from itertools import takewhile
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from support import results
from support.results import CAMPAIGN, FAILURE, PASS, SAMPLES, TIE, UNSAFE, poisoned, tokens
from tokspec.reports import evidence, html, junit, markdown, terminal, wording
from tokspec.reports.records import Call, Checked, Outcome, Result, Share
from tokspec.spec import clauses


def printed(result, *, verbose=False, **options):
    output = io.StringIO()
    terminal.show(result, Console(file=output, **options), verbose=verbose)
    return output.getvalue()


def in_full(result):
    return printed(result, verbose=True)


def test_a_fault_reads_as_a_bug_report():
    assert printed(FAILURE).split("\n\n")[0].splitlines() == [
        "FAULT BPE-2 (merge order): acme 0.3 differs from the reference on toy.json"
        " (sha256 9f2c41d0)",
        "  input      'aaa'  (bytes 61 61 61)",
        "  call       encode(input, parse_special=True, add_special=False)",
        "  reference  1 'aa' | 0 'a'",
        "  acme       0 'a' | 1 'aa'",
        "             first difference: token 0, byte 0",
        "  cause      Ties between merges go to the rightmost pair [rightmost-tie, stage model]",
        "             Reproduced on 40 fresh probes.",
        "  fix        Among pairs of equal rank, join the leftmost.",
        "  seen       1,990 inputs failed (sweep: vocabulary)",
        "  replay     tokspec replay findings/bpe-2-7c1e.json",
    ]


def test_the_terminal_ends_with_engines_gaps_and_the_verdict():
    assert printed(FAILURE).splitlines()[-13:] == [
        "toy.json  (tokenizer.json, byte-level BPE, 50,257 tokens, sha256 9f2c41d0)",
        "  engine                      agreed  diverged  unsupported  errored",
        "  hf 0.23.3  native oracle   412,000         0            0        0",
        "  acme 0.3   native subject  410,000     1,990            7        3",
        "  exercised  clauses 75% (3 of 4), tokens 99.9% (49,999 of 50,000),"
        " merges 60% (30,000 of 50,000)",
        "  - The pair template is not reproduced.",
        "",
        "Not checked",
        "  - llama.cpp is not installed.",
        "  - toy.json: no input exercised ADD-5.",
        "",
        "3 faults, 1 note; 412,000 inputs; 21.4 s; profile standard, seed 0",
        "FAIL Found 3 faults in acme on toy.json.",
    ]


def test_a_note_takes_one_line_unless_verbose():
    noted = replace(PASS, findings=(results.SKEW,))
    assert printed(noted).split("\n\n")[0] == (
        'note UNI-2 hf: Uses another Unicode version (Unicode 15.1)  "\\u1c89\'s"  (4,382 inputs)'
    )
    assert r"157 b'\xe1' | 110 b'\xb2\x89' | 338" in in_full(noted)


def test_a_narrow_terminal_wraps_prose_but_never_a_command():
    lines = printed(FAILURE, force_terminal=True, color_system=None, width=48).splitlines()
    assert "  fix        Among pairs of equal rank, join the" in lines
    assert f"  replay     {TIE.replay}" in lines


@pytest.mark.parametrize("width", [3, 36])
def test_prose_goes_below_a_label_that_leaves_it_no_room(width):
    lines = printed(FAILURE, force_terminal=True, color_system=None, width=width).splitlines()
    fix = lines[lines.index("  fix") + 1 :]
    fix = list(takewhile(lambda line: line.startswith("    "), fix))
    assert " ".join(fix).split() == TIE.cause.fix.split()
    assert all(len(line) <= width or len(line.split()) == 1 for line in fix)


def test_each_key_that_repair_changed_has_a_line():
    facts = {"tokenizer.ggml.pre": "set to 'gpt-2'", "tokenizer.ggml.merges": "added"}
    text = printed(replace(PASS, command="repair", facts=facts))
    assert "\ntokenizer.ggml.pre     set to 'gpt-2'\ntokenizer.ggml.merges  added\n" in text
    assert text.count("gpt-2") == 1


def test_an_ascii_output_gets_escapes():
    output = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    terminal.show(FAILURE, Console(file=output))
    assert rb"reference  '\u010f'" in output.buffer.getvalue()


def test_a_difference_deep_in_a_long_answer_is_the_part_shown():
    same = [(7, "x")] * 30
    finding = replace(
        TIE,
        expected=Outcome("reference", tokens(*same, (1, "aa")), 9000, 9031),
        actual=Outcome("acme", tokens(*same, (0, "a"), (0, "a")), 9000, 9032),
    )
    rows = {row.label: row for row in evidence.lines(finding)}
    assert rows["acme"].text == "...9,026 more | " + "7 'x' | " * 4 + "0 'a' | 0 'a'"
    assert rows["reference"].text[slice(*rows["reference"].marked)] == "1 'aa'"
    assert evidence.first_difference(finding) == "token 9,030"


def test_a_difference_deep_in_a_long_text_is_the_part_shown():
    start = "".join(map(str, range(5000)))
    sides = {"expected": Outcome("a", text=start + " ?"), "actual": Outcome("b", text=start + "?")}
    report = evidence.plain_report(FAILURE, replace(TIE, **sides))
    assert "4999 ?'" in report
    assert "character 18,890, U+0020 SPACE against U+003F QUESTION MARK" in report


@pytest.mark.parametrize(
    ("result", "sentence"),
    [
        (PASS, "Found no fault in hf on toy.json, over 412,000 inputs."),
        (
            replace(PASS, models=CAMPAIGN.models),
            "Found no fault in hf on toy.json, over 412,000 inputs.",
        ),
        (results.INCONCLUSIVE, "Too little could be checked to give a verdict."),
        (CAMPAIGN, "Found 2 faults in acme on toy.json and spm.gguf."),
        (results.LINT, "Found 1 fault in toy.json."),
        (results.DIFF, "Different: toy.gguf and toy.json do not tokenize alike."),
        (
            replace(results.DIFF, verdict="pass", findings=()),
            "Different, but only as the notes say: toy.gguf and toy.json disagree on some inputs.",
        ),
        (replace(PASS, summary="All is well."), "All is well."),
    ],
    ids=["pass", "a model left out", "inconclusive", "campaign", "lint", "diff", "notes", "given"],
)
def test_the_verdict_in_a_sentence(result, sentence):
    assert wording.verdict_sentence(result) == sentence


def test_only_the_whole_is_a_hundred_percent():
    shares = [Share(99999, 100000), Share(1, 100000), Share(0, 5), Share(5, 5), Share(0, 0)]
    assert list(map(wording.percent, shares)) == ["99.9%", "<0.1%", "0%", "100%", "n/a"]


@pytest.mark.parametrize("view", [in_full, junit.render, markdown.render, html.render])
class TestEveryView:
    @pytest.mark.parametrize("name", SAMPLES)
    def test_hostile_text_is_visible_and_inert(self, view, name):
        text = view(poisoned(SAMPLES[name]))
        assert not set(text) & set(UNSAFE)
        assert r"\r\x00\x1b[2J\x9b\u202e\ud800\uffff" in text.replace("\\\\", "\\").replace(
            r"\[", "["
        )

    def test_a_partial_run_says_so(self, view):
        assert "stopped early" in view(replace(PASS, partial=True))
        assert "stopped early" not in view(PASS)

    def test_what_was_not_checked_is_said(self, view):
        assert "llama.cpp is not installed" in view(PASS)


def test_the_terminal_reads_no_markup():
    text = printed(poisoned(FAILURE), force_terminal=True, width=100000)
    assert text.count("[bold red]x[/] [/nope] :smile:") > 20
    assert "\x1b" not in re.sub(r"\x1b\[[0-9;]*m", "", text)


@pytest.mark.parametrize("name", SAMPLES)
def test_junit_is_red_exactly_when_the_run_is(name):
    root = ElementTree.fromstring(junit.render(poisoned(SAMPLES[name])))
    assert (root.get("failures") == root.get("errors") == "0") == (SAMPLES[name].verdict == "pass")
    assert int(root.get("tests")) == sum(len(suite) for suite in root)


def test_junit_has_a_case_for_each_finding_and_sound_engine():
    suite = ElementTree.fromstring(junit.render(CAMPAIGN)).find("testsuite[@name='toy.json']")
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        ("hf has no fault", "system-out"),
        ("acme BPE-2 rightmost-tie [7c1e09ab]", "failure"),
        ("hf UNI-2 unicode-version [5ce30151]", "skipped"),
        ("acme PROP-6 robustness [0badc0de]", "system-out"),
    ]
    assert TIE.replay in suite.find("testcase/failure").text


def test_an_engine_that_agreed_on_nothing_is_no_pass_in_junit():
    root = ElementTree.fromstring(junit.render(results.INCONCLUSIVE))
    assert root.find(".//testcase[@name='hf has no fault']/skipped") is not None


@pytest.mark.parametrize("poison", [results.HOSTILE, "1. ", "- ", "`", "\\|", "~~a~~ www.a.b"])
def test_hostile_text_adds_no_structure_to_markdown(poison):
    def parsed(result):
        return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(result)

    hostile = parsed(markdown.render(poisoned(FAILURE, poison)))
    harmless = parsed(markdown.render(poisoned(FAILURE, "x")))
    assert [block.type for block in hostile] == [block.type for block in harmless]
    spans = [span for block in hostile for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert not any(re.search("@|www", span.content) for span in spans if span.type == "text")


def test_markdown_escapes_a_number_only_where_it_would_start_a_list():
    text = markdown.render(replace(PASS, not_checked=("1. See TPL-1. (2 of 3)",)))
    assert "\n- 1\\. See TPL-1. (2 of 3)\n" in text


def test_markdown_fits_a_comment_and_says_what_it_left_out():
    text = markdown.render(results.crowded(1000))
    left_out = re.search(r"Left out for length: (\d+) faults, 333 notes", text)
    assert len(text) < 65536
    assert text.count("### Fault") + int(left_out[1]) == 667


def test_two_versions_of_one_library_are_both_named_with_their_versions():
    old, new = Checked("m", "acme", version="1", agreed=1), Checked("m", "acme 2", version="2")
    result = Result("check", "pass", 1, 0.0, engines=(old, replace(new, agreed=1)))
    assert "in acme 1 and acme 2 on m" in wording.verdict_sentence(result)
    assert "in acme on m" in wording.verdict_sentence(replace(result, engines=(old,)))


def test_a_finding_without_a_cause_is_not_headed_by_a_clause_that_it_may_not_break():
    finding = replace(TIE, cause=None, clause="IN-2", count=3, found_by="first and last")
    assert wording.headline(FAILURE, finding).startswith("Token ids differ (cause not identified)")
    assert evidence.seen(finding) == "3 inputs failed (sweep: text boundaries)"


def test_a_bug_report_has_no_link_into_the_spec():
    linked = [id for id, one in clauses().items() if ".md" in one.text.partition("\n\n")[0]]
    reports = (
        markdown.bug_report(FAILURE, replace(FAILURE.findings[0], clause=id)) for id in linked
    )
    assert linked and not any(".md" in report for report in reports)


def test_a_bug_report_without_a_cause_says_what_was_seen():
    fault = replace(FAILURE.findings[0], severity="fault", cause=None, trigger=None, text="a")
    fault = replace(fault, summary=f"{fault.engine} crashes. More.", call=Call("decode", ids=(1,)))
    assert markdown.bug_report(FAILURE, fault).startswith(
        "### Fault: Crashes, as for the ids of 'a'"
    )
