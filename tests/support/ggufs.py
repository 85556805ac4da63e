"""Small GGUFs made to order, and llama.cpp's answers on them from one child process."""

import json
import subprocess
import sys
from pathlib import Path

from support import library
from tokspec.impl.formats.gguf.container import pack_file
from tokspec.impl.formats.gguf.keys import TokenType, to_values
from tokspec.impl.stages.byte_table import ALPHABET

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
MERGES = ["t h", "th e", "Ġ the", "h e", "e r", "i n", "Ġ a", "' s", "1 2", "12 3", "Ċ Ċ", "Ġ Ġ"]


def write(path, fields, **options):
    """Write a GGUF of `fields`, leaving out those that are None."""
    fields = {"general.architecture": "llama", **fields}
    given = {key: value for key, value in fields.items() if value is not None}
    Path(path).write_bytes(pack_file(to_values(given), **options))
    return Path(path)


def with_tokens(fields, tokens):
    """Append `tokens`, a mapping from text to type."""
    longer = {**fields, "tokens": [*fields["tokens"], *tokens]}
    longer["token_type"] = [*fields["token_type"], *map(int, tokens.values())]
    if "scores" in fields:
        longer["scores"] = [*fields["scores"], *[0.0] * len(tokens)]
    return longer


def byte_level(merges=MERGES, **changes):
    """Each byte has its own value as its id. Then come the merges' results and two markers."""
    tokens = [*ALPHABET, *dict.fromkeys(merge.replace(" ", "") for merge in merges)]
    fields = {"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "merges": list(merges)}
    fields |= {"token_type": [1] * len(tokens), "eos_token_id": len(tokens)}
    markers = {"<|stop|>": TokenType.CONTROL, "<think>": TokenType.USER_DEFINED}
    return with_tokens(fields, markers) | changes


def by_scores(**changes):
    words = ["th", "the", "▁the", "he", "er", "▁a", *"▁theran"]
    fields = {"model": "llama", "tokens": ["<unk>", "<s>", "</s>", *BYTE_TOKENS, *words]}
    fields["token_type"] = [2, 3, 3, *[6] * 256, *[1] * len(words)]
    fields["scores"] = [0.0] * 259 + [-float(place) for place in range(len(words))]
    return fields | changes


_CHILD = """
import json, os, sys
os.environ["GGML_NO_BACKTRACE"] = "1"
from tokspec.oracles.adapters.llama_adapter import load
replies = []
for job in json.load(sys.stdin):
    engine = load(job["path"])
    replies.append([getattr(engine, op)(*arguments) for op, *arguments in job["calls"]])
json.dump(replies, sys.stdout)
"""


def ask_llama(jobs):
    """Answer `{path: [("encode", text, parse_special, add_special) or ("decode", ids, skip)]}`."""
    library("llama_cpp")
    request = json.dumps([{"path": str(path), "calls": calls} for path, calls in jobs.items()])
    command = [sys.executable, "-c", _CHILD]
    done = subprocess.run(command, input=request, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    return dict(zip(jobs, json.loads(done.stdout), strict=True))
