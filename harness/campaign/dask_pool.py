"""Run tasks on Dask distributed. Each thread of each Dask worker keeps a worker process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any
from uuid import uuid4

from tokspec.campaign import model_bundle
from tokspec.campaign.tasks import CampaignTask, NeedsModel, TaskResult
from tokspec.impl.errors import TokspecError, UsageError, brief
from tokspec.runner.pool import Worker, WorkerProcess
from tokspec.runner.result_builder import version
from tokspec.runner.tasks import Task, TaskLost

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
_WORKERS: dict[tuple[str, int], WorkerProcess] = {}
"""In a Dask worker's process: by campaign and thread."""


def _serve(
    slot: tuple[str, int], tokspec: str, task: CampaignTask
) -> tuple[list[TaskResult], TokspecError | None]:
    if tokspec != version():
        return [], UsageError(f"a worker has tokspec {version()}; install {tokspec} on it")
    results: list[TaskResult] = []
    try:
        for result in _WORKERS.setdefault(slot, WorkerProcess()).run(task):
            results.append(result)
    except TokspecError as error:
        return results, error
    return results, None


def _close_workers(campaign: str) -> None:
    for slot in [slot for slot in _WORKERS if slot[0] == campaign]:
        _WORKERS.pop(slot).close()


class DaskPool:
    """The workers of a Dask cluster. They may come and go during a run."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError("--scheduler needs Dask; run `pip install 'tokspec[dask]'`") from None
        try:
            self.client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise UsageError(
                f"no Dask scheduler answers at {brief(address)} ({error}); start one with "
                "`dask scheduler`, and give its address as tcp://HOST:PORT"
            ) from None
        self.campaign, self.tokspec = uuid4().hex, version()
        self._workers: dict[tuple[str, int], _DaskWorker] = {}
        self.closed = threading.Event()
        self._look()
        threading.Thread(target=self._watch, daemon=True).start()

    def _look(self) -> None:
        try:
            threads = self.client.nthreads() if self.client.status == "running" else {}
        except Exception:  # Dask has many ways of saying that the scheduler is gone
            threads = {}
        places = [(address, at) for address, count in threads.items() for at in range(count)]
        self._workers = {
            place: self._workers.get(place) or _DaskWorker(self, *place) for place in places
        }

    def _watch(self) -> None:
        while not self.closed.wait(_POLL_SECONDS):
            self._look()

    def workers(self) -> Sequence[Worker]:
        return list(self._workers.values())

    def close(self) -> None:
        self.closed.set()
        # A worker that does not answer must not hold up the report.
        closing = threading.Thread(target=self._close, daemon=True)
        closing.start()
        closing.join(5)

    def _close(self) -> None:
        with suppress(Exception):
            self.client.run(_close_workers, self.campaign, on_error="ignore")
        with suppress(Exception):
            self.client.close()


class _DaskWorker:
    def __init__(self, pool: DaskPool, address: str, thread: int) -> None:
        self._pool, self._address, self._thread = pool, address, thread

    def run(self, task: Task) -> Iterator[TaskResult]:
        assert isinstance(task, CampaignTask)
        began, task = monotonic(), replace(task, remote=True)
        results, error = self._submit(task)
        if isinstance(error, NeedsModel):
            bundle = model_bundle.pack(task.job.model)
            left = task.limit_seconds - (monotonic() - began)
            results, error = self._submit(replace(task, bundle=bundle, limit_seconds=left))
        yield from results
        if error:
            raise error

    def _submit(self, task: CampaignTask) -> tuple[list[TaskResult], TokspecError | None]:
        pool = self._pool
        call = _Call((pool.campaign, self._thread), pool.tokspec, task)
        try:
            # Held to one worker, where its model is loaded. If that dies, the driver plans anew.
            future = pool.client.submit(
                call, key=f"tokspec-{uuid4().hex}", workers=[self._address], retries=0
            )
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_POLL_SECONDS):
                if pool.closed.is_set() or self not in pool.workers():
                    future.cancel()
                    return [], TaskLost(f"the worker {self._address} is gone")
            result: tuple[list[TaskResult], TokspecError | None] = future.result(timeout=5)
        except ModuleNotFoundError as error:
            return [], UsageError(
                f"the worker {self._address} lacks {error.name}; install it there"
            )
        except Exception as error:
            return [], TaskLost(f"Dask gave {error!r:.200}")
        return result


class _Call:
    """Keeps Dask from searching a task's inputs for its own keys and futures."""

    def __init__(self, slot: tuple[str, int], tokspec: str, task: CampaignTask) -> None:
        self._arguments = slot, tokspec, task

    def __call__(self) -> tuple[list[TaskResult], TokspecError | None]:
        return _serve(*self._arguments)
