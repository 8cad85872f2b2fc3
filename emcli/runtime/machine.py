"""What this process may use of the machine."""

import contextlib
import math
import os
from functools import cache
from pathlib import Path

MEMORY_SHARE = 0.5  # of the available memory, where --memory is not given


def usable_cores() -> int:
    """The least of the CPU affinity, a container's quota and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with contextlib.suppress(ValueError):
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0]))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # No such file, or "max": there is no quota.
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split())
            limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


@cache
def keep_freed_memory() -> None:
    """Once it has seen a block this large freed, glibc stops handing working arrays back to the system, and faulting
    them in again for the next chunk or pass. That was half of a pass."""
    bytes(24_000_000)


def default_memory() -> int:
    """A share of what is available, within a container's limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return int(MEMORY_SHARE * min(limits))
