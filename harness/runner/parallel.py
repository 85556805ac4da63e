"""Spread the comparisons of a finite plan over worker processes and this one."""

from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from queue import SimpleQueue

from tokspec.impl.errors import TokspecError
from tokspec.properties.compare import Comparison
from tokspec.properties.crash_limits import Limits
from tokspec.runner.engines import EngineSet
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import FixedInputs, Work
from tokspec.runner.pool import LocalPool, Worker
from tokspec.runner.runner import Runner
from tokspec.runner.tasks import Task
from tokspec.runner.worker_main import WorkerState

_QUEUED_PER_WORKER = 3


@dataclass(frozen=True)
class CompareTask(Task):
    """Compare one unit. What differs is diagnosed by the runner that sent it."""

    work: Work
    limits: Mapping[str, Limits]
    """By engine, for every engine in order, under the names that the sender knows them by."""

    def run(self, state: WorkerState) -> Comparison:
        runner = state.runner(self._start)
        with collecting_rarely():
            return runner.compare(self.work, self.limits)

    def _start(self) -> Runner:
        engines = EngineSet.start(self.job, self.job.load())
        engines.rename([*self.limits])
        return Runner(engines)


def comparisons(
    runner: Runner, works: Iterable[Work], workers: int
) -> Generator[Comparison, None, None]:
    """Yield a comparison for each unit, as they come. A unit that a worker drops is run here."""
    job, works = runner.engine_set.started, iter(works)
    idle: SimpleQueue[Worker] = SimpleQueue()
    queued: dict[Future[Comparison], Work] = {}

    def compare_on(worker: Worker, work: Work) -> Comparison:
        try:
            comparison: Comparison = next(worker.run(CompareTask(job, work, runner.limits)))
        finally:
            idle.put(worker)
        return comparison

    with ThreadPoolExecutor(workers) as threads, closing(LocalPool(workers)) as pool:
        # A worker gets no unit until it has loaded the model, so a short run never waits for it.
        starting = [threads.submit(compare_on, one, FixedInputs("", [])) for one in pool.workers()]
        while True:
            room = _QUEUED_PER_WORKER * sum(one.done() and not one.exception() for one in starting)
            while len(queued) < room and (work := next(works, None)):
                queued[threads.submit(lambda w: compare_on(idle.get(), w), work)] = work
            if future := next(filter(Future.done, queued), None):
                work = queued.pop(future)
                lost = isinstance(future.exception(), TokspecError)
                yield runner.compare(work) if lost else future.result()
            elif work := next(works, None):
                yield runner.compare(work)
            elif future := next(filter(Future.cancel, queued), None):
                yield runner.compare(queued.pop(future))
            elif not wait(queued, return_when=FIRST_COMPLETED).done:
                return
