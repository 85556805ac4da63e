import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# A shell's background job starts with Ctrl-C ignored, and would pass that on to children.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hypothesis also draws from the constants of whichever of our modules have been imported, so that
# a seeded test would change with the order of the tests and with any edit of the source.
providers.is_local_module_file = lambda path: False

settings.register_profile(
    "suite",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("suite")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("TOKSPEC_MODELS"):
        pytest.skip("slow: runs when TOKSPEC_MODELS is set")
