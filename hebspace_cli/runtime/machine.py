"""What this machine offers: cores and a cache folder."""

import math
import os
from pathlib import Path

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores(quota_file: Path = CPU_QUOTA) -> int:
    """The cores that affinity (Slurm, cpusets) and the container's quota leave us."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if quota_file.exists():
        quota, period = quota_file.read_text().split()
        if quota != "max":
            cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def cache_dir() -> Path:
    """Where compiled kernels and exported models are kept."""
    import platformdirs  # late: most runs need no cache

    chosen = os.environ.get("HEBSPACE_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("hebspace", appauthor=False)
