import os
import signal

import pytest
from hypothesis import HealthCheck, settings

# A shell's background job starts with Ctrl-C ignored, and would pass that on to children.
signal.signal(signal.SIGINT, signal.default_int_handler)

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
