"""A real Dask scheduler and two workers, on loopback."""

import shutil
import socket

import pytest

from support import library
from support.campaigns import MOODY, TEXTS, cluster, night, wait_for
from tokspec import UsageError, corpora
from tokspec.campaign import dask_pool as dask_pool
from tokspec.campaign.driver import Listener
from tokspec.runner.job import Job


def test_a_cluster_that_loses_a_worker_finds_what_one_process_finds(slow):
    library("distributed")
    # The workers are in other folders, where this name leads nowhere.
    shutil.copy(corpora.builtin("bytes.json"), "model.json")
    targets = [Job.of("model.json", (MOODY,))]
    groups = [[f"word {number}"] for number in range(30)] + [TEXTS]
    with cluster(2) as (address, workers):
        pool, sentences = dask_pool.DaskPool(address), []
        wait_for(lambda: len(pool.workers()) == 2)

        class Killer(Listener):
            trouble = staticmethod(sentences.append)

            def progress(self, cases, seconds):
                if cases >= 4 and workers[0].poll() is None:
                    workers[0].kill()

        far = night("nul odd", groups=groups, targets=targets, pool=pool, listener=Killer())
        assert workers[0].poll() == -9
    near = night("nul odd", groups=groups, targets=targets, folder="near")
    assert len(far.findings) == 2
    assert (far.findings, far.cases, far.engines) == (near.findings, near.cases, near.engines)
    assert far.models == near.models
    assert all("will be done again" in sentence for sentence in sentences)


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    library("distributed")
    monkeypatch.setattr(dask_pool, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="no Dask scheduler answers"):
            dask_pool.DaskPool(f"tcp://127.0.0.1:{unused.getsockname()[1]}")
