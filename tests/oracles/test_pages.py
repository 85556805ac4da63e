"""The pages about engines say what the code does."""

import json
import os
import re
import subprocess
import sysconfig

import pytest

from support import ROOT, program
from support.deviations import documented
from support.engines import conforms


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_table_of_deviations_is_the_data():
    assert page("oracles.md").rpartition("---|\n")[2] == documented()


def test_the_sample_exchange_follows_the_schema():
    lines = re.findall(r"(?m)^([<>]) (\{.*)$", page("protocol.md"))
    assert len(lines) == 22
    for direction, line in lines:
        assert conforms(json.loads(line), "request" if direction == ">" else "reply"), line


@pytest.mark.slow
def test_the_how_to_works_word_for_word(tmp_path):
    scripts = sysconfig.get_path("scripts")
    environment = os.environ | {"PATH": scripts + os.pathsep + os.environ["PATH"]}
    shown = ""
    for kind, block in re.findall(r"(?ms)^```(sh|text)\n(.*?)^```", page("check-a-port.md")):
        if kind == "sh":
            done = subprocess.run(
                [program("sh"), "-e", "-c", block],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
            )
            shown = done.stdout + done.stderr
            assert done.returncode == ("\nFAIL " in shown), shown
        else:
            assert [line for line in block.splitlines() if line not in shown] == [], shown
    assert "PASS" in shown
    assert (tmp_path / "report.html").stat().st_size
