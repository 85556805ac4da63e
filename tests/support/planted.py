"""Run the harness on engines in this process."""

from functools import cache

from tokspec.loading import read_model
from tokspec.oracles.budget import UNLIMITED
from tokspec.oracles.engine import EngineInfo, Failure, LocalEngine, answer
from tokspec.oracles.operations import CHAT_OPERATIONS, without_counts
from tokspec.oracles.variation import apply_variations
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

EARLY = ("everyday text", "added tokens", "first and last")


@cache
def builtin_context(name="bytes.json"):
    return ModelContext(read_model(f"builtin:{name}"))


def with_faults(context, *recipes):
    variations = [CATALOGUE[id].variation(tuple(params)) for id, *params in recipes]
    return LocalEngine(apply_variations(context.definition, variations), "port")


class Scripted:
    """An engine whose `encode` is `function(right, text, memory)`; a restart empties `memory`."""

    def __init__(self, context, function, can=("encode",)):
        self.reference, self.function, self.memory = context.reference, function, {}
        self.info = EngineInfo(
            "port", "port", "", frozenset(can or without_counts() - CHAT_OPERATIONS)
        )

    def ask(self, mode, inputs):
        if not mode.needs <= self.info.can:
            return [Failure("unsupported")] * len(inputs)
        if mode.op != "encode":
            return [answer(self.reference, mode, input) for input in inputs]

        def right(text):
            return answer(self.reference, mode, text)

        return [self.function(right, text, self.memory) for text in inputs]

    def restart(self):
        self.memory = {}

    def close(self):
        self.memory = None


def runner_for(context, engine, role="subject", budget=UNLIMITED):
    return Runner(EngineSet(Job(""), context).add(engine, role), budget)


def run(context, engine, sweeps=EARLY, profile="quick", **options):
    without = {*SWEEPS, "growth"} - set(sweeps)
    return check_run.run(runner_for(context, engine), profile=profile, without=without, **options)


def about_port(result):
    return [finding for finding in result.findings if finding.engine]


def causes(result):
    return {finding.cause and finding.cause.id for finding in about_port(result)}
