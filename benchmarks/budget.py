"""Print how many of the faults in plants/ a run catches within each number of inputs.

python benchmarks/budget.py [--set NAME] [--only REGEX] [--max-inputs N] [--jobs N]

The curve is of the first wrong answer. The last line is of whole runs under `--max-inputs`, in
which a fault counts only if it is reported. The regression inputs and Hypothesis are left out.
"""

import argparse
import copy
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, tee

import models
from blind import NAME, Remembering
from foreign_faults import TextPortEngine, grade, is_chosen
from plants import PLANTS, SETS

from tokspec.impl.formats.hf_json.writer import to_document
from tokspec.loading import read_model
from tokspec.oracles.budget import Budget
from tokspec.properties.compare import Comparer
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.by_yield import YieldOrder
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

POINTS = (100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000)
WITHOUT = ("regressions", "hypothesis")


def batches_in_order(context):
    order = YieldOrder(context, "standard", 0, TextPortEngine.info.modes_for)
    works = chain(order.turns(["encode"], WITHOUT), sweeps.plan(context, "standard", 0, WITHOUT))
    for batch in chain.from_iterable(work.batches(context) for work in works):
        for at in range(0, len(batch.inputs), 20):
            yield Batch(batch.inputs[at : at + 20], batch.modes)


def first_wrong_answer(context, engine, batches):
    """Return how many inputs it takes, rounded up to the end of a batch."""
    comparer, asked = Comparer(context, {NAME: engine}), 0
    for batch in batches:
        part = comparer.compare("", [batch]).engines[NAME]
        asked += part.counts.total()
        if part.disagreements or asked > POINTS[-1]:
            return asked
    return float("inf")


def measure(options, short):
    ports = {n: port for n, (model, _, port) in PLANTS.items() if model == short}
    context = ModelContext(read_model(models.locate(models.OF_PLANTS[short])))
    document, remembering = to_document(context.definition), copy.copy(context)
    remembering.reference = Remembering(context.reference)
    batches, rows = batches_in_order(context), []
    for name, port in ((name, port) for name, port in ports.items() if is_chosen(options, port)):
        batches, own = tee(batches)
        engine = TextPortEngine(port(copy.deepcopy(document)))
        first = first_wrong_answer(remembering, engine, own)
        engine.restart()
        engines = EngineSet(Job(""), context).add(engine, "subject")
        runner = Runner(engines, Budget(inputs=options.max_inputs))
        result = check_run.run(runner, fail_fast=True, without=WITHOUT)
        causes = [one.cause and one.cause.id for one in result.findings if one.severity == "fault"]
        verdict = grade(PLANTS[name][1], result.findings)
        print(f"{verdict:12} {name} (first at {first:,}) {causes}", flush=True)
        rows.append((first, verdict))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, help="only the faults of this set")
    parser.add_argument("--only", default="", help="a pattern for `module.fault`")
    parser.add_argument("--max-inputs", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=1, help="how many models to work on at once")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        rows = [*chain.from_iterable(pool.map(partial(measure, options), models.OF_PLANTS))]
    for point in POINTS:
        shown = sum(first <= point for first, _ in rows)
        print(f"{point:>7,} inputs  {shown:3} of {len(rows)}  {shown / len(rows):4.0%}")
    tally = Counter(verdict for _, verdict in rows)
    caught = len(rows) - tally["missed"]
    print(f"--max-inputs {options.max_inputs}: {caught} of {len(rows)} reported: {dict(tally)}")
    return int(caught < 0.9 * len(rows))


if __name__ == "__main__":
    sys.exit(main())
