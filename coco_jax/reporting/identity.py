"""A run's settings as they are stored, and what makes two runs the same run."""

import hashlib
import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax import parts
from coco_jax.config import Config
from coco_jax.errors import UsageError

FORMAT_VERSION = 1

# These say where, how fast and for how long. A run may go on under other values.
_FREE = {"out", "steps", "device", "deterministic", "subprocesses", "checkpoint_every"}


def written(config: Config, opaque: list[Any] | None = None) -> dict[str, Any]:
    """The settings as JSON's types. Python objects, which can only be named, go to `opaque`."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if opaque is not None:
            opaque.append(value)
        return parts.name_of(value)

    return json.loads(json.dumps(vars(config), default=plain))


def read(folder: Path) -> dict[str, Any]:
    """The folder's `config.json`. A setting that is newer than the run has its default."""
    try:
        stored = json.loads((folder / "config.json").read_bytes())
        newer = stored["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = f" ({error})" if isinstance(error, ValueError) else ""
        raise UsageError(
            f"{folder} is not a run folder: it has no run's config.json{cause}."
        ) from None
    if newer:
        raise UsageError(f"{folder} was written by a newer coco-jax. Upgrade to open it.")
    return _defaults() | stored


def differences(stored: dict[str, Any], config: Config) -> list[str]:
    return [
        f"{name}={stored[name]}, not {value}"
        for name, value in written(config).items()
        if name not in _FREE and stored[name] != value
    ]


def default_folder(config: Config) -> Path:
    """A folder that no run with other settings, or other code of the user's, would choose."""
    opaque: list[Any] = []
    # Defaults are left out, so that a release that adds a setting keeps each run's folder.
    defaults = _defaults()
    chosen = {
        k: x for k, x in written(config, opaque).items() if k not in _FREE and x != defaults[k]
    }
    digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode())
    for part in (config.env, config.novelty, *config.weighting):
        digest.update(parts.source(part) if isinstance(part, str) else b"")
    name = re.sub(r"[^\w.-]+", "_", f"{config.algo}-{config.env_name}-{digest.hexdigest()[:8]}")
    if not opaque:
        return Path("runs", name)
    numbered = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def _defaults() -> dict[str, Any]:
    return written(Config(algo="", weighting=()))
