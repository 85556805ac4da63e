"""Run `standard` on many faulty engines, working out the reference's side only once.

The regression inputs and Hypothesis are left out, so that no trigger reaches a run from the source
of the fault.
"""

import copy
from functools import cache
from time import process_time

from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.variation import Wrapper
from tokspec.properties.compare import Comparer
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.runner.engines import EngineSet
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import Job
from tokspec.runner.runner import Runner

NAME = "planted"


class Remembering(Wrapper):
    """A tokenizer that encodes each text once, however many runs ask for it."""

    def __init__(self, inner):
        super().__init__(inner)
        self.encode = cache(inner.encode)


class BlindRuns:
    """Runs on one model, which share their inputs and the reference's answers."""

    def __init__(self, context, profile="standard"):
        self.context, self.remembering = context, copy.copy(context)
        self.remembering.reference = Remembering(context.reference)
        self.units = sweeps.plan(context, profile, 0, without=("regressions", "hypothesis"))
        self._comparer, self._prepared = Comparer(self.remembering, {}), {}
        # Of the last run: its investigator, a sample of its wrong answers, and the CPU seconds
        # that went into grouping, shrinking and explaining them.
        self.investigator, self.wrong, self.explaining = None, [], 0.0

    def _compare(self, engine, sweep, batches, limits=None):
        self._comparer.engines = {engine.info.name: engine}
        return self._comparer.compare(sweep, batches, limits)

    def _prepare(self, unit):
        """Return a unit's inputs, and the seconds that they and the reference's answers took."""
        if unit not in self._prepared:
            started, batches = process_time(), list(unit.batches(self.context))
            self._compare(LocalEngine(self.remembering.reference, NAME), unit.sweep, batches)
            self._prepared[unit] = batches, process_time() - started
        return self._prepared[unit]

    @collecting_rarely()
    def run(self, engine, enough):
        """Return the findings about `engine`, and the CPU seconds that a run needs for the first.

        From then on `enough` is asked about the investigator after each unit.
        """
        runner = Runner(EngineSet(Job(""), self.context).add(engine, "subject"))
        name = engine.info.name
        counts = runner.totals.tallies[name].counts
        self.investigator, self.wrong, self.explaining = runner.investigators[name], [], 0.0
        seconds, first = 0.0, None
        for unit in self.units:
            batches, saved = self._prepare(unit)
            started = process_time()
            comparison = self._compare(engine, unit.sweep, batches, runner.limits)
            self.wrong += spread(comparison.engines[name].disagreements, 60)
            self._explaining(runner.take, comparison)
            seconds += saved + process_time() - started
            if first is None and counts["diverged"] + counts["errored"]:
                first = seconds
            if first is not None and enough(self.investigator):
                break
        return [one for one in self._explaining(runner.findings) if one.engine], first

    def _explaining(self, function, *arguments):
        started, result = process_time(), function(*arguments)
        self.explaining += process_time() - started
        return result
