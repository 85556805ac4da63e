import importlib.util
import re
import shlex
import subprocess
import sys

import pytest

from support import ROOT
from tokspec.properties.inputs.sweeps import SWEEPS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("spec/*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def test_the_generated_pages_are_current():
    found = importlib.util.spec_from_file_location("build_docs", ROOT / "scripts/build_docs.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    for name, text in module.pages().items():
        written = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert written == text, "run python scripts/build_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_the_method_page_lists_the_sweeps_in_order():
    text = (ROOT / "docs/method.md").read_text(encoding="utf-8")
    table = text.partition("| Sweep |")[2].partition("\n\n")[0]
    assert re.findall(r"(?m)^\| ([a-z ]+?)(?: \(.*?\))? \|", table) == list(SWEEPS)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/api.md", "docs/chats.md"])
def test_the_python_example_runs(page):
    subprocess.run([sys.executable, "-c", blocks(page, "python")[0]], check=True)


@pytest.mark.slow
def test_the_readmes_finding_is_what_its_command_prints(tmp_path):
    command, *shown = blocks("README.md", "console")[0].replace("\\\n", "").splitlines()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    arguments = [sys.executable, "-m", *shlex.split(command.removeprefix("$ "))]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    printed = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert [line for line in shown if " ".join(line.strip(". ").split()) not in printed] == []
