"""A subject whose ids are code points, and which misbehaves in the way that its argument names.

Most misbehaviours are set off by a text that holds `!`.
"""

import json
import os
import signal
import subprocess
import sys
import time

HOW = sys.argv[1]
OUT = sys.stdout.buffer
GREETING = {"name": "fake", "version": "1", "can": ["encode", "decode", "stream"]}
WRONG_ITEMS = {
    "floats": [1.0],
    "booleans": [True],
    "strings": ["1"],
    "null": None,
    "flat": 7,
    "out-of-range": [-1, 2**40],
    "error-item": {"error": "no good"},
    "unsupported-item": {"unsupported": "not yet"},
}


def write(data):
    OUT.write(data)
    OUT.flush()


def send(reply):
    line = json.dumps(reply, ensure_ascii=HOW == "surrogate").encode()
    if HOW == "logs":
        write(b'\n[[1]]\n[INFO] {\n{"level": "error", "error": "x", "name": "log"}\n\xff\n50%... ')
    if HOW == "floods-stderr":
        sys.stderr.write("noise\n" * 500_000)
    if HOW == "windows":
        line = b"\xef\xbb\xbf" + line + b"\r"
    if HOW == "utf-16":
        line = line.decode().encode("utf-16")
    if HOW == "never-flushes":
        OUT.write(line + b"\n")
    else:
        write(line if HOW == "no-newline" else line + b"\n")


def forever(action):
    while True:
        action()


def die(status):
    print("the last words", file=sys.stderr, flush=True)
    os._exit(status)


def spawn_sleeper():
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid


hoard = []
UPSETS = {
    "exits": lambda: die(3),
    "exits-quietly": lambda: die(0),
    "segfaults": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "sleeps": lambda: time.sleep(60),
    "spins": lambda: forever(int),
    "exits-mid-reply": lambda: (write(b'{"ids": [[1, '), die(0)),
    "exits-and-leaves-a-child": lambda: (spawn_sleeper(), die(3)),
    "eats-memory": lambda: [hoard.append(b"x" * 2**23) or time.sleep(0.01) for _ in range(99)],
    "endless-line": lambda: forever(lambda: write(b"x" * 2**20)),
    "endless-logs": lambda: forever(lambda: write(b"working\n" * 1000)),
    "broken-json": lambda: write(b'{"ids": [[1,]]}\n'),
    "latin-1": lambda: write(b'{"ids": [{"error": "caf\xe9"}]}\n'),
    "wrong-key": lambda: (write(b'{"tokens": [[1]]}\n'), time.sleep(60)),
    "bare-list": lambda: (write(b"[[1]]\n"), die(0)),
    "deep-nesting": lambda: write(b'{"ids": ' + b"[" * 100_000 + b"]" * 100_000 + b"}\n"),
}


def encode(texts, number):
    upset = any("!" in text for text in texts)
    if upset and HOW in UPSETS:
        UPSETS[HOW]()
    if upset and HOW == "refuses-batch":
        return {"error": "no good"}
    if (HOW == "dies-on-batches" and len(texts) > 3) or (HOW == "wears-out" and number == 3):
        die(3)
    if HOW == "slow":
        time.sleep(0.04 * len(texts))
    if HOW == "sluggish":
        time.sleep(0.05)
        upset and die(3)
    if HOW == "drops-one":
        texts = [text for text in texts if "!" not in text]
    ids = [list(map(ord, text)) for text in texts]
    if HOW in WRONG_ITEMS:
        ids = [WRONG_ITEMS[HOW] if ord("!") in item else item for item in ids]
    if HOW == "replies-twice":
        write(json.dumps({"ids": ids}).encode() + b"\n" + json.dumps({"ids": ids}).encode())
        write(b"\n")
        time.sleep(60)
    return {"ids": ids}


def start():
    if HOW == "starts-once":
        os.mkdir(sys.argv[2])
        UPSETS[HOW] = UPSETS["exits"]
    if HOW == "cannot-start":
        raise RuntimeError("no such vocabulary")
    if HOW == "has-a-child":
        return GREETING | {"version": f"{os.getpid()} {spawn_sleeper()}"}
    return {
        "refuses-model": {"error": "only BPE,\nplease"},
        "encode-only": {"name": "fake"},
        "can-is-text": GREETING | {"can": "encode"},
    }.get(HOW, GREETING)


for number, line in enumerate(sys.stdin):
    request = json.loads(line)
    if request["op"] == "start":
        send(start())
        if HOW == "never-reads":
            time.sleep(60)
    elif request["op"] == "encode":
        send(encode(request["texts"], number))
    elif request["op"] == "decode":
        send({"texts": ["".join(map(chr, ids)) for ids in request["ids"]]})
    else:
        send({"chunks": [[chr(id) for id in ids if id] for ids in request["ids"]]})
if HOW == "has-a-child":
    time.sleep(60)
