"""The program that a clerk runs: pickled tasks on stdin, pickled harvests on stdout."""

import os
import pickle
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import mkdtemp
from typing import BinaryIO, NoReturn

from tokspec.campaign import generated_models, model_bundle
from tokspec.campaign.schema import GENERATED
from tokspec.campaign.task_runner import TaskRunner
from tokspec.campaign.tasks import NeedsModel, Task, TaskLost, TaskResult
from tokspec.impl.errors import LoadError, TokspecError
from tokspec.loading import read_model

_IDLE_SECONDS = 300
"""On a cluster, nothing else tells a clerk that its driver was killed."""


class WorkerState:
    """Holds one model at a time."""

    def __init__(self, scratch: Path, output: BinaryIO) -> None:
        self._scratch, self._output = scratch, output
        self._task_runner: TaskRunner | None = None
        self._lock = threading.Lock()

    def send(self, message: TaskResult | TokspecError) -> None:
        with self._lock:
            try:
                self._output.write(pickle.dumps(message))
                self._output.flush()
            except BrokenPipeError:
                self.leave()

    def leave(self) -> NoReturn:
        """End at once, from any thread. Engines end by themselves when this process does."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        os._exit(0)

    def serve(self, task: Task) -> None:
        try:
            self.send(self._run(task))
        except TokspecError as error:
            self.clear()
            self.send(error)
        except OSError as error:
            self.clear()
            self.send(TaskLost(str(error)))
        except Exception as error:
            traceback.print_exc()
            self.clear()
            self.send(TaskLost(f"a bug in tokspec, {error!r:.300}; please report it"))

    def clear(self) -> None:
        task_runner, self._task_runner = self._task_runner, None
        if task_runner:
            task_runner.close()
        for folder in self._scratch.glob("*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, task: Task) -> TaskResult:
        target = task.target
        if self._task_runner and self._task_runner.target != target:
            self.clear()
        if target.model == GENERATED:
            return generated_models.run(task, self._scratch)
        if self._task_runner is None:
            if task.bundle:
                folder = Path(mkdtemp(dir=self._scratch))
                definition = model_bundle.unpack(task.bundle, folder, target.pattern)
            elif task.remote:
                raise NeedsModel
            else:
                definition = read_model(target.model, pattern=target.pattern)
            self._task_runner = TaskRunner(target, definition, self.send)
        if task.model_state.sha256 not in ("", self._task_runner.context.definition.source.sha256):
            raise LoadError("the file changed during the run")
        return self._task_runner.run(task)


def main(scratch: str) -> None:
    state = WorkerState(Path(scratch), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    tasks: SimpleQueue[Task] = SimpleQueue()

    def listen() -> None:
        # The kernel closes our input however the driver dies, and a task must not outlive it.
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        state.leave()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Empty):
        while True:
            state.serve(tasks.get(timeout=_IDLE_SECONDS))
    state.leave()


if __name__ == "__main__":
    main(sys.argv[1])
