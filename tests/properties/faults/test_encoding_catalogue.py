"""Each catalogued fault of `offsets` and `prepare` is caught by the sweeps, and named."""

import zlib

import pytest

from support import encoders
from support.planted import about_port, runner_for
from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.operations import ENCODING_OPERATIONS
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.planting import plants
from tokspec.properties.inputs import sweeps

IDS = [id for id, fault in CATALOGUE.items() if fault.stage in ENCODING_OPERATIONS]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    return [encoders.model(folder, kind) for kind in encoders.KINDS]


def findings_on(context, plant):
    engine = LocalEngine(plant.tokenizer(context), "port", also=ENCODING_OPERATIONS)
    runner = runner_for(context, engine)
    for unit in sweeps.plan(context, "quick", 0, can=[plant.fault.stage]):
        if sweeps.SWEEPS[unit.sweep].needs:
            runner.run(unit)
    return about_port(runner.result({}))


@pytest.mark.parametrize(
    "id",
    [pytest.param(id, marks=[pytest.mark.slow] * bool(zlib.crc32(id.encode()) % 8)) for id in IDS],
)
def test_a_planted_fault_is_caught_blind_and_named(id, models):
    context, plant = next((context, plant) for context in models for plant in plants(context, id))
    (finding,) = findings_on(context, plant)
    assert finding.cause.id == id
    assert finding.severity == ("note" if plant.fault.allowed else "fault")
