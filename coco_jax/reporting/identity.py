"""A run's settings as they are stored, and what makes two runs the same run."""

import hashlib
import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from coco_jax import parts
from coco_jax.config import ABOUT, FREE, INCIDENTAL, Config
from coco_jax.errors import UsageError

FORMAT_VERSION = 1
STUDY = "study.json"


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
    return defaults() | read_versioned(folder, "config.json")


def read_versioned(folder: Path, name: str) -> dict[str, Any]:
    try:
        stored = json.loads((folder / name).read_bytes())
        newer = stored["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = f" ({error})" if isinstance(error, ValueError) else ""
        raise UsageError(f"{folder} is not a run folder: it has no run's {name}{cause}.") from None
    if newer:
        raise UsageError(f"{folder} was written by a newer coco-jax. Upgrade to open it.")
    return stored


def differences(stored: dict[str, Any], config: Config) -> list[str]:
    return [
        f"{name}={stored[name]}, not {value}"
        for name, value in written(config).items()
        if name not in FREE and stored[name] != value
    ]


def method(stored: dict[str, Any]) -> dict[str, Any]:
    """The settings that all seeds of one method on one task share."""
    shared = {name: stored[name] for name in ABOUT if name not in INCIDENTAL}
    return shared | {"own_code": stored.get("own_code")}


def method_digest(stored: dict[str, Any]) -> str:
    usual = defaults()
    chosen = {name: x for name, x in method(stored).items() if x != usual.get(name)}
    return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:8]


def own_code(config: Config) -> str | None:
    """A digest of the user's modules that define the weighting and the estimator, if any do."""
    return _digest(config.novelty, *config.weighting)


def _digest(*named: Any) -> str | None:
    code = b"".join(parts.source(part) for part in named if isinstance(part, str))
    return hashlib.sha256(code).hexdigest()[:8] if code else None


def folder_of(*configs: Config) -> Path:
    """`out`, or a folder that no runs with other settings, or other code of the user's, choose."""
    first = configs[0]
    if first.out:
        return Path(first.out).expanduser()
    opaque: list[Any] = []
    usual, digest = defaults(), hashlib.sha256()
    for config in configs:
        # Defaults are left out, so that a release that adds a setting keeps each run's folder.
        chosen = {
            k: x for k, x in written(config, opaque).items() if k not in FREE and x != usual[k]
        }
        described = [chosen, own_code(config), _digest(config.env)]
        digest.update(json.dumps(described, sort_keys=True).encode())
    stem = "study" if configs[1:] else f"{first.algo}-{first.env_name}"
    name = f"{file_name(stem)}-{digest.hexdigest()[:8]}"
    if not opaque:
        return Path("runs", name)
    numbered = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def defaults() -> dict[str, Any]:
    return written(Config(algo="", weighting=()))


def file_name(text: str) -> str:
    """`text`, cut and cleaned so that it is one harmless part of a path."""
    return re.sub(r"[^\w.=-]+", "_", text, flags=re.ASCII)[:160]
