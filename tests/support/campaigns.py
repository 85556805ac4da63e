"""Campaigns for tests and benchmarks: on given texts, as a command, and on a loopback cluster."""

import json
import pickle
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from tokspec.campaign import reporting, store
from tokspec.campaign.driver import CampaignPlan, Driver, Listener
from tokspec.properties.inputs.sweeps.base import Batch
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.worker_main import WorkerState

MODEL = "builtin:bytes.json"
MOODY = f"py:{Path(__file__).with_name('moody_subject.py')}:Moody"
TEXTS = ["plain words", "cut\0here", "a quick 747"]
TOKSPEC = [sys.executable, "-m", "tokspec"]


class Inline:
    """A pool whose one worker is in this process, where a test can watch it."""

    def __init__(self):
        self._scratch, self._output = TemporaryDirectory(), BytesIO()
        self._state = WorkerState(Path(self._scratch.name), self._output)

    def workers(self):
        return [self]

    def run(self, task):
        start = self._output.tell()
        self._state.serve(task)
        self._output.seek(start)
        while True:
            final, message = pickle.load(self._output)
            if isinstance(message, Exception):
                raise message
            yield message
            if final:
                return

    def close(self):
        self._state.clear()
        self._scratch.cleanup()


def units(*groups):
    return lambda as_chats=False: (FixedInputs("corpus", [Batch(texts)]) for texts in groups)


def night(bugs="", *, groups=(TEXTS,), folder="store", targets=None, pool=None, **plan):
    """Run, in the working folder, a campaign that ends when it has compared the texts."""
    Path("bugs").write_text(bugs)
    listener = plan.pop("listener", Listener())
    plan = {"seconds": 600, "seed": 1, "corpus": units(*groups), "only": ["corpus"]} | plan
    with store.writing(Path(folder)) as opened, closing(pool or Inline()) as pool:
        return Driver(
            opened, pool, CampaignPlan(targets or [Job.of(MODEL, (MOODY,))], **plan), listener
        ).run()


def stored(folder="store"):
    with store.reading(Path(folder)) as opened:
        return reporting.result(opened)


def rows(query, folder="store"):
    with store.reading(Path(folder)) as opened:
        return opened.rows(query)


def statuses(result):
    """Return the status of each fault, by its input."""
    return {one.text: one.status for one in result.findings if one.severity == "fault"}


def command(*arguments, **options):
    return subprocess.run(
        [*TOKSPEC, *map(str, arguments)], capture_output=True, text=True, **options
    )


def wait_for(condition, seconds=120):
    until = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def cluster(workers):
    """Yield a Dask scheduler's address and its workers' processes, each in a folder of its own."""
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words):
            folder = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            line = [sys.executable, "-m", f"distributed.cli.dask_{words[0]}", *words[1:], *loopback]
            process = subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = Path(stack.enter_context(TemporaryDirectory()), "scheduler.json")
        start("scheduler", "--port", "0", "--scheduler-file", str(file))
        options = ["--scheduler-file", str(file), "--no-nanny", "--nthreads", "1"]
        processes = [start("worker", *options, "--local-directory", ".") for _ in range(workers)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], processes
