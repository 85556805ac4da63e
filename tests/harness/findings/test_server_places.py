"""The causes by which a server's fault is placed in its file or its flags."""

import re

from support import ROOT
from tokspec.findings import servers
from tokspec.properties.faults import CATALOGUE


def test_each_cause_that_places_a_fix_exists():
    files = (ROOT / "properties" / "diagnosis").glob("*.py")
    diagnosed = (id for file in files for id in re.findall('id="(.+)"', file.read_text("utf-8")))
    known = {*CATALOGUE, *diagnosed, "bos-differs", "eos-differs"}  # `servers` makes these two
    assert {*servers._IN_THE_FILE, *servers._IN_A_FLAG, servers._ANYWHERE} - known == set()
