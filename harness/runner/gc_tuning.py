"""Keep Python's cycle collector out of a run's way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """A run makes millions of lists and next to no cycles, and a full pass walks the vocabulary."""
    before = gc.get_threshold()
    if before[0]:  # zero means that the caller has switched it off
        gc.set_threshold(max(before[0], _ALLOCATIONS), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def not_collecting() -> Iterator[None]:
    """For a short piece of work whose many lists are all gone at its end."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
