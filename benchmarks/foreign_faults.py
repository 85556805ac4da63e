"""Run `standard` blind on the faults in plants/.

python benchmarks/foreign_faults.py [--set NAME] [--only REGEX] [--whole] [--explain] [--jobs N]

With --explain, each run goes to its end, and its causes and triggers are judged on fresh inputs.
"""

import argparse
import copy
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain

import judging
import models
from blind import NAME, BlindRuns
from plants import PLANTS, SETS, in_set

from tokspec.impl.formats.hf_json.writer import to_document
from tokspec.loading import read_model
from tokspec.oracles.engine import EngineInfo, Failure, answer
from tokspec.oracles.operations import CHAT_OPERATIONS, without_counts
from tokspec.properties.model_context import ModelContext


class TextPortEngine:
    """The engine for a port of `plants.port`."""

    info = EngineInfo(NAME, NAME, "", without_counts() - CHAT_OPERATIONS - {"stream"})

    def __init__(self, port):
        self.port = port

    def ask(self, mode, inputs):
        return [self._answer(mode, input) for input in inputs]

    def _answer(self, mode, input):
        try:
            return answer(self.port, mode, input)
        except Exception as error:  # as an adapter reports it
            return Failure("error", repr(error))

    def restart(self):
        self.port.memory = {}

    def close(self):
        del self.port


def grade(stages, findings):
    faults = [finding for finding in findings if finding.severity == "fault"]
    causes = [finding.cause for finding in faults if finding.cause]
    if any(cause.stage not in stages for cause in causes):
        return "wrong stage"
    if any(cause.is_identified for cause in causes):
        return "cause named"
    return "stage only" if causes else "no cause" if faults else "missed"


def is_chosen(options, port):
    return in_set(port, options.set) and re.search(options.only, port.label)


def measure(options, short):
    """Return the verdict on each fault of one model, or with --explain its judgement."""
    found, is_whole = [], options.whole or options.explain
    names = [
        n for n, (model, _, port) in PLANTS.items() if model == short and is_chosen(options, port)
    ]
    runs = names and BlindRuns(ModelContext(read_model(models.locate(models.OF_PLANTS[short]))))
    document = names and to_document(runs.context.definition)
    for name in names:
        _, stages, port = PLANTS[name]
        engine = TextPortEngine(port(copy.deepcopy(document)))
        findings, first = runs.run(engine, lambda seen: seen.has_fault and not is_whole)
        if options.explain:
            found.append(judging.judge(runs, engine, stages))
            found[-1].show(name)
            continue
        found.append(verdict := grade(stages, findings))
        seen = [
            (f.cause and f"{f.cause.id}: {f.cause.detail[:60]}", f"{f.text!a:.40}")
            for f in findings
        ]
        print(f"{verdict:12} {name} ({first or 0:.0f} s) {seen}", flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, help="only the faults of this set")
    parser.add_argument("--only", default="", help="a pattern for `module.fault`")
    parser.add_argument("--whole", action="store_true", help="go on after the first finding")
    parser.add_argument("--explain", action="store_true", help="judge causes and triggers")
    parser.add_argument("--jobs", type=int, default=1, help="how many models to work on at once")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as pool:
        found = [*chain.from_iterable(pool.map(partial(measure, options), models.OF_PLANTS))]
    if options.explain:
        print(judging.summary(found))
        return int(any(one.verdict in (judging.UNTRUE, judging.MISSED) for one in found))
    tally = Counter(found)
    print(f"{tally.total()} planted: {dict(tally)}")
    return int(bool(tally["missed"] or tally["wrong stage"]))


if __name__ == "__main__":
    sys.exit(main())
