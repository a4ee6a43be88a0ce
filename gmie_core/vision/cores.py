"""How many cores this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def available_cores(cgroups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> int:
    """The least of the affinity mask and the CPU quotas of this process's cgroup and its parents.

    torch and ONNX Runtime count the host's cores, and in a container are then throttled.
    """
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for line in own.read_text().splitlines() if own.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = cgroups / controllers / level
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]  # v1, v2
            with suppress(OSError, ValueError):  # no such controller, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)
