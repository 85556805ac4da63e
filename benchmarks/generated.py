"""Compare the reference with the native oracles on many generated tokenizers.

Needs TOKSPEC_HF1_PYTHON and the llama extra. Exits 1 on a difference that nothing explains.
Usage: python benchmarks/generated.py [COUNT [FIRST_SEED [FORMAT]]]
"""

import os
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

from tokspec.impl.definition import Format
from tokspec.impl.errors import UnsupportedError
from tokspec.oracles.engine import EngineError
from tokspec.oracles.opening import open_engine
from tokspec.properties.generated import Generated, generate
from tokspec.properties.generated_check import compare

ORACLES: dict[Format, str] = {
    "tokenizer.json": "hf",
    "tokenizer.json 2.0": f"hf@{os.environ['TOKSPEC_HF1_PYTHON']}",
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


def run_one(seed: int, made: Generated, folder: Path) -> Counter[str]:
    try:
        definition = made.load(folder)
    except UnsupportedError:
        return Counter(["we refuse"])
    try:
        with open_engine(ORACLES[made.format], definition) as oracle:
            result = compare(definition, made.texts, oracle)
    except EngineError:
        return Counter(["oracle refuses"])
    if result.unexplained:
        print(f"seed {seed} ({made.format}): {min(result.unexplained, key=len)}", flush=True)
    return result.counts + Counter(compared=1, unexplained=len(result.unexplained))


def main(wanted: str = "10000", first_seed: str = "0", only: str | None = None) -> int:
    turns = [f for f, share in SHARES.items() for _ in range(share) if only in (None, f)]
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(int(first_seed)):
            made = generate(seed, [turns[seed % len(turns)]])
            totals[made.format] += run_one(seed, made, Path(folder))
            if sum(row["compared"] for row in totals.values()) >= int(wanted):
                break
    totals["all"] = sum(totals.values(), Counter())
    print("The first three columns count tokenizers, the others answers.\n")
    print(f"| Format | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name, row in totals.items():
        print(f"| {name} | {' | '.join(f'{row[column]:,}' for column in COLUMNS)} |")
    return int(totals["all"]["unexplained"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
