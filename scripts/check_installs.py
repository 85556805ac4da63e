"""Install HEAD in every way under each interpreter, use each install, and compare their ids.

python scripts/check_installs.py python3.11 python3.15
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = (
    "check --jobs 1",
    "chat builtin:bytes.json chat.json",
    "diff builtin:bytes.gguf builtin:bytes.json",
    "fuzz builtin:spm.json --for 5s --jobs 1 --seed 0 --store store",
)
CHAT = [{"role": "user", "content": "Hi"}]
# Two engines for the chat template of the built-in bytes.json. The second has a fault.
CHAT_ENGINES = r"""
class Right:
    def __init__(self, model_path):
        pass

    def content(self, message):
        return message["content"]

    def render_chat(self, messages, tools=None, add_generation_prompt=True, **variables):
        turns = [f"<|im_start|>{one['role']}\n{self.content(one)}<|im_end|>\n" for one in messages]
        return "".join(turns) + "<|im_start|>assistant\n<think>\n" * add_generation_prompt

class Trimming(Right):
    def content(self, message):
        return message["content"].strip()
"""
CAUSE = "chat-text-trimmed"
CHAT_CHECK = "check builtin:bytes.json --profile quick --jobs 1 --json chats.json --subject"
REPORTS = {"--html": "report.html", "--markdown": "report.md", "--junit": "report.xml"}
# Each Python has its own Unicode tables, and none of them may show in the ids.
RECENT_CHARACTERS = (
    "\u0870\ua7c0\u1ac1\U000107a5"  # 14.0: letters, a mark, a compatibility form
    "\U00011f04\U00011f50\U0001e030\U0001e08f"  # 15.0: letter, digit, compatibility form, mark
    "\U0002ebf0\u2ffc"  # 15.1: an ideograph, a symbol
    "\u1c89\ua7cb\U00010d40\U0001ccd6\u0897\U000105c9"  # 16.0: capitals, a digit, decompositions
    "\ua7ce\ua7f1\u1acf\U00011de0\U000323b0"  # 17.0: capital, modifier, mark, digit, ideograph
)
TEXTS = (
    "",
    "Hello, world! It's 12345.",
    " \t\r\n\x00\x1c\x85\xa0\u180e\u200b\u2028\u3000\ufeff ",
    "e\u0301 a\u0323\u0307 \u1100\u1161\u11a8 \ufb01 \u0130 \u03a3\u03a3 \u212a'\u017f",
    "\U0001f469\u200d\U0001f4bb \ufffd\uffff\U0010ffff",
    "<think><s> </s>[CLS]<|endoftext|>",
    "\U000105d2\u0307 \U00011382\U000113c9",  # pairs that compose since 16.0
    *(f"a{one}b 1{one}2 {one}'s e{one}\u0301" for one in RECENT_CHARACTERS),
)
PROBE = """
import json, sys, tokspec
texts, names = json.load(sys.stdin)
models = {name: tokspec.load(f"builtin:{name}") for name in names}
json.dump({f"{name} {text!a}": one.encode(text) for name, one in models.items() for text in texts},
          sys.stdout)
"""
VERSIONS = """
import importlib.metadata, platform, unicodedata
print(f"Python {platform.python_version():8} Unicode {unicodedata.unidata_version:7}",
      f"tokenizers {importlib.metadata.version('tokenizers'):7}", end="")
"""

Ids = dict[str, list[int]]


class StepError(Exception):
    """A step of the check failed."""


def run(
    *words: str | Path, folder: Path, stdin: str = "", strict: bool = False, status: int = 0
) -> str:
    """Return what a command prints. With `strict`, a Python warning is a failure too."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env |= {"PYTHONWARNINGS": "default"} if strict else {}
    done = subprocess.run(words, cwd=folder, env=env, input=stdin, capture_output=True, text=True)
    if done.returncode != status or (strict and "Warning: " in done.stderr):
        command = " ".join(str(word).strip().partition("\n")[0] for word in words)
        raise StepError(f"{command} (status {done.returncode})\n{done.stdout}{done.stderr}")
    return done.stdout


def build(clone: Path) -> dict[str, str]:
    """Return the argument of `pip install` for each way. The clone leaves uncommitted files out."""
    run("git", "clone", "--quiet", ROOT, clone, folder=ROOT)
    run(sys.executable, "-m", "build", folder=clone)
    (wheel,), (sdist,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+{clone.as_uri()}"}


def try_chats_and_reports(tokspec: Path, folder: Path) -> None:
    """Fail unless a right template engine passes, and each report shows a wrong one's fault."""
    (folder / "engines.py").write_text(CHAT_ENGINES)
    for engine, status in (("py:engines:Right", 0), ("py:engines:Trimming", 1)):
        run(tokspec, *CHAT_CHECK.split(), engine, folder=folder, strict=True, status=status)
    findings = json.loads((folder / "chats.json").read_text(encoding="utf-8"))["findings"]
    causes = [(one["cause"] or {}).get("id") for one in findings if one["severity"] == "fault"]
    if causes != [CAUSE]:
        raise StepError(f"the chat check found {causes}, not {CAUSE}")
    flags = [word for pair in REPORTS.items() for word in pair]
    run(tokspec, "report", "chats.json", *flags, folder=folder, strict=True, status=1)
    for name in REPORTS.values():
        if CAUSE not in (folder / name).read_text(encoding="utf-8"):
            raise StepError(f"{name} does not name {CAUSE}")


def try_install(python: str, source: str, models: list[str]) -> tuple[str, Ids]:
    """Install into a new environment, run the commands, and return its versions and its ids."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(python, "-m", "venv", folder / "venv", folder=Path.cwd())
        programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        run(programs / "python", "-m", "pip", "install", "--quiet", source, folder=folder)
        (folder / "chat.json").write_text(json.dumps(CHAT))
        for command in COMMANDS:
            run(programs / "tokspec", *command.split(), folder=folder, strict=True)
        try_chats_and_reports(programs / "tokspec", folder)
        question = json.dumps([TEXTS, models])
        ids = run(programs / "python", "-c", PROBE, folder=folder, stdin=question, strict=True)
        return run(programs / "python", "-c", VERSIONS, folder=folder), json.loads(ids)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", help="an interpreter")
    pythons = parser.parse_args().pythons
    first: Ids = {}
    failed = False
    with tempfile.TemporaryDirectory() as name:
        clone = Path(name) / "tokspec"
        sources = build(clone)
        files = (clone / "corpora/models").iterdir()
        models = sorted(file.name for file in files if "config" not in file.name)
        for python in pythons:
            for way, source in sources.items():
                try:
                    versions, ids = try_install(python, source, models)
                except (StepError, OSError) as error:
                    print(f"FAIL {way:5} {python}: {error}", flush=True)
                    failed = True
                    continue
                first = first or ids
                different = [case for case in first if ids[case] != first[case]]
                digest = hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:8]
                verdict = "FAIL" if different else "ok"
                print(f"{verdict:4} {way:5} {versions} {len(ids)} encodings {digest}", flush=True)
                for case in different:
                    print(f"  {case}: {ids[case]}, but {first[case]} in the first install")
                failed |= bool(different)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
