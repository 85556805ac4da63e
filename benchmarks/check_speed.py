"""Measure a passing `check` on one core against its peers, in CPU seconds of all processes.

python benchmarks/check_speed.py MODEL...
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

import tokspec
from tokspec import checking, corpora
from tokspec.corpus import Corpus
from tokspec.impl.formats.json_writer import to_document
from tokspec.oracles.engine import ENCODE
from tokspec.properties import sweeps

EXAMPLES = 5000


def cpu():
    """Return the CPU seconds of this process and of its children, alive or gone."""
    me = psutil.Process()
    return sum(me.cpu_times()[:4]) + sum(
        sum(c.cpu_times()[:2]) for c in me.children(recursive=True)
    )


def timed(function, *arguments, **options):
    started = cpu()
    return function(*arguments, **options), cpu() - started


def plain_hypothesis(model):
    """Return the cases a second of the differential test that one would write first."""
    ours = tokspec.load(model)
    theirs = Tokenizer.from_str(json.dumps(to_document(ours.definition)))

    @seed(0)
    @settings(
        max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.text(st.characters(codec="utf-8")))
    def test(text):
        ours.encode(text) == theirs.encode(text, add_special_tokens=False).ids  # noqa: B015

    return EXAMPLES / timed(test)[1]


def alone(model):
    """Return the seconds that loading, the reference and the engine need for the same inputs."""
    started = cpu()
    with checking.opened(model, ["hf"]) as ledger:
        (engine,), traits = ledger.bench.engines.values(), ledger.traits
        spent = cpu() - started
        for unit in sweeps.plan(traits, "standard", 0):
            batches, started = list(unit.batches(traits)), cpu()
            for batch in batches:
                _answer(traits.reference, engine, batch)
            spent += cpu() - started
    return spent


def _answer(reference, engine, batch):
    texts = isinstance(batch.inputs[0], str)
    ids = [reference.encode(text) for text in batch.inputs] if texts else batch.inputs
    for mode in batch.modes:
        engine.ask(mode, batch.inputs if mode.op == "encode" else list(map(tuple, ids)))
        if mode.op != "encode":
            [reference.decode(one, mode.skip_special) for one in ids]
        elif mode != ENCODE:
            [reference.encode(text, **mode.options) for text in batch.inputs]


def corpus_seconds(lines):
    with tempfile.TemporaryDirectory() as folder:
        path, pages = Path(folder, "corpus.txt"), "".join(corpora.texts().values()).splitlines()
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{pages[n % len(pages)]} {n}\n" for n in range(lines))
        with checking.opened("builtin:bytes.json", ["hf"]) as ledger:
            without = [*sweeps.SWEEPS, "growth"]
            return timed(checking.run, ledger, without=without, more=Corpus([path]).units())[1]


def start_up(*arguments):
    command = [sys.executable, *arguments]
    return min(timed(subprocess.run, command, capture_output=True)[1] for _ in range(5))


def main():
    for model in sys.argv[1:]:
        result, seconds = timed(tokspec.check, model, subjects=["hf"])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        rate, peer = result.cases / seconds, plain_hypothesis(model)
        print(f"{result.models[0].name}: {result.verdict}, {result.cases:,} cases, {seconds:.0f} s")
        print(f"  {rate / peer:.1f} times st.text(): {rate:,.0f} against {peer:,.0f} a second")
        print(f"  {seconds / alone(model):.2f} times the reference and the engine alone")
        print(f"  peak memory so far {peak} MB", flush=True)
    growth = corpus_seconds(300_000) / corpus_seconds(30_000)
    print(f"10 times the corpus: {growth:.1f} times the time")
    bare, helped = start_up("-c", "import typer"), start_up("-m", "tokspec", "--help")
    print(f"tokspec --help: {helped / bare:.1f} times importing typer ({helped:.2f} s)")


if __name__ == "__main__":
    main()
