"""The scoreboard's adapters, as subjects of a test."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from support import ROOT, library, program, setting
from support.engines import command
from tokspec.scoreboard import folders, installing

ENGINES = ROOT / "scoreboard/engines"


def python_adapter(name):
    library(name)
    return f"py:{ENGINES / name / 'adapter.py'}:Adapter"


def node_adapter(name, temporary):
    """Install an engine's packages, once, under pytest's folder for temporary files."""
    setting("TOKSPEC_MODELS")  # only runs that have real models go online
    program("npm")
    return _installed(name, temporary.getbasetemp())


@cache
def _installed(name, base):
    folder = shutil.copytree(ENGINES / name, Path(mkdtemp(dir=base), name))
    installing.install(folders.read(ENGINES.parent).engines[name].install, folder)
    return command("node", folder / "adapter.mjs")
