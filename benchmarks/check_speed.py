"""What `check` and start-up cost, in the CPU seconds of all processes: the time on one core."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import models
import psutil
from rows import Row

import tokspec
from tokspec import corpora
from tokspec.corpus import Corpus
from tokspec.impl.formats.hf_json.writer import to_document
from tokspec.oracles.engine import answer
from tokspec.oracles.operations import ENCODE
from tokspec.properties.inputs import sweeps
from tokspec.runner import check_run
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import Job

EXAMPLES = 1000
SECONDS_PER_TURN = 2
HEAVY = "hypothesis tokenizers tiktoken sentencepiece regex jinja2 huggingface_hub numpy requests"


def cpu():
    """Return the CPU seconds of this process and of its children, alive or gone."""
    me = psutil.Process()
    return sum(me.cpu_times()[:4]) + sum(
        sum(c.cpu_times()[:2]) for c in me.children(recursive=True)
    )


def timed(function, *arguments, **options):
    started = cpu()
    return function(*arguments, **options), cpu() - started


@cache
def _plain_test(model):
    """Return the differential test that one would write first."""
    # Imported here, so that `check` has to import them for itself.
    from hypothesis import HealthCheck, given, settings
    from hypothesis import strategies as st
    from tokenizers import Tokenizer

    ours = tokspec.load(model)
    theirs = Tokenizer.from_str(json.dumps(to_document(ours.definition)))

    @settings(
        max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.text())
    def test(text):
        ours.encode(text) == theirs.encode(text, add_special_tokens=False).ids  # noqa: B015

    test()  # the first run builds Hypothesis's tables
    return test


def _plain_seconds(model):
    return timed(_plain_test(model))[1]


def _settled_cpu():
    """As `cpu`, but without the children that are alive, and cheap enough to call often."""
    return sum(os.times()[:4])


@cache
def _alone(model):
    """Yield, unit by unit, the seconds of this process and then those of the engine's.

    This one loads the model, runs the reference, and writes and reads the messages.
    """
    started = _settled_cpu()
    with collecting_rarely(), closing(check_run.start(Job.of(model, ["hf"]))) as runner:
        (engine,), context = runner.engine_set.engines.values(), runner.context
        yield _settled_cpu() - started
        for unit in sweeps.plan(context, "standard", 0, can=engine.info.can):
            batches, started = list(unit.batches(context)), process_time()
            for batch in batches:
                _answer(context.reference, engine, batch)
            yield process_time() - started
        yield sum(psutil.Process(engine.transport.child.process.pid).cpu_times()[:2])


def _alone_seconds(model, units):
    return [*islice(_alone(model), units)]


def side_by_side(model):
    """Return `check`'s result and seconds, those that `_alone` yields, and the plain test's rate.

    A machine's speed drifts, so after each unit `check` waits while other processes take a turn.
    """
    spawn = get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as plain, ProcessPoolExecutor(1, spawn) as bare:
        plain.submit(_plain_seconds, model).result()
        turns, alone = [], bare.submit(_alone_seconds, model, 1).result()

        def take_turns(label, done, total):
            alone.extend(bare.submit(_alone_seconds, model, 1).result())
            if _settled_cpu() - started > SECONDS_PER_TURN * len(turns):
                turns.append(plain.submit(_plain_seconds, model).result())

        started = _settled_cpu()
        result = tokspec.check(model, subjects=["hf"], progress=take_turns)
        seconds = _settled_cpu() - started
        alone.extend(bare.submit(_alone_seconds, model, None).result())
    return result, seconds, alone, EXAMPLES * len(turns) / sum(turns)


def _answer(reference, engine, batch):
    modes = [mode for mode in batch.modes if not mode.gives_encoding]
    for mode in (mode for mode in batch.modes if mode.gives_encoding):
        if mode.op == "prepare" or isinstance(batch.inputs[0], str):
            engine.ask(mode, batch.inputs)
            [answer(reference, mode, input) for input in batch.inputs]
    if not modes:
        return
    texts = isinstance(batch.inputs[0], str)
    ids = [reference.encode(text) for text in batch.inputs] if texts else batch.inputs
    if any(mode.op != "encode" for mode in modes):
        ids = [*map(tuple, ids)] if batch.repeat else [*dict.fromkeys(map(tuple, ids))]
    for mode in modes:
        engine.ask(mode, batch.inputs if mode.op == "encode" else ids)
        if mode.op != "encode":
            [reference.decode(one, mode.options["skip_special"]) for one in ids]
        elif mode != ENCODE:
            [reference.encode(text, **mode.options) for text in batch.inputs]


def corpus_seconds(lines):
    with tempfile.TemporaryDirectory() as folder:
        path, pages = Path(folder, "corpus.txt"), "".join(corpora.texts().values()).splitlines()
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{pages[n % len(pages)]} {n}\n" for n in range(lines))
        with closing(check_run.start(Job.of("builtin:bytes.json", ["hf"]))) as runner:
            without = [*sweeps.SWEEPS, "growth"]
            return timed(check_run.run, runner, without=without, more=Corpus([path]).units())[1]


def check(family):
    model = models.locate(family)
    result, seconds, alone, peer = side_by_side(model)
    assert result.verdict == "pass", result.findings
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    rate = result.cases / seconds
    rates = f"{result.cases:,} cases in {seconds:.0f} s; `st.text()` does {peer:,.0f} a second"
    yield Row("Cases a second, against a Hypothesis test", rate / peer, least=15, beside=rates)
    yield Row("Time, against the reference and engine alone", seconds / sum(alone), most=1.4)
    beside = f"{seconds:.1f} s against {alone[-1]:.1f} s"
    what = "Time, against the engine alone"
    yield Row(what, seconds / alone[-1], most=2, goal=1.5, beside=beside)
    yield Row("Peak memory of the driver, in MB", peak, most=1024, form="{:,}")


def corpus():
    ratio = corpus_seconds(300_000) / corpus_seconds(30_000)
    yield Row("Time of `check` for 10 times the corpus", ratio, most=13)


def _imports(folder, *arguments):
    """Return the packages that Python imports for these arguments, and its least CPU seconds."""
    command = [sys.executable, "-X", "importtime", *arguments]
    runs = [timed(subprocess.run, command, capture_output=True, cwd=folder) for _ in range(5)]
    assert all(run.returncode == 0 for run, _ in runs), runs[0][0]
    names = re.findall(r"(?m)\| +(\w+)$", runs[0][0].stderr.decode())
    return set(names), min(seconds for _, seconds in runs)


def start_up():
    pytest = ("-m", "pytest", "-qs", "-p", "no:hypothesispytest")
    pairs = {
        "`tokspec --help`": (("-m", "tokspec", "--help"), ("-c", "import typer")),
        "pytest with the plugin idle": (pytest, (*pytest, "-p", "no:tokspec")),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_sum.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        for what, commands in pairs.items():
            (ours, seconds), (theirs, bare) = (_imports(folder, *command) for command in commands)
            heavy = (ours - theirs).intersection(HEAVY.split())
            beside = " ".join([f"{seconds / bare:.2f} times the bare start-up", *sorted(heavy)])
            yield Row(f"Heavy imports of {what}", len(heavy), most=0, beside=beside, form="{}")
