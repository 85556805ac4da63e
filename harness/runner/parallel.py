"""Run units of work here and in other processes at once."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from queue import Empty, Queue

from tokspec.properties.compare import Comparison
from tokspec.properties.crash_limits import Limits
from tokspec.runner.engines import EngineSet, Job, Work
from tokspec.runner.gc_tuning import collecting_rarely

_WAITING_PER_WORKER = 4
_SAFE_PATH = "PYTHONSAFEPATH"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back, so that a child started meanwhile never gets it while importing."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _set_safe_path(value: str | None) -> None:
    os.environ.pop(_SAFE_PATH, None)
    if value is not None:
        os.environ[_SAFE_PATH] = value


@contextmanager
def _without_working_folder() -> Iterator[str | None]:
    """multiprocessing starts children with -c, which would import a pickle.py that lies here."""
    before = os.environ.get(_SAFE_PATH)
    _set_safe_path("1")
    try:
        yield before
    finally:
        _set_safe_path(before)


@collecting_rarely()
def _serve(job: Job, pipe: Connection, users_safe_path: str | None) -> None:
    _set_safe_path(users_safe_path)  # subjects start in the user's own environment
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Whatever goes wrong here goes wrong again in the driver, which then reports it.
    with suppress(BaseException), EngineSet.of(job) as engine_set:
        pipe.send(None)
        while True:
            pipe.send(engine_set.run(*pipe.recv()))


class ParallelComparer:
    """`jobs - 1` worker processes, and this one. A unit that a worker drops is run here."""

    def __init__(
        self, job: Job, engine_set: EngineSet, jobs: int, limits: Callable[[], Mapping[str, Limits]]
    ) -> None:
        self._job, self._engine_set, self._jobs, self._limits = job, engine_set, jobs, limits
        self._lock = threading.Lock()
        self._done: Queue[tuple[Work, Comparison | None]] = Queue()
        self._room = threading.Semaphore(_WAITING_PER_WORKER * jobs)
        self._out = 0
        self._errors: list[Exception] = []
        self._stopped = False

    def comparisons(self, works: Iterable[Work]) -> Iterator[Comparison]:
        """Yield a report for each unit, as they come. Closing the iterator ends the workers."""
        self._works = iter(works)
        context, processes = multiprocessing.get_context("spawn"), []
        try:
            for _ in range(self._jobs - 1):
                ours, theirs = context.Pipe()
                with _without_working_folder() as before, _deaf_to_interrupts():
                    arguments = (self._job, theirs, before)
                    processes.append(context.Process(target=_serve, args=arguments))
                    processes[-1].start()
                theirs.close()
                threading.Thread(target=self._feed, args=(ours,), daemon=True).start()
            yield from self._drive()
        finally:
            self._stopped = True
            self._room.release(self._jobs)
            for process in processes:
                process.terminate()
            for process in processes:
                process.join(5)
                process.kill()

    def _take(self) -> Work | None:
        with self._lock:
            try:
                work = None if self._stopped else next(self._works, None)
            except Exception as error:
                self._errors.append(error)
                return None
            self._out += work is not None
            return work

    def _drive(self) -> Iterator[Comparison]:
        while True:
            try:
                work, comparison = self._done.get_nowait()
                self._room.release()
            except Empty:
                own = self._take()
                if self._errors:
                    raise self._errors[0] from None
                if own is None and not self._out:
                    return
                work, comparison = (own, None) if own else self._done.get()
            with self._lock:
                self._out -= 1
            yield comparison or self._engine_set.run(work, self._limits())

    def _feed(self, pipe: Connection) -> None:
        work = None
        try:
            pipe.recv()
            while self._room.acquire() and (work := self._take()):
                pipe.send((work, self._limits()))
                self._done.put((work, pipe.recv()))
                work = None
        except (EOFError, OSError):
            if work:
                self._done.put((work, None))
