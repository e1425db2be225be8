"""Which code and libraries made a result."""

import contextlib
import platform
import subprocess
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("coco-jax", "jax", "jaxlib", "flax", "optax", "numpy", "envpool", "gymnasium")


def versions(libraries: tuple[str, ...] = _LIBRARIES) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in libraries:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def git_commit() -> str | None:
    """The commit of the checkout that this package runs from, if it runs from one."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.PIPE).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
