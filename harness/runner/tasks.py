"""What a worker process is sent, and the errors that can come back. All of it can be pickled."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tokspec.impl.errors import TokspecError
from tokspec.runner.job import Job

if TYPE_CHECKING:
    from tokspec.runner.worker_main import WorkerState


@dataclass(frozen=True)
class Task:
    """Work on one job, which runs itself in a worker process."""

    job: Job
    limit_seconds: float = field(default=86_400.0, kw_only=True)
    """When its process is killed, wherever it is."""

    def run(self, state: "WorkerState") -> object:
        """Return the result. `state.send` gives the sender word before that."""
        raise NotImplementedError

    def extra_seconds(self, message: object) -> float:
        """Return how long it may run past its limit, once it has sent this."""
        return 0.0


class TaskLost(TokspecError):
    """A task ended without a result: its worker died, or tokspec has a bug."""


class OutOfTime(TaskLost):
    """The task was still running at its limit."""
