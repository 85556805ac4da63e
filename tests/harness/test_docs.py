import importlib.util
import re
import shlex
import subprocess
import sys

import pytest

from support import ROOT, hf1_python, real
from tokspec.properties.inputs.sweeps import SWEEPS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("spec/*.md"))]
COUNT = r"(?:(?<=on )|(?<=over ))\d+(?:,\d{3})*"
VERSION = r"\d+\.\d+\.\d+"
# The samples are from what `make` installs. With llama.cpp there would be one more oracle.
WITHOUT_LLAMA = "import sys; sys.modules['llama_cpp'] = None; from tokspec import cli; cli.main()"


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


def without_blocks(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", without_blocks(page))
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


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


def samples(page):
    """Yield each console block that needs no server, as commands with the lines shown of each."""
    for block in blocks(page, "console"):
        if "http://" not in block:
            commands = [part.splitlines() for part in re.split(r"(?m)^\$ ", block)[1:]]
            yield pytest.param(commands, id=f"{page}: {commands[0][0]}")


def is_shown_as(sample, printed):
    """`...` is any text. Counts and minor versions may move a little, as the libraries do."""
    parts = re.split(rf" ?(\.\.\.|{COUNT}|{VERSION})", " ".join(sample.split()))
    pattern, counts = re.escape(parts[0]), []
    for part, text in zip(parts[1::2], parts[2::2], strict=True):
        if part == "...":
            pattern += ".*"
        elif "." in part:
            pattern += rf" {part.partition('.')[0]}\.[\d.]+"
        else:
            pattern += r" ([\d,]+)"
            counts.append(int(part.replace(",", "")))
        pattern += re.escape(text)
    found = re.fullmatch(pattern, " ".join(printed.split()))
    given = [int(one.replace(",", "")) for one in found.groups()] if found else None
    return given == pytest.approx(counts, rel=0.02)


def test_a_sample_may_not_differ_in_its_words_or_its_ids_or_much_in_a_count():
    printed = "acme 1.0.1   gave 27, and held on 1,000 of them"
    assert is_shown_as("acme 1.2.0 gave 27, ... on 1,010 of them", printed)
    for wrong in ("acme 0.9.1 ...", "... gave 28, ...", "... on 900 of them", "... broke on ..."):
        assert not is_shown_as(wrong, printed)


@pytest.mark.slow
@pytest.mark.parametrize("commands", [*samples("README.md"), *samples("docs/gguf.md")])
def test_a_sample_is_what_its_command_prints(commands, tmp_path):
    for name in ("examples", "scoreboard"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("qwen2.5", "gpt-neox"):
        (tmp_path / name).symlink_to(real(name))
    for command, *shown in commands:
        if "next/bin/python" in command:
            command = command.replace("next/bin/python", shlex.quote(hf1_python()))
        done = subprocess.run(
            [sys.executable, "-c", WITHOUT_LLAMA, *shlex.split(command)[1:]],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == ("\nFAIL " in done.stdout), done.stdout
        printed = iter(done.stdout.splitlines())  # shared, so that the lines must come in order
        for line in shown:
            assert any(is_shown_as(line, one) for one in printed), (line, done.stdout)
