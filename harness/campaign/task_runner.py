"""Run a campaign's tasks for one model, inside a worker process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from threading import Timer
from time import monotonic

from tokspec.campaign import mutation
from tokspec.campaign.records import ModelRun
from tokspec.campaign.tasks import (
    CampaignTask,
    ModelPlan,
    Mutation,
    OpenModel,
    Replay,
    Send,
    TaskResult,
    Timing,
)
from tokspec.campaign.triage import Triage
from tokspec.impl.definition import Definition
from tokspec.properties.diagnosis import growth
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, EVERY_MODE, Batch, spread
from tokspec.runner.coverage import CoverageBits, bits
from tokspec.runner.engines import EngineSet
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.runner import Runner, Totals

_MUTANTS = 1000
_SAMPLED_FOR_THE_CORPUS = 20
_STALL_SECONDS = 5.0


class TaskRunner(Runner):
    """A runner whose totals and findings go to the driver after each task."""

    def __init__(self, job: Job, definition: Definition, send: Send) -> None:
        # An engine that does not start is no reason to lose a night.
        super().__init__(EngineSet.start(job, definition, strict=False))
        self._send, self._triage = send, Triage(self, send)

    def describe(self) -> ModelRun:
        return ModelRun(self.model_info({}), self.engine_rows(), self.property_rows())

    def run_task(self, task: CampaignTask) -> TaskResult:
        self.totals = Totals()
        result = TaskResult(absent=self.engine_set.absent, tallies=self.totals.tallies)
        if isinstance(task.work, OpenModel):
            plan = partial(sweeps.plan, self.context, seed=0, can=self.engine_set.can)
            quick, deep = tuple(plan("quick")), tuple(plan("deep"))
            result.model_plan = ModelPlan(self.describe(), quick, deep, self.engine_set.takes_chats)
            result.gaps = [*self.not_checked()]
        elif isinstance(task.work, Replay):
            self._triage.replay(task.work, result)
        else:
            with self._triage.recording(task.model_state, result):
                if isinstance(task.work, Timing):
                    self.measure_growth(growth.LONGEST_TIMED["standard"])
                else:
                    self._run_unit(task, result)
        result.why_incomplete = [*self.why_incomplete()]
        return result

    def _run_unit(self, task: CampaignTask, result: TaskResult) -> None:
        until, work = monotonic() + task.seconds, task.work
        if is_mutation := isinstance(work, Mutation):
            texts = mutation.mutants(self.context, work.parents, work.seed, _MUTANTS)
            batches = [Batch(texts[:300], EVERY_MODE), Batch(texts[300:], BOTH_WAYS)]
            work = FixedInputs("mutation", batches)
        assert isinstance(work, FixedInputs | sweeps.Unit)
        seen: list[str] = []
        for done, batch in self.run_in_slices(work, task.done, self._reporting_a_stall):
            # Ending the task is what gets a finding into the store.
            if done > task.done and (monotonic() > until or self._triage.investigated):
                result.resume_at = done
                break
            seen += batch.texts if is_mutation else spread(batch.texts, 5)
        self.totals.count_properties()
        result.cases = sum(self.totals.cases_by_source().values())
        result.reached = CoverageBits.of(self.context, self.totals.exercised)
        if not self._triage.investigated:
            sample = seen if is_mutation else spread(seen, _SAMPLED_FOR_THE_CORPUS)
            self._add_to_corpus(sample, task.model_state.reached, result, until)

    @contextmanager
    def _reporting_a_stall(self) -> Iterator[None]:
        alarm = Timer(_STALL_SECONDS, self._send, [TaskResult(final=False, stalled=True)])
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            alarm.join()

    def _add_to_corpus(
        self, texts: Sequence[str], known: CoverageBits, result: TaskResult, until: float
    ) -> None:
        for entry in mutation.entries(self.context, known, texts):
            if entry:
                result.entries.append(entry)
            if monotonic() > until:
                break
        features = chain.from_iterable(entry.features for entry in result.entries)
        result.reached |= CoverageBits(features=bits(f for f in features if f < mutation.HASHED))
