"""How much of the host's memory, and of the disk, is free."""

import contextlib
import shutil
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def host_bytes() -> float:
    """What the machine has free, within the limit of a container or a cluster's job."""
    limits, groups = [], Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        for level in (Path(group), *Path(group).parents):
            for name in ("memory.max", "memory.limit_in_bytes"):
                file = _CGROUPS / controllers / level.relative_to("/") / name
                if file.exists() and (limit := file.read_text().strip()).isdecimal():
                    limits.append(int(limit) - psutil.Process().memory_info().rss)
    return min([psutil.virtual_memory().available, *limits])


def disk_bytes(folder: Path) -> float:
    """With what the checkpoints in `folder` take already, since a plan counts them too."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    taken = 0
    with contextlib.suppress(FileNotFoundError):  # Another host is pruning.
        for pattern in ("checkpoints/**/*", "*/checkpoints/**/*"):
            taken += sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file())
    return shutil.disk_usage(existing).free + taken
