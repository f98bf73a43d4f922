"""What this machine offers: cores, memory and a cache folder."""

import math
import os
from pathlib import Path

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
SHARED_BYTES, WORKER_BYTES = 256 << 20, 128 << 20


def usable_cores(quota_file: Path = CPU_QUOTA) -> int:
    """The cores that affinity (Slurm, cpusets) and the container's quota leave us."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if quota_file.exists():
        quota, period = quota_file.read_text().split()
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_workers(limit_file: Path = MEMORY_LIMIT) -> int:
    """One for each core, if there is room: a container may see many cores and little memory."""
    limit = limit_file.read_text().strip() if limit_file.exists() else "max"
    if limit == "max":
        return usable_cores()
    return max(1, min(usable_cores(), (int(limit) - SHARED_BYTES) // WORKER_BYTES))


def cache_dir() -> Path:
    """Where compiled kernels and exported models are kept."""
    import platformdirs  # late: most runs need no cache

    chosen = os.environ.get("HEBSPACE_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("hebspace", appauthor=False)
