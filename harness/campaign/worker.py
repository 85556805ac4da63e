"""The worker's side of a campaign's task: get hold of the model, and run the task on it."""

from pathlib import Path
from tempfile import mkdtemp

from tokspec.campaign import generated_models, model_bundle
from tokspec.campaign.records import GENERATED
from tokspec.campaign.task_runner import TaskRunner
from tokspec.campaign.tasks import CampaignTask, NeedsModel, TaskResult
from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError
from tokspec.runner.worker_main import WorkerState


def run(task: CampaignTask, state: WorkerState) -> TaskResult:
    if task.job.model == GENERATED:
        return generated_models.run(task, state.scratch)
    runner = state.runner(lambda: TaskRunner(task.job, _load(task, state.scratch), state.send))
    if task.model_state.identity not in ("", runner.context.definition.source.identity):
        raise LoadError("its files changed during the run")
    return runner.run_task(task)


def _load(task: CampaignTask, scratch: Path) -> Definition:
    if task.bundle:
        return model_bundle.unpack(task.bundle, Path(mkdtemp(dir=scratch)), task.job)
    if task.remote:
        raise NeedsModel
    return task.job.load()
