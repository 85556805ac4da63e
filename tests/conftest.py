import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from support import FULL_SUITE, missing

# Read once, so that a test that clears the environment cannot allow itself to skip.
REQUIRE_ALL = bool(os.environ.get("TOKSPEC_REQUIRE_ALL"))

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
        missing("more time than the offline suite has", how=FULL_SUITE)


def fail_if_skipped(report):
    """Under TOKSPEC_REQUIRE_ALL every skip is a failure, whatever asked for it."""
    if report.skipped and not hasattr(report, "wasxfail") and REQUIRE_ALL:
        path, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{path}:{line}: {reason}\nTOKSPEC_REQUIRE_ALL allows no skip."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
