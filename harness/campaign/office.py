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

from tokspec.campaign import generating, parcels
from tokspec.campaign.desk import Desk
from tokspec.campaign.kept import GENERATED
from tokspec.campaign.tasks import Harvest, Lost, NeedsParcel, Task
from tokspec.impl.errors import LoadError, TokspecError
from tokspec.loading import read_model

_IDLE_SECONDS = 300
"""On a cluster, nothing else tells a clerk that its driver was killed."""


class Office:
    """Holds one model at a time."""

    def __init__(self, scratch: Path, output: BinaryIO) -> None:
        self._scratch, self._output = scratch, output
        self._desk: Desk | None = None
        self._lock = threading.Lock()

    def send(self, message: Harvest | TokspecError) -> None:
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
            self.send(Lost(str(error)))
        except Exception as error:
            traceback.print_exc()
            self.clear()
            self.send(Lost(f"a bug in tokspec, {error!r:.300}; please report it"))

    def clear(self) -> None:
        desk, self._desk = self._desk, None
        if desk:
            desk.close()
        for folder in self._scratch.glob("*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _run(self, task: Task) -> Harvest:
        target = task.target
        if self._desk and self._desk.target != target:
            self.clear()
        if target.model == GENERATED:
            return generating.run(task, self._scratch)
        if self._desk is None:
            if task.parcel:
                folder = Path(mkdtemp(dir=self._scratch))
                definition = parcels.unpack(task.parcel, folder, target.pattern)
            elif task.remote:
                raise NeedsParcel
            else:
                definition = read_model(target.model, pattern=target.pattern)
            self._desk = Desk(target, definition, self.send)
        if task.knowledge.sha256 not in ("", self._desk.traits.definition.source.sha256):
            raise LoadError("the file changed during the run")
        return self._desk.run(task)


def main(scratch: str) -> None:
    office = Office(Path(scratch), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    tasks: SimpleQueue[Task] = SimpleQueue()

    def listen() -> None:
        # The kernel closes our input however the driver dies, and a task must not outlive it.
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        office.leave()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Empty):
        while True:
            office.serve(tasks.get(timeout=_IDLE_SECONDS))
    office.leave()


if __name__ == "__main__":
    main(sys.argv[1])
