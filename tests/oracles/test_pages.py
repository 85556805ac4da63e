"""The pages about engines say what the code does."""

import json
import re

from support import ROOT
from support.deviations import documented
from support.engines import conforms


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_table_of_deviations_is_the_data():
    assert page("oracles.md").rpartition("---|\n")[2] == documented()


def test_the_sample_exchange_follows_the_schema():
    lines = re.findall(r"(?m)^([<>]) (\{.*)$", page("protocol.md"))
    assert len(lines) == 8
    for direction, line in lines:
        assert conforms(json.loads(line), "request" if direction == ">" else "reply"), line
