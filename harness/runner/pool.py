"""Worker processes that run tasks, and that can be killed at any moment without loss.

Killing one is how a time limit is kept whatever an engine does, and how memory is given back.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import mkdtemp
from time import monotonic
from typing import IO, Any, Protocol

import psutil

from tokspec.impl.errors import TokspecError
from tokspec.runner.job import Job
from tokspec.runner.tasks import OutOfTime, Task, TaskLost

# A worker takes our import path, so that it runs the same tokspec and finds the same plugins.
_START = (
    "import json, runpy, sys; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
)
_CLOSING_SECONDS = 2.0
_OLDEST_SECONDS = 600
_HEAVY_BYTES = 150 << 20


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker(Protocol):
    """Runs one task at a time, here or on another machine."""

    def run(self, task: Task) -> Iterator[Any]:
        """Yield the task's messages, then its result, or raise `TokspecError`."""


class Pool(Protocol):
    """The workers of a run."""

    def workers(self) -> Sequence[Worker]:
        """Return those that are there now."""

    def close(self) -> None: ...


class WorkerProcess:
    """A worker in a child process, which is started anew when it has died or grown old."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._job: Job | None = None
        self._lock = threading.Lock()
        self._closed = False

    def run(self, task: Task) -> Iterator[Any]:
        limit = until = monotonic() + task.limit_seconds
        process = self._ready_for(task.job)
        threading.Thread(target=process.send, args=(task,), daemon=True).start()
        while True:
            try:
                message = process.messages.get(timeout=max(until - monotonic(), 0))
            except Empty:
                process.end()
                raise OutOfTime("it took too long") from None
            if message is None:
                raise TaskLost(f"its worker ended with status {process.end()}")
            final, content = message
            if isinstance(content, TokspecError):
                raise content
            until = max(until, limit + task.extra_seconds(content))
            yield content
            if final:
                return

    def _ready_for(self, job: Job) -> "_Process":
        with self._lock:
            if self._closed:
                raise TaskLost("the run is over")
            if self._process and not self._process.is_reusable(for_another_model=job != self._job):
                self._process.end()
                self._process = None
            self._process, self._job = self._process or _Process(), job
            return self._process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.close()


class _Process:
    def __init__(self) -> None:
        self._scratch, self._started = mkdtemp(prefix="tokspec-"), monotonic()
        path = json.dumps([*map(os.fspath, sys.path)])
        # In a group of its own it does not get the terminal's Ctrl-C, which is for the driver.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, path, "tokspec.runner.worker_main", self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0 if os.name == "posix" else None,
        )
        self.messages: SimpleQueue[tuple[bool, object] | None] = SimpleQueue()
        threading.Thread(target=self._listen, args=(self._child.stdout,), daemon=True).start()

    def _listen(self, pipe: IO[bytes]) -> None:
        try:
            with suppress(EOFError, pickle.UnpicklingError), pipe:
                while True:
                    self.messages.put(pickle.load(pipe))
        finally:
            self.messages.put(None)

    def send(self, task: Task) -> None:
        assert self._child.stdin
        with suppress(OSError, ValueError):  # if it is dead, the listener says so
            self._child.stdin.write(pickle.dumps(task))
            self._child.stdin.flush()

    def is_reusable(self, *, for_another_model: bool) -> bool:
        """Python keeps the memory of a model that it has dropped, and engines may leak."""
        if self._child.poll() is not None or monotonic() - self._started > _OLDEST_SECONDS:
            return False
        try:
            return (
                not for_another_model
                or psutil.Process(self._child.pid).memory_info().rss < _HEAVY_BYTES
            )
        except psutil.Error:
            return False

    def close(self) -> None:
        """As `end`, but let an idle worker close its engines first."""
        assert self._child.stdin
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._child.stdin.close()
                self._child.wait(_CLOSING_SECONDS)
        finally:
            self.end()

    def end(self) -> int:
        assert self._child.stdin
        self._child.kill()
        status = self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        return status


class LocalPool:
    """A fixed number of workers on this machine."""

    def __init__(self, jobs: int) -> None:
        self._worker_processes = [WorkerProcess() for _ in range(jobs)]

    def workers(self) -> Sequence[Worker]:
        return self._worker_processes

    def close(self) -> None:
        for worker_process in self._worker_processes:
            worker_process.close()
