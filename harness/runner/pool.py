"""A process that runs tasks, and that can be ended at any moment without loss.

Ending it is how a budget is kept whatever an engine does, and how memory is given back.
"""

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
from typing import IO, Protocol

import psutil

from tokspec.campaign.tasks import OutOfTime, Target, Task, TaskLost, TaskResult
from tokspec.impl.errors import TokspecError

GRACE_SECONDS = 10.0
"""What a task may take beyond its limit to finish diagnosing a disagreement."""
_OLDEST_SECONDS = 600
_HEAVY_BYTES = 150 << 20


class Worker(Protocol):
    def run(self, task: Task) -> Iterator[TaskResult]:
        """Yield any news, then the final harvest, or raise `TokspecError`."""


class Pool(Protocol):
    def workers(self) -> Sequence[Worker]:
        """Return those that are there now."""

    def close(self) -> None: ...


class WorkerProcess:
    def __init__(self) -> None:
        self._process: _Process | None = None
        self._target: Target | None = None
        self._lock = threading.Lock()
        self._closed = False

    def run(self, task: Task) -> Iterator[TaskResult]:
        limit = until = monotonic() + task.limit_seconds
        process = self._ready_for(task.target)
        threading.Thread(target=process.send, args=(task,), daemon=True).start()
        while True:
            try:
                message = process.messages.get(timeout=max(until - monotonic(), 0))
            except Empty:
                process.end()
                raise OutOfTime("it took too long") from None
            if message is None:
                raise TaskLost(f"its worker ended with status {process.end()}")
            if isinstance(message, TokspecError):
                raise message
            until = limit + GRACE_SECONDS if message.learned else until
            yield message
            if message.final:
                return

    def _ready_for(self, target: Target) -> "_Process":
        with self._lock:
            if self._closed:
                raise TaskLost("the campaign is over")
            if self._process and not self._process.is_fit(moving=target != self._target):
                self._process.end()
                self._process = None
            self._process, self._target = self._process or _Process(), target
            return self._process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._process:
                self._process.end()


class _Process:
    def __init__(self) -> None:
        self._scratch, self._started = mkdtemp(prefix="tokspec-"), monotonic()
        # In a group of its own it does not get the terminal's Ctrl-C, which is for the driver.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "tokspec.runner.worker_main", self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0 if os.name == "posix" else None,
        )
        self.messages: SimpleQueue[TaskResult | TokspecError | None] = SimpleQueue()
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

    def is_fit(self, *, moving: bool) -> bool:
        """Python keeps the memory of a model that it has dropped, and engines may leak."""
        if self._child.poll() is not None or monotonic() - self._started > _OLDEST_SECONDS:
            return False
        try:
            return not moving or psutil.Process(self._child.pid).memory_info().rss < _HEAVY_BYTES
        except psutil.Error:
            return False

    def end(self) -> int:
        assert self._child.stdin
        self._child.kill()
        status = self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        return status


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._worker_processes = [WorkerProcess() for _ in range(jobs)]

    def workers(self) -> Sequence[Worker]:
        return self._worker_processes

    def close(self) -> None:
        for worker_process in self._worker_processes:
            worker_process.close()
