"""How much time and memory one request may take.

Time that a child spends waiting for a processor is not its own, so a busy machine accuses nobody.
"""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

import psutil

TICK_SECONDS = 0.1
_WALL_FACTOR = 20  # the limit on wall time, however busy the machine is
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def default_memory_bytes() -> int:
    """Return half of what the machine or container has: twice what a JVM takes unasked."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits) // 2


def family(pid: int, *, descendants: bool = True) -> list[psutil.Process]:
    """Return a process and all that descend from it."""
    try:
        process = psutil.Process(pid)
        return [process, *(process.children(recursive=True) if descendants else ())]
    except psutil.Error:
        return []


class RequestLimits:
    """A stopwatch that starts when it is made."""

    def __init__(self, seconds: float, memory_bytes: int, line_bytes: int) -> None:
        self.seconds, self.memory_bytes, self.line_bytes = seconds, memory_bytes, line_bytes
        self._looked = time.monotonic()
        self._cpu_seconds: float | None = None
        self._charged = self._waited = 0.0
        self._ticks = 0
        self._family: list[psutil.Process] = []

    def exceeded(self, pid: int) -> tuple[Literal["timeout", "crash"], str] | None:
        """Return what the process has used too much of, if anything. It is cheap to call often."""
        now = time.monotonic()
        if now - self._looked < TICK_SECONDS:
            return None
        # A long gap means that we were not running either: a suspended job or a sleeping laptop.
        passed, self._looked = min(now - self._looked, 5 * TICK_SECONDS), now
        # Finding descendants reads the whole process table, and most requests end before it is due.
        if not self._ticks or self._ticks % 10 == 2:
            self._family = family(pid, descendants=bool(self._ticks))
        self._ticks += 1
        cpu_seconds, runnable, memory_bytes = self._usage()
        worked = 0.0 if self._cpu_seconds is None else cpu_seconds - self._cpu_seconds
        self._cpu_seconds = cpu_seconds
        self._charged += min(max(worked, 0), passed) if runnable else passed
        self._waited += passed
        if memory_bytes > self.memory_bytes:
            return "crash", f"was stopped for using more than {self.memory_bytes >> 20:,} MB"
        if self._charged > self.seconds or self._waited > _WALL_FACTOR * self.seconds:
            return "timeout", f"gave no reply within {self.seconds:.3g} s"
        return None

    def _usage(self) -> tuple[float, bool, int]:
        cpu_seconds, runnable, memory_bytes = 0.0, False, 0
        for process in self._family:
            with suppress(psutil.Error), process.oneshot():
                times, memory = process.cpu_times(), process.memory_info()
                cpu_seconds += times.user + times.system
                memory_bytes += memory.rss - getattr(memory, "shared", 0)  # not mapped weights
                runnable = runnable or _is_runnable(process)
        return cpu_seconds, runnable, memory_bytes


def _is_runnable(process: psutil.Process) -> bool:
    """Say whether a thread wants a processor. Only Linux tells; elsewhere all time counts."""
    with suppress(OSError):
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            if (thread / "stat").read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D"):
                return True
    return False
