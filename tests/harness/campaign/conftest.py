import pytest

from support import setting
from tokspec.properties.diagnosis import experiments


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MOODY_BUGS", str(tmp_path / "bugs"))


@pytest.fixture(autouse=True)
def short_catalogue(monkeypatch):
    """Diagnosis has its own tests, and takes seconds. Worker processes still try every fault."""
    few = {id: fault for id, fault in experiments.CATALOGUE.items() if "nul" in id.split("-")}
    monkeypatch.setattr(experiments, "CATALOGUE", few)


@pytest.fixture
def slow():
    """For a test that starts many processes, and so runs with those on real models."""
    setting("TOKSPEC_MODELS")
