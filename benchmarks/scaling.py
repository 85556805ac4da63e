"""How a campaign's speed grows with its workers. Needs two idle cores, and the extra `dask`.

python benchmarks/scaling.py [SECONDS [MODEL]]

Each kind of pool loads the model, and fuzzes it with a fresh store for SECONDS (30).
Then each runs one fixed list of units on a port with bugs.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from time import monotonic

from tokspec.campaign import store
from tokspec.campaign.dask_pool import DaskPool
from tokspec.campaign.driver import CampaignPlan, Driver, Listener
from tokspec.campaign.tasks import CampaignTask
from tokspec.properties.inputs.sweeps import Unit
from tokspec.reports.records import Result
from tokspec.runner.job import Job
from tokspec.runner.pool import LocalPool, Pool

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support.campaigns import cluster, wait_for  # noqa: E402

NAIVE = f"py:{ROOT / 'examples' / 'python' / 'naive_port.py'}:Port"
FIXED = ["everyday text", "first and last", "hazards", "notation", "regressions"]


def run(pool: Pool, plan: CampaignPlan) -> Result:
    with tempfile.TemporaryDirectory() as folder, store.writing(Path(folder)) as opened:
        return Driver(opened, pool, plan, Listener()).run()


def measure(make: Callable[[], Pool], seconds: float, model: str) -> tuple[float, object]:
    """Return inputs a second, and what the fixed units found."""
    with closing(make()) as pool:
        job = Job.of(model, oracles=("hf",))
        for worker in pool.workers():
            list(worker.run(CampaignTask(job, Unit("mixtures", "quick"))))
        # One sweep, as inputs of different sweeps differ in cost a hundredfold.
        speed = run(pool, CampaignPlan([job], seconds, 1, only=["mixtures"]))
        fixed = CampaignPlan([Job.of("builtin:bytes.json", (NAIVE,))], 600, 1, only=FIXED)
        result = run(pool, fixed)
    return speed.cases / speed.seconds, sorted((one.id, one.severity) for one in result.findings)


def main(seconds: str = "30", model: str = "builtin:bytes.json") -> None:
    began, budget = monotonic(), float(seconds)
    figures = {
        "one local worker": measure(lambda: LocalPool(1), budget, model),
        "two local workers": measure(lambda: LocalPool(2), budget, model),
    }
    with cluster(2) as (address, _):

        def both() -> Pool:
            pool = DaskPool(address)
            wait_for(lambda: len(pool.workers()) == 2)
            return pool

        figures["two Dask workers"] = measure(both, budget, model)
    for name, (rate, _) in figures.items():
        print(f"{name:18} {rate:9,.0f} inputs a second")
    one, two, dask = (rate for rate, _ in figures.values())
    print(f"two local workers check {two / one:.2f} times the inputs of one")
    print(f"two Dask workers check {dask / two:.0%} of the inputs of two local ones")
    first, *others = (found for _, found in figures.values())
    same = bool(first) and all(found == first for found in others)
    print(f"the same units give {'the same' if same else 'DIFFERENT'} findings: {first}")
    print(f"{monotonic() - began:.0f} s in all")
    sys.exit(0 if same else f"the others found {others}")


if __name__ == "__main__":
    main(*sys.argv[1:])
