"""Plant each catalogued fault of text in real models, and run `standard` on it blind.

    python benchmarks/faults.py [MODEL]... [--only REGEX] [--whole] [--jobs N]
    python benchmarks/faults.py [MODEL]... --uncatalogued [--only REGEX] [--jobs N]

A run stops once it has named the planted fault and has nothing else open, unless --whole is given.
On some models two faults give the same answers on every input of the run; naming the other is
counted apart.

With --uncatalogued, the planted fault is no candidate for a cause. A run goes on for six units of
work after the first wrong answer, and its causes and triggers are judged on fresh inputs.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, count
from statistics import median
from time import process_time
from unittest.mock import patch

import judging
import models
from blind import NAME, BlindRuns

from tokspec.corpus import documents
from tokspec.findings.build import of_engine
from tokspec.loading import read_model
from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.operations import DECODE, ENCODE, ENCODING_OPERATIONS
from tokspec.properties.cases import inputs_for, predict
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.planting import plants
from tokspec.properties.model_context import ModelContext

RIGHT, EQUIVALENT, UNNAMED, WRONG, MISSED = VERDICTS = (
    *("Named rightly", "As an equivalent", "Not named", "Named wrongly", "Missed"),
)
PEERS = ("`st.text()` catches", "Golden strings catch")
COLUMNS = ("Planted", *VERDICTS, *PEERS)
UNITS_AFTER_THE_FIRST = 6
_OTHER_STAGES = ("chat", *ENCODING_OPERATIONS)
TEXT_FAULTS = [id for id, fault in CATALOGUE.items() if fault.stage not in _OTHER_STAGES]

# In a process of its own, because Hypothesis harvests strings from the modules that are imported.
DRAW = """
import json
from hypothesis import given, seed, settings, strategies as st
texts = []
@seed(0)
@settings(max_examples=10_000, database=None, deadline=None)
@given(st.text())
def collect(text):
    texts.append(text)
collect()
print(json.dumps(texts))
"""


def grade(fault, findings):
    causes = [finding.cause for finding in findings if finding.cause]
    named = {cause.id for cause in causes if cause.is_identified}
    if not findings:
        return MISSED
    if any((finding.severity == "note") != fault.allowed for finding in findings):
        return WRONG
    if named and fault.id not in named and len(findings) == 1:
        return EQUIVALENT  # the run went to its end, and one other fault predicted every answer
    if named - {fault.id} or any(cause.stage != fault.stage for cause in causes):
        return WRONG
    return RIGHT if named else UNNAMED


def is_settled(fault, investigator):
    findings = of_engine(investigator, experiment=False)
    return len(findings) == 1 and grade(fault, findings) == RIGHT


def shows(context, tokenizer, stage, texts):
    """Say whether encoding `texts`, or decoding their ids, tells `tokenizer` from the reference."""
    return any(
        predict(tokenizer, mode, input) != predict(context.reference, mode, input)
        for mode in {"decode": [DECODE], "load": [ENCODE, DECODE]}.get(stage, [ENCODE])
        for input in inputs_for(context, mode, texts)
    )


def measure(options, peers, model):
    """Return the counts, the seconds to each first finding, and the faults that apply."""
    context = ModelContext(read_model(models.locate(model)))
    runs, tally, seconds, planted = BlindRuns(context), Counter(), [], set()
    for id in filter(re.compile(options.only).search, TEXT_FAULTS):
        started = process_time()
        for plant in plants(context, id):
            tokenizer = plant.tokenizer(context)
            enough = (lambda _: False) if options.whole else partial(is_settled, plant.fault)
            findings, first = runs.run(LocalEngine(tokenizer, NAME), enough)
            verdict = grade(plant.fault, findings)
            caught = [
                name
                for name in PEERS
                if shows(runs.remembering, tokenizer, plant.fault.stage, peers[name])
            ]
            tally.update(["Planted", verdict, *caught])
            planted.add(id)
            seconds += [first] if first else []
            if verdict != RIGHT or options.verbose:
                seen = [(f.cause and f.cause.id, ascii(f.text)[:40]) for f in findings]
                took = f"{process_time() - started:.1f} s"
                print(
                    f"{model}: {verdict}: {id} {plant.params!a:.60} {seen} {took}", file=sys.stderr
                )
    return tally, seconds, planted


def measure_uncatalogued(options, model):
    context = ModelContext(read_model(models.locate(model)))
    runs, judgements = BlindRuns(context), []
    for id in filter(re.compile(options.only).search, TEXT_FAULTS):
        # An allowed answer that is not in the catalogue is rightly called a fault.
        for plant in (one for one in plants(context, id) if not one.fault.allowed):
            engine, units = LocalEngine(plant.tokenizer(context), NAME), count()
            with patch.dict(CATALOGUE, {id: replace(plant.fault, variants=(), guess=None)}):
                runs.run(engine, lambda _, units=units: next(units) == UNITS_AFTER_THE_FIRST)
                judgements.append(judging.judge(runs, engine, [plant.fault.stage]))
            judgements[-1].show(f"{model}: {id} {plant.params!a:.60}")
    return judgements


def uncatalogued(options):
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        each = [*pool.map(partial(measure_uncatalogued, options), options.models)]
    every = [*chain.from_iterable(each)]
    for name, judgements in [*zip(options.models, each, strict=True), ("All", every)]:
        print(f"{name}: {judging.summary(judgements)}")
    return int(any(one.verdict in (judging.UNTRUE, judging.MISSED) for one in every))


def row(name, tally, seconds):
    timing = f"{median(seconds):.1f} s, {max(seconds):.0f} s" if seconds else ""
    print(f"| {name} | {' | '.join(f'{tally[c]:,}' for c in COLUMNS)} | {timing} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=models.EVERY)
    parser.add_argument("--only", default="", help="a pattern for the ids of the faults to plant")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--jobs", type=int, default=1, help="how many models to work on at once")
    parser.add_argument("--verbose", action="store_true", help="print a line for every plant")
    parser.add_argument("--uncatalogued", action="store_true", help="judge triggers instead")
    options = parser.parse_args()
    if options.uncatalogued:
        return uncatalogued(options)
    golden = list(documents([models.under_models("qwen2/vocab.gguf.inp")]))
    drawn = subprocess.run([sys.executable, "-c", DRAW], capture_output=True, check=True).stdout
    work = partial(measure, options, dict(zip(PEERS, (json.loads(drawn), golden), strict=True)))
    print(f"| Model | {' | '.join(COLUMNS)} | First finding: median, most |")
    print("|---" * (len(COLUMNS) + 2) + "|", flush=True)
    total, every_time, applied = Counter(), [], set()
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        for model, (tally, seconds, planted) in zip(
            options.models, pool.map(work, options.models), strict=True
        ):
            row(model, tally, seconds)
            total, every_time, applied = total + tally, every_time + seconds, applied | planted
    row("All", total, every_time)
    print(f"\n{len(applied)} of the {len(TEXT_FAULTS)} faults of text apply to these models.")
    return int(bool(total[MISSED] or total[WRONG]))


if __name__ == "__main__":
    sys.exit(main())
