"""A kill, a dead worker, a hang, a full disk and a second campaign lose nothing."""

import re
import resource
import subprocess
import time
from pathlib import Path
from random import Random

import psutil
import pytest

from support.campaigns import (
    MODEL,
    MOODY,
    TEXTS,
    TOKSPEC,
    Inline,
    command,
    night,
    rows,
    statuses,
    stored,
    units,
    wait_for,
)
from tokspec.campaign import store
from tokspec.campaign.driver import Listener
from tokspec.campaign.tasks import CampaignTask, OpenModel
from tokspec.runner import pool
from tokspec.runner.job import Job
from tokspec.runner.pool import LocalPool
from tokspec.runner.tasks import OutOfTime, TaskLost

pytestmark = pytest.mark.slow  # these start processes

FUZZ = ["fuzz", MODEL, "--subject", MOODY, "--store", "store", "--jobs", "1", "--seed", "1"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_killing_a_campaign_at_random_moments_loses_and_doubles_nothing(slow):
    kills = 12
    Path("bugs").write_text("nul odd")
    Path("texts.txt").write_text("\n".join(TEXTS))
    random, reported = Random(kills), set()
    for number in range(kills):
        line = [*TOKSPEC, *FUZZ, "--for", "1h", "--corpus", "texts.txt"]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as driver:
            said = driver.stderr.readline() if number == kills // 2 and not reported else ""
            time.sleep(random.uniform(0, 0.2 if said else 3))
            family = psutil.Process(driver.pid).children(recursive=True)
            driver.kill()
            said += driver.stderr.read()
        wait_for(lambda family=family: all(map(is_gone, family)))
        reported |= set(re.findall("stored ([0-9a-f]{8})", said))
        if store.file_of(Path("store")).exists():
            assert rows("PRAGMA integrity_check") == [("ok",)]
            assert reported <= {one.id for one in stored().findings}
            assert stored().verdict != "pass"
    assert reported
    faults = [one for one in night("nul odd").findings if one.severity == "fault"]
    assert reported <= {one.id for one in faults}
    assert [one.status for one in faults] == ["new", "new"]
    assert {one.id for one in faults} == {
        one.id for one in night("nul odd", folder="calm").findings
    }


def test_the_task_of_a_dead_worker_is_done_again(slow):
    others, sentences = set(psutil.Process().children()), []

    class Killing(LocalPool):
        def workers(self):
            return [self]

        def run(self, task):
            for result in super().workers()[0].run(task):
                if not result.final and not sentences:
                    (worker,) = set(psutil.Process().children()) - others
                    worker.kill()
                yield result

    listener = Listener()
    listener.warn = sentences.append
    result = night("nul", pool=Killing(1), listener=listener)
    assert (statuses(result), result.cases) == ({"\0": "new"}, len(TEXTS))
    assert len(sentences) == 1 and "will be done again" in sentences[0]
    assert [kind for (kind,) in rows("SELECT json_extract(record, '$.kind') FROM lessons")] == [
        "cause"
    ]


def test_a_unit_that_kills_every_worker_is_given_up_and_rules_out_a_pass():
    class Cursed(Inline):
        def run(self, task):
            if getattr(task.work, "given", None) and task.work.given[0].inputs == ["poison"]:
                raise TaskLost("its worker ended with status -11")
            return super().run(task)

    result = night(groups=[["poison"], TEXTS], pool=Cursed())
    assert (result.verdict, result.cases) == ("inconclusive", len(TEXTS))
    assert "status -11" in result.not_checked[0]


def test_a_diagnosis_that_is_cut_short_accuses_nobody_and_is_taken_up_next_time():
    class CutShort(Inline):
        def run(self, task):
            for result in super().run(task):
                yield result
                if not result.final:
                    raise KeyboardInterrupt

    result = night("nul", pool=CutShort())
    assert (result.verdict, result.findings) == ("inconclusive", ())
    assert "being diagnosed" in result.not_checked[0]
    assert statuses(night("nul", groups=[["plain"]])) == {"\0": "new"}


def test_a_crash_is_in_the_store_before_it_is_shrunk():
    class Impatient(Listener):
        def found(self, finding):
            raise KeyboardInterrupt

    assert statuses(night("crash", groups=[["a Zoo"]], listener=Impatient())) == {"a Zoo": "new"}
    assert statuses(night("crash", groups=[["plain"]])) == {"Z": "new"}


def test_an_engine_that_hangs_is_stopped_at_the_limit():
    Path("bugs").write_text("hang")
    job, worker = Job.of(MODEL, (MOODY,), timeout_seconds=3600), pool.WorkerProcess()
    others = set(psutil.Process().children())
    list(worker.run(CampaignTask(job, OpenModel())))
    (process,) = set(psutil.Process().children()) - others
    family = [process, *process.children(recursive=True)]
    with pytest.raises(OutOfTime):
        list(worker.run(CampaignTask(job, next(units(["Z"])()), limit_seconds=0.2)))
    assert wait_for(lambda: all(map(is_gone, family)))


def test_a_full_disk_ends_the_run_in_one_line_and_the_next_run_carries_on(slow):
    night("nul")
    size = store.file_of(Path("store")).stat().st_size

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    done = command(*FUZZ, "--for", "1h", preexec_fn=no_room)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "make room on the disk" in done.stderr
    assert rows("PRAGMA integrity_check") == [("ok",)]
    assert statuses(night("nul")) == {"\0": "still failing"}


def test_a_second_campaign_on_a_store_is_refused_and_a_reader_is_not():
    night("nul")
    with store.writing(Path("store")):
        done = command(*FUZZ, "--for", "1h")
        assert stored().findings
    assert done.returncode == 2 and "another campaign is using store" in done.stderr
    assert len(rows("SELECT * FROM runs")) == 1
