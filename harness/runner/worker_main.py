"""The program of a worker process: pickled tasks on stdin, pickled results on stdout."""

import os
import pickle
import shutil
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO, NoReturn, TypeVar

from tokspec.impl.errors import TokspecError
from tokspec.runner.runner import Runner
from tokspec.runner.tasks import Task, TaskLost

_Runner = TypeVar("_Runner", bound=Runner)
_IDLE_SECONDS = 300
"""On a cluster, nothing else tells a worker that its driver was killed."""


class WorkerState:
    """What a worker keeps between tasks: the runner for one job."""

    def __init__(self, scratch: Path, output: BinaryIO) -> None:
        self.scratch, self._output = scratch, output
        self._runner: Any = None
        self._lock = threading.Lock()

    def send(self, message: object) -> None:
        """Tell the sender of the task something before its result."""
        self._write(False, message)

    def _write(self, final: bool, content: object) -> None:
        with self._lock:
            try:
                self._output.write(pickle.dumps((final, content)))
                self._output.flush()
            except BrokenPipeError:
                self.exit()

    def exit(self) -> NoReturn:
        """End at once, from any thread. Engines end by themselves when this process does."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        os._exit(0)

    def serve(self, task: Task) -> None:
        if self._runner and self._runner.engine_set.job != task.job:
            self.clear()
        try:
            self._write(True, task.run(self))
        except TokspecError as error:
            self.clear()
            self._write(True, error)
        except OSError as error:
            self.clear()
            self._write(True, TaskLost(str(error)))
        except Exception as error:
            traceback.print_exc()
            self.clear()
            self._write(True, TaskLost(f"a bug in tokspec, {error!r:.300}; please report it"))

    def clear(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            runner.close()
        for folder in self.scratch.glob("*"):
            shutil.rmtree(folder, ignore_errors=True)

    def runner(self, start: Callable[[], _Runner]) -> _Runner:
        """Return the runner for the current task's job, starting it if there is none."""
        runner: _Runner = self._runner or start()
        self._runner = runner
        return runner


def main(scratch: str) -> None:
    state = WorkerState(Path(scratch), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    tasks: SimpleQueue[Task] = SimpleQueue()
    busy = threading.Lock()

    def listen() -> None:
        # The kernel closes our input however the driver dies, and a task must not outlive it.
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        try:
            if busy.acquire(timeout=0.1):
                state.clear()  # so that engines see the end of their input
        finally:
            state.exit()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Empty):
        while True:
            task = tasks.get(timeout=_IDLE_SECONDS)
            with busy:
                state.serve(task)
    state.exit()


if __name__ == "__main__":
    main(sys.argv[1])
