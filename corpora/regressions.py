"""Inputs that once showed a bug. Every run of `check` asks them again."""

import json
from pathlib import Path


def texts() -> list[str]:
    lines = Path(__file__).with_name("regressions.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line)["text"] for line in lines]
