"""Compare the reference with the native oracles on many generated tokenizers.

tokenizer.json 2.0 needs TOKSPEC_HF1_PYTHON, and GGUF the llama extra.
Exits 1 on a difference that nothing explains.
Usage: python benchmarks/generated.py [COUNT [FIRST_SEED [FORMAT]]]
"""

import json
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from tokspec.impl.definition import Definition, Format
from tokspec.impl.errors import UnsupportedError
from tokspec.oracles.engine import Answer, EngineError, Failure
from tokspec.oracles.exclusions import Exclusion
from tokspec.oracles.libraries import LIBRARIES
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.registry import open_engine
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.subprocess_transport import SubprocessTransport
from tokspec.properties.generated import Generated, generate
from tokspec.properties.generated.cross_check import CrossCheck, compare

ORACLES: dict[Format, str] = {
    "tokenizer.json": "hf",
    "tokenizer.json 2.0": f"hf@{os.environ.get('TOKSPEC_HF1_PYTHON')}",
    "SentencePiece": "sentencepiece",
    "rank file": "tiktoken",
    "tekken.json": "tiktoken",
    "GGUF": "llama.cpp",
}
SHARES = dict(zip(ORACLES, (10, 4, 2, 1, 1, 2), strict=True))
COLUMNS = (
    "compared",
    "we refuse",
    "oracle refuses",
    "agreed",
    "deviation",
    "not asked",
    "unexplained",
)


class Reused:
    """An adapter whose process is told to start again for each file, which saves most of the time.

    It is trusted only with agreement: after anything else, a fresh engine has the last word.
    """

    def __init__(self, spec: str, definition: Definition) -> None:
        with open_engine(spec, definition) as fresh:
            assert isinstance(fresh.transport, SubprocessTransport) and fresh.info.reads == "native"
            self.info, self.launch = fresh.info, fresh.transport
        self.process = self.spawn()
        self.exclusions: list[Exclusion] = []

    def spawn(self) -> "Popen[bytes]":
        environment = {**os.environ, **self.launch.environment}
        return Popen(self.launch.command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)

    def exchange(self, line: bytes) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(line)
        self.process.stdin.flush()
        if not (reply := self.process.stdout.readline()):
            self.restart()
            raise EngineError("it died")
        return json.loads(reply)

    def load(self, definition: Definition) -> "Reused":
        plan = LIBRARIES[self.info.library or ""].plan(definition)
        exclusions = plan.exclusions.items()
        self.exclusions = [s for key, s in exclusions if s and self.info.version.startswith(key)]
        start = {"op": "start", "model": str(definition.source.path), "settings": plan.settings}
        if "error" in (reply := self.exchange(protocol.line_of(start))):
            raise EngineError(reply["error"])
        return self

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        offered = mode.needs <= self.info.can
        asked = [i for i in inputs if offered and not any(s(mode, i) for s in self.exclusions)]
        reply = self.exchange(protocol.line_of(protocol.request(mode, asked))) if asked else {}
        given = dict(zip(asked, protocol.answers(reply, mode, asked), strict=True)) if asked else {}
        return [given.get(input, Failure("unsupported")) for input in inputs]

    def restart(self) -> None:
        self.close()
        self.process = self.spawn()

    def close(self) -> None:
        self.process.communicate()


def compared(made: Generated, definition: Definition, reused: dict[str, Reused]) -> CrossCheck:
    spec = ORACLES[made.format]
    with suppress(EngineError):
        if spec not in reused:
            reused[spec] = Reused(spec, definition)
        result = compare(definition, made.texts, reused[spec].load(definition))
        if not result.unexplained:
            return result
    with open_engine(spec, definition) as oracle:
        return compare(definition, made.texts, oracle)


def run_one(seed: int, made: Generated, folder: Path, reused: dict[str, Reused]) -> Counter[str]:
    try:
        definition = made.load(folder)
    except UnsupportedError:
        return Counter(["we refuse"])
    try:
        result = compared(made, definition, reused)
    except EngineError:
        return Counter(["oracle refuses"])
    if result.unexplained:
        print(f"seed {seed} ({made.format}): {min(result.unexplained, key=len)}", flush=True)
    return result.counts + Counter(compared=1, unexplained=len(result.unexplained))


def main(wanted: str = "10000", first_seed: str = "0", only: str | None = None) -> int:
    turns = [f for f, share in SHARES.items() for _ in range(share) if only in (None, f)]
    if "tokenizer.json 2.0" in turns and not os.environ.get("TOKSPEC_HF1_PYTHON"):
        sys.exit("set TOKSPEC_HF1_PYTHON to a Python with tokenizers 1.x, or name another FORMAT")
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    reused: dict[str, Reused] = {}
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(int(first_seed)):
            made = generate(seed, [turns[seed % len(turns)]])
            totals[made.format] += run_one(seed, made, Path(folder), reused)
            if sum(row["compared"] for row in totals.values()) >= int(wanted):
                break
    for engine in reused.values():
        engine.close()
    totals["all"] = sum(totals.values(), Counter())
    print("The first three columns count tokenizers, the others answers.\n")
    print(f"| Format | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name, row in totals.items():
        print(f"| {name} | {' | '.join(f'{row[column]:,}' for column in COLUMNS)} |")
    return int(totals["all"]["unexplained"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
