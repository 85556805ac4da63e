"""Run `standard` blind on the faults in offsets and prepared inputs in plants/.

python benchmarks/span_faults.py [--only REGEX]

Only the sweeps of those two operations are run, since these ports' `encode` is right.
"""

import argparse
import re
import sys
from contextlib import closing
from functools import cache

import models
from blind import BlindRuns
from judging import MISSED, judge, summary
from plants.spans_and_inputs import SPAN_PLANTS

from tokspec.loading import read_model
from tokspec.oracles.operations import ENCODING_OPERATIONS
from tokspec.oracles.transport.in_process import open_factory
from tokspec.properties.inputs import sweeps
from tokspec.properties.model_context import ModelContext


@cache
def runs_on(model):
    runs = BlindRuns(ModelContext(read_model(models.locate(model))))
    planned = sweeps.plan(runs.context, "standard", 0, can={"encode", *ENCODING_OPERATIONS})
    runs.units = [unit for unit in planned if sweeps.SWEEPS[unit.sweep].needs]
    return runs


def measure(name):
    model, port = SPAN_PLANTS[name]
    runs = runs_on(model)
    definition = runs.context.definition
    engine = open_factory(lambda path, roles: port(path, roles.get("pad_token")), definition)
    with closing(engine):
        runs.run(engine, enough=lambda _: True)
        judgement = judge(runs, engine, ENCODING_OPERATIONS & vars(port).keys())
    judgement.show(name)
    return judgement


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the fault's name")
    names = filter(re.compile(parser.parse_args().only).search, SPAN_PLANTS)
    judgements = [*map(measure, names)]
    print(summary(judgements))
    return int(any(one.verdict == MISSED for one in judgements))


if __name__ == "__main__":
    sys.exit(main())
