"""What a newcomer meets first: the help, and the way from a finding back to a command."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from support.commands import PORT
from tokspec import cli, corpora
from tokspec.runner.result_builder import version


def test_the_help_gives_every_summary_whole(tokspec):
    ran = tokspec("-h")
    summaries = [one.callback.__doc__.partition("\n")[0] for one in cli.app.registered_commands]
    assert ran.status == 0
    assert [one for one in summaries if one not in " ".join(ran.out.split())] == []


@pytest.mark.parametrize("command", ["check", "fuzz", "decode", "merge"])
def test_a_usage_line_doubles_no_brackets_or_dots(tokspec, command):
    usage = tokspec(command, "-h").out.partition("\n")[0]
    assert usage.startswith(f"Usage: tokspec {command} [OPTIONS] ")
    assert "[[" not in usage and usage.count("...") <= 1


def test_the_version(tokspec):
    ran = tokspec("--version")
    assert (ran.status, ran.out) == (0, f"tokspec {version()}\n")


@pytest.mark.parametrize(
    "words",
    [("lint", "my model.json"), ("diff", "tokenizer.json", "my model.json", "--strict")],
    ids=["lint", "diff"],
)
def test_a_fault_of_a_file_has_the_command_that_shows_it_again(tokspec, words):
    document = json.loads(corpora.builtin("bytes.json").read_text("utf-8"))
    document["model"]["merges"] = document["model"]["merges"][:100]
    Path("my model.json").write_text(json.dumps(document))
    ran = tokspec(*words, "--json", "first.json")
    first = json.loads(Path("first.json").read_text())["findings"]
    (command,) = {one["replay"] for one in first if one["severity"] == "fault"}
    assert shlex.split(command) == ["tokspec", *words]
    assert (ran.status, command in ran.out) == (1, True)
    assert command in tokspec("replay", "first.json").err


@pytest.mark.slow
def test_an_id_is_found_whether_check_or_fuzz_saved_it(tokspec):
    Path("tokspec.toml").write_text('[fuzz]\nstore = "nightly"')
    Path("nightly").mkdir()
    (fault,) = tokspec("check", "tokenizer.json", "--subject", PORT, bugs="nul").findings("fault")
    assert f"{fault['id']} added to" in tokspec("promote", fault["id"][:5]).out
    shutil.move("tokspec-out/findings", "nightly")
    shutil.rmtree("tokspec-out")
    assert tokspec("replay", fault["id"], bugs="nul").status == 1
    assert "under tokspec-out/ or nightly/" in tokspec("replay", "abcd").err
