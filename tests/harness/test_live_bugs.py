"""docs/live-bugs.md: each reproducer still shows its bug, and `check` finds and names it."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
import tokenizers

import tokspec
from support import ROOT, hf1_python, hub, library, program, real, setting
from support.chats import USER, template_file
from tokspec.impl.chat.record import Chat
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations import RENDER
from tokspec.oracles.registry import open_engine
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.runner import check_run
from tokspec.runner.job import Job

PAGE = (ROOT / "docs/live-bugs.md").read_text(encoding="utf-8")
MODELS = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    setting("TOKSPEC_MODELS")
    library("kitoken")
    path = tmp_path_factory.mktemp("live")
    shutil.copytree(ROOT / "examples/node", path, dirs_exist_ok=True)
    subprocess.run([program("npm"), "install", "--no-audit"], cwd=path, check=True)
    for name, repository in MODELS.items():
        shutil.copy(hub(repository), path / f"{name}.json")
    return path


@pytest.mark.parametrize("language", ["python", "js"])
def test_each_reproducer_differs_from_the_authority(language, folder):
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)
    command = [sys.executable, "-"] if language == "python" else ["node", "--input-type=module"]
    printed = subprocess.check_output(command, input=code, cwd=folder, text=True).splitlines()
    cases = re.findall(r'(?m)^\w+\("?([\w-]+)\.(?:encode\(|json", )(".*")\).* right: (.*)$', code)
    assert len(cases) == len(printed) > 0
    for (model, literal, right), given in zip(cases, printed, strict=True):
        text = literal[1:-1].encode().decode("unicode_escape")
        authority = tokenizers.Tokenizer.from_file(str(folder / f"{model}.json"))
        assert authority.encode(text, add_special_tokens=False).ids == json.loads(right)
        assert json.loads(given) != json.loads(right)


@pytest.mark.parametrize(
    ("subject", "model", "sweep", "cause"),
    [
        ("kitoken", "gpt2", "class strings", "split-pattern-miscopied"),
        ("kitoken", "bert", "normal forms", "wrong-lowercasing"),
        ("node", "gpt2", "atom pairs", "wrong-regex-class"),
        ("node", "smollm2", "atom pairs", "digits-step-too-narrow"),
        ("node", "xlm-roberta", "normal forms", "wrong-normal-form"),
        ("hf", "bert", "code points", "hf1-newer-unicode"),
    ],
)
def test_a_sweep_finds_it_without_being_told_the_input(subject, model, sweep, cause, folder):
    engine = {
        "kitoken": f"py:{ROOT / 'examples/python/kitoken_adapter.py'}:Adapter",
        "node": f"cmd:node '{folder / 'adapter.mjs'}'",
        "hf": f"hf@{hf1_python()}",
    }[subject]
    with closing(check_run.start(Job.of(str(folder / f"{model}.json"), [engine]))) as runner:
        result = check_run.run(runner, profile="quick", without={*SWEEPS, "growth"} - {sweep})
    assert cause in {finding.cause.id for finding in result.findings if finding.cause}


TEMPLATES = {
    "Qwen2.5": "Qwen-Qwen2.5-7B-Instruct",
    "Qwen3": "Qwen-Qwen3-0.6B",
    "Qwen3-Coder": "Qwen3-Coder",
    "Gemma 4": "google-gemma-4-31B-it",
    "GLM-4.6": "GLM-4.6",
}
ROWS = [
    [cell.strip("`").replace("\\|", "|") for cell in line[2:-2].split(" | ")]
    for line in PAGE.partition("## Template engines")[2].splitlines()
    if line.startswith(("| @", "| mini"))
]


def renderer(name, folder):
    if name.startswith("minijinja"):
        library("minijinja")
        return f"py:{ROOT / 'examples/python/minijinja_adapter.py'}:Adapter"
    return f"cmd:node '{folder / 'jinja_adapter.mjs'}'"


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]} {row[6]}")
def test_a_template_engines_reproducer_differs_from_the_reference(row, folder):
    name, _, source, value, right, given, _ = row
    model = tokspec.load("builtin:bytes.json", chat_template=f"{{{{ {source} }}}}")
    chat = Chat.of({"messages": USER, "variables": {"x": json.loads(value)}})
    with open_engine(renderer(name, folder), model.definition) as engine:
        (prompt,) = engine.ask(RENDER, [chat])
    assert model.render_chat(USER, x=json.loads(value)) == right
    assert ("an error" if isinstance(prompt, Failure) else prompt or "nothing") == given


@pytest.mark.parametrize(("name", "template"), sorted({(row[0], row[1]) for row in ROWS}))
def test_check_names_each_bug_of_a_template_engine_once(name, template, folder):
    file = template_file(TEMPLATES[template])
    job = Job.of(str(real("llama2/vocab.gguf")), [renderer(name, folder)], chat_template=file)
    with closing(check_run.start(job)) as runner:
        result = check_run.run(runner, profile="quick")
    named = [finding.cause.id for finding in result.findings if finding.cause]
    listed = [row[6] for row in ROWS if row[:2] == [name, template]]
    assert [named.count(cause) for cause in listed] == [1] * len(listed), named
