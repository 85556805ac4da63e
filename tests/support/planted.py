"""Run the harness on engines in this process."""

from functools import cache

from tokspec import checking
from tokspec.jobs import Bench, Job, Seat
from tokspec.ledger import Ledger
from tokspec.loading import read_model
from tokspec.oracles.engine import CAPABILITIES, EngineInfo, Failure, LocalEngine, answer
from tokspec.oracles.variation import twin
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.sweeps import SWEEPS
from tokspec.properties.traits import Traits

EARLY = ("everyday text", "added tokens", "first and last")


@cache
def builtin_traits(name="bytes.json"):
    return Traits(read_model(f"builtin:{name}"))


def with_faults(traits, *recipes):
    variations = [CATALOGUE[id].variation(tuple(params)) for id, *params in recipes]
    return LocalEngine(twin(traits.definition, variations), "port")


class Scripted:
    """An engine whose `encode` is `function(right, text, memory)`; a restart empties `memory`."""

    def __init__(self, traits, function, can=("encode",)):
        self.reference, self.function, self.memory = traits.reference, function, {}
        self.info = EngineInfo("port", "port", "", frozenset(can or CAPABILITIES))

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


def ledger_for(traits, engine, role="subject"):
    return Ledger(Job("", (Seat("", role, "port"),)), Bench(traits, {"port": engine}))


def run(traits, engine, sweeps=EARLY, profile="quick", **options):
    without = {*SWEEPS, "growth"} - set(sweeps)
    return checking.run(ledger_for(traits, engine), profile=profile, without=without, **options)


def about_port(result):
    return [finding for finding in result.findings if finding.engine]


def causes(result):
    return {finding.cause and finding.cause.id for finding in about_port(result)}
