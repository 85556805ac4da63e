"""Run `standard` blind on the faults in offsets and prepared inputs in plants/.

python benchmarks/span_faults.py [--only REGEX]

Only the sweeps of those two operations are run, since these ports' `encode` is right.
"""

import argparse
import re
import sys
from collections import Counter
from contextlib import closing
from functools import cache

import models
from plants.unseen_spans import SPAN_PLANTS

from tokspec.loading import read_model
from tokspec.oracles.transport.in_process import open_factory
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

OTHERS = {"growth", *(name for name, sweep in SWEEPS.items() if not sweep.needs)}


@cache
def context_of(model):
    return ModelContext(read_model(models.locate(model)))


def measure(name):
    model, port = SPAN_PLANTS[name]
    context = context_of(model)
    engine = open_factory(
        lambda path, roles: port(path, roles.get("pad_token")), context.definition
    )
    with closing(Runner(EngineSet(Job(""), context).add(engine, "subject"))) as runner:
        result = check_run.run(runner, without=OTHERS, fail_fast=True)
    faults = [one for one in result.findings if one.severity == "fault"]
    causes = [one.cause for one in faults if one.cause and one.cause.is_identified]
    verdict = "cause named" if causes else "caught, no cause" if faults else "missed"
    print(f"{verdict:16} {name} {[f'{one.id}: {one.detail}' for one in causes]}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the fault's name")
    tally = Counter(map(measure, filter(re.compile(parser.parse_args().only).search, SPAN_PLANTS)))
    print(f"{tally.total()} planted: {dict(tally)}")
    return int(bool(tally["missed"]))


if __name__ == "__main__":
    sys.exit(main())
